"""Events a second, against SystemC if libsystemc-dev and g++ are installed; median of three."""

import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import ROOT, Figure, output_of, program

EVENTS = 5_000_000


def build_systemc(beside: Path) -> Path | None:
    target = beside.with_name("bench_systemc")
    try:
        output_of("g++", "-O2", "-std=c++17", "-I", ROOT / "src", "-o", target,
                  ROOT / "tools/bench/programs/systemc.cpp", "-lsystemc")
    except (OSError, subprocess.CalledProcessError):
        return None
    return target


def millions(binary: Path, processes: int) -> float:
    return statistics.median(
        float(output_of(binary, str(processes), str(EVENTS)).split()[-1]) for _ in range(3)) / 1e6


def figures() -> Iterator[Figure]:
    engine = program("engine")
    systemc = build_systemc(engine)
    if not systemc:
        print("  (SystemC is not installed, so there is no baseline)")
    for processes in (8, 192, 1024):
        baseline = round(millions(systemc, processes), 2) if systemc else None
        yield Figure(f"{processes} processes", millions(engine, processes), "M/s",
                     at_least=baseline)
