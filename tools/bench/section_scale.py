"""How the host's time and memory grow with CPUs, and along every other dimension."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from dimensions import DIMENSIONS, MACHINE_RECLAIM, Log, Trace
from measure import ROOT, Cost, Figure, cost_of, metrics_of, output_of, program, run_once

# A machine, a workload, a fixed setting, and a key with its values at 64 and at 4,096 CPUs, which
# give both sizes about the same number of events.
BUSY_CPUS = [
    ("qemu-riscv64-sbi", "pageout", ("workload.pages", "32"), "workload.rounds", 6400, 100),
    ("qemu-arm64", "context-switch", ("kernel.lazy_tlb", "shootdown"), "workload.duration",
     "8ms", "1500us"),
    ("qemu-x86-64", "first-touch", ("kernel.per_vma_lock", "true"), "workload.pages", 4096, 64),
    ("qemu-ppc64-radix", "build", ("workload.text", "256KiB"), "workload.programs", 64, 1),
]
ROUNDS = Trace("rounds", 2_000,
               "spawn 1 spin; repeat {n}; mmap a 16 shared; mmap b 16 private; touch a 0 16 write;"
               "touch b 0 16 write; threads 1; pageout a 0 16; end; fork_exit; join;"
               "munmap a 0 16; munmap b 0 16; end")


def cpus() -> Iterator[Figure]:
    events = str(program("events"))
    for machine, workload, fixed, key, few, many in BUSY_CPUS:
        commands = [[events, "machine", machine, "workload", workload, *fixed,
                     "machine.cpus", str(count), key, str(size)]
                    for count, size in ((64, few), (4096, many))]
        small, large = (
            statistics.median(float(seconds) / int(count) * 1e9 for count, seconds in
                              (output_of(*command).split() for _ in range(3)))
            for command in commands)
        yield Figure(f"{workload}: an event at 4,096 CPUs ({large:.0f} ns) and at 64",
                     large / small, "x", at_most=5)
        yield Figure("  its memory", run_once(commands[1]).peak_mib, "MiB", at_most=1024)

    speed = ROOT / "tests" / "reference" / "speed.trace"
    four, most = (cost_of("run", speed, "--set", f"machine.cpus={count}") for count in (4, 4096))
    yield Figure("speed.trace with 4,092 more CPUs, all idle", (most.seconds - four.seconds) * 1000,
                 "ms")


def costs(dimension: Trace | Log, path: Path) -> list[Cost]:
    return [cost_of(*dimension.command(times * dimension.size, path), runs=3) for times in (1, 10)]


def title(dimension: Trace | Log) -> str:
    return f"ten times {dimension.size:,} {dimension.name}"


def growth(path: Path) -> Iterator[Figure]:
    for dimension in [*DIMENSIONS, ROUNDS]:
        small, large = costs(dimension, path)
        yield Figure(title(dimension), large.seconds / small.seconds, "x", at_most=12)
        if dimension is ROUNDS:
            yield Figure("  the memory that they add", large.peak_mib - small.peak_mib, "MiB",
                         at_most=0.5)


def machine_reclaim(path: Path) -> Iterator[Figure]:
    for dimension in MACHINE_RECLAIM:
        small, large = costs(dimension, path)
        less, more = (metrics_of(*dimension.command(times * dimension.size, path))
                      ["time.fn.shrink_node_ns"] for times in (1, 10))
        yield Figure(title(dimension), large.seconds / small.seconds, "x", at_most=12)
        yield Figure("  their simulated time in reclaim", more / less, "x")


def huge_pages(trace: Path) -> Figure:
    trace.write_text("threads 64\nmmap a[thread] 1600MiB private huge\n"
                     "touch a[thread] 0 1600MiB write\nbarrier all 64\nend\n")
    cost = cost_of("run", trace, "--machine", "milan", runs=1)
    return Figure(f"100 GiB of huge pages ({cost.seconds:.1f} s)", cost.peak_mib, "MiB",
                  at_most=1024)


def figures() -> Iterator[Figure]:
    yield from cpus()
    with tempfile.TemporaryDirectory() as scratch:
        yield from growth(Path(scratch) / "growing")
        yield from machine_reclaim(Path(scratch) / "growing")
        yield huge_pages(Path(scratch) / "huge.trace")
