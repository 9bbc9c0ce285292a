"""The experiments with many threads and processes; all variants, whole process, one run."""

from collections.abc import Iterator

from measure import Figure, cost_of

EXPERIMENTS = ["riscv-vma-lock", "power-lazy-tlb", "power-lazy-tlb-build",
               "x86-dontneed-scaling", "x86-fault-scaling"]


def figures() -> Iterator[Figure]:
    for experiment in EXPERIMENTS:
        cost = cost_of("run", experiment, runs=1)
        yield Figure(experiment, cost.seconds, "s", at_most=10)
        yield Figure("  peak memory", cost.peak_mib, "MiB", at_most=500)
