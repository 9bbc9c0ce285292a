"""A profile from calibrate --host against measure, on other sizes and other workloads."""

import itertools
import os
import statistics
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

from measure import Figure, cost_of, metrics_of

CALLS = ("mprotect", "munmap", "dontneed")
SIZES = (2, 16, 33, 34, 64, 256)  # none of them is one that calibrate measures
PASSES = 21
UNLIKE = (  # what calibrate measures
    "region-call call=mprotect rounds=2",
    "region-call call=munmap huge=1",
    "first-touch threads=2 pages=32MiB",
    "rewrite threads=1",
    "mremap-loop",
    "dontneed threads=2 duration=20ms",
    "dontneed threads=1 duration=20ms shared=1",
    "ebizzy threads=2 duration=20ms",
    "mprotect-jobs jobs=2 duration=20ms",
    "spawn duration=20ms",
)


class Probe(NamedTuple):
    call: str
    pages: int
    spinners: int
    refill: int


def ns_per_op(probe: Probe, *command: str) -> float:
    sets = [f"--set=workload.{key}={value}" for key, value in probe._asdict().items()]
    return metrics_of(*command, "memory-calls", *sets)["ns_per_op"]


def unlike_errors(profile: str) -> dict[str, float]:
    """The larger figure over the smaller, so that half and double are both 100%."""
    def time_of(case: str, *command: str) -> float:
        workload, *keys = case.split()
        sets = [f"--set=workload.{key}" for key in keys]
        return metrics_of(*command, f"--workload={workload}", *sets)["ns_per_op"]

    ratios = {case: time_of(case, "run", "--machine", profile) / time_of(case, "measure")
              for case in UNLIKE}
    return {case: 100 * (max(ratio, 1 / ratio) - 1) for case, ratio in ratios.items()}


def figures() -> Iterator[Figure]:
    spinners = range(min(len(os.sched_getaffinity(0)), 2))
    probes = list(itertools.starmap(Probe, itertools.product(CALLS, SIZES, spinners, (0, 1))))
    with tempfile.TemporaryDirectory() as folder:
        profile = f"{folder}/host.yaml"
        cost = cost_of("calibrate", "--host", "-o", profile, runs=1)
        yield Figure("calibrate --host", cost.seconds, "s", at_most=150)
        repeats: dict[Probe, list[float]] = {probe: [] for probe in probes}
        for probe in probes * PASSES:
            repeats[probe].append(ns_per_op(probe, "measure", "--repeats=1"))
        simulated = {probe: ns_per_op(probe, "run", "--machine", profile) for probe in probes}
        unlike = unlike_errors(profile)
    measured = {probe: statistics.median(times) for probe, times in repeats.items()}
    errors = {probe: 100 * abs(simulated[probe] / measured[probe] - 1) for probe in probes}

    yield Figure(f"median error of {len(probes)} predictions", statistics.median(errors.values()),
                 "%", at_most=20)
    for call, busy in itertools.product(CALLS, spinners):
        own = [errors[probe] for probe in probes if (probe.call, probe.spinners) == (call, busy)]
        yield Figure(f"  {call}, {'with a busy sibling' if busy else 'alone'}",
                     statistics.median(own), "%")
    yield Figure("worst error", max(errors.values()), "%")
    yield Figure(f"median error on {len(unlike)} other workloads",
                 statistics.median(unlike.values()), "%", at_most=20)
    for case, error in unlike.items():
        yield Figure(f"  {case}", error, "%", at_most=100)
    if os.uname().machine == "x86_64":
        for name, times in (("measured", measured), ("simulated", simulated)):
            below, above = (times[Probe("mprotect", pages, 0, 0)] for pages in (33, 34))
            yield Figure(f"drop in mprotect from 33 to 34 pages, {name}",
                         100 * (1 - above / below), "%", at_least=5)
