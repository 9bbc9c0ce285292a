"""Sweeps; whole process. Small: median of three. Large: CPU time of one run, capped at 256 MiB."""

import resource
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import MMUSIM, Cost, Figure, cost_of, run_once

CAP_MIB = 256
LOOP = ["--workload", "mprotect-loop", "--set", "workload.spinners=1"]
SMALL = [*LOOP, "--set", "workload.rounds=10", "--vary", "workload.pages=1..100",
         "--vary", "kernel.flush_ceiling=10..100:10"]
HEAVY = ["riscv-batched-unmap", "--set", "workload.rounds=200", "--vary", "seed=1..20"]


def seconds(*arguments: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        return cost_of("sweep", *arguments, "--overwrite", "-o", Path(scratch, "sweep.csv"),
                       runs=3).seconds


def capped_cost(*arguments: str) -> Cost:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = run_once(["prlimit", f"--as={CAP_MIB << 20}", MMUSIM, *arguments]).peak_mib
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak)


def large_costs(points: int) -> dict[str, Cost]:
    """100,000 points need 9 GB of disk."""
    sweep = ["sweep", *LOOP, "--set=workload.rounds=2", "--vary=workload.pages=1..100",
             f"--vary=seed=1..{points // 100}", "--jobs=2"]
    with tempfile.TemporaryDirectory() as scratch:
        json, csv, out = (f"{scratch}/{name}" for name in ("s.json", "s.csv", "out"))
        steps = {
            "sweep to JSON": [*sweep, "-o", json],
            "sweep to CSV": [*sweep, "-o", csv],
            "resuming that sweep": [*sweep, "-o", csv],
            "merge with --summary": ["merge", csv, "-o", f"{out}.csv", "--summary", f"{out}.means"],
            "plot of the CSV": ["plot", csv, "-o", f"{out}.svg"],
            "plot of the JSON": ["plot", json, "-o", f"{out}.svg"],
            "sweep with --expect": [*sweep, "--expect", json],
        }
        return {step: capped_cost(*arguments) for step, arguments in steps.items()}


def figures() -> Iterator[Figure]:
    yield Figure("1,000 points of a small mprotect trace", seconds(*SMALL), "s", at_most=2)
    one, two = (seconds(*HEAVY, "--jobs", jobs) for jobs in ("1", "2"))
    yield Figure(f"two jobs against one ({one:.2f} s), on 40 heavier points", one / two, "x",
                 at_least=1.7)
    short, long = large_costs(10_000), large_costs(100_000)
    for step, cost in long.items():
        yield Figure(f"{step}, 100,000 points", cost.seconds, "s")
        yield Figure("  against 10,000", cost.seconds / short[step].seconds, "x", at_most=12)
        yield Figure("  peak memory", cost.peak_mib, "MiB", at_most=CAP_MIB)
