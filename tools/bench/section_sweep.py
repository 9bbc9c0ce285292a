"""Sweeps into a CSV file; whole process, median of three."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import Figure, cost_of

SMALL = ["--workload", "mprotect-loop", "--set", "workload.rounds=10", "--set",
         "workload.spinners=1", "--vary", "workload.pages=1..100",
         "--vary", "kernel.flush_ceiling=10..100:10"]
HEAVY = ["riscv-batched-unmap", "--set", "workload.rounds=200", "--vary", "seed=1..20"]


def seconds(*arguments: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        return cost_of("sweep", *arguments, "--overwrite", "-o", Path(scratch, "sweep.csv"),
                       runs=3).seconds


def figures() -> Iterator[Figure]:
    yield Figure("1,000 points of a small mprotect trace", seconds(*SMALL), "s", at_most=2)
    one, two = (seconds(*HEAVY, "--jobs", jobs) for jobs in ("1", "2"))
    yield Figure(f"two jobs against one ({one:.2f} s), on 40 heavier points", one / two, "x",
                 at_least=1.7)
