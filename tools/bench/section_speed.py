"""tests/reference/speed.trace with the checker on; whole process, median of five."""

import json
import os
import statistics
from collections.abc import Iterator

from measure import MMUSIM, ROOT, Figure, output_of, seconds_of, shipped

TRACE = ROOT / "tests" / "reference" / "speed.trace"
RISCV = "qemu-riscv64-sbi"

# About two seconds of them: a shorter sample can fall wholly into a burst of other load.
RUNS_AFTER_BOOT = 201


def seconds(machine: str, runs: int = 5) -> float:
    return seconds_of("run", "--machine", machine, "--workload", TRACE, runs=runs)


def qemu_seconds(kernels: str, target: str) -> float:
    """Boots the minimal 6.12 in that folder, and times the trace's window."""
    result = output_of(MMUSIM, "measure", TRACE, f"--boot={kernels}/{target.split('-')[0]}-6.12",
                       f"--machine=qemu-{target}", "--repeats=1", "--format=json")
    return float(json.loads(result)["runs"][0]["metrics"]["time_ns"]) / 1e9


def against_qemu(kernels: str) -> Iterator[Figure]:
    for target in ("riscv64-sbi", "arm64"):
        # In turn, because the host's speed drifts.
        pairs = [(qemu_seconds(kernels, target), seconds(f"qemu-{target}", RUNS_AFTER_BOOT))
                 for _ in range(5)]
        qemu, own = (statistics.median(times) for times in zip(*pairs))
        yield Figure(f"qemu-{target} ({own * 1000:.1f} ms), against QEMU now ({qemu:.2f} s)",
                     qemu / own, "x", at_least=500)


def figures() -> Iterator[Figure]:
    riscv = seconds(RISCV)
    yield Figure(RISCV, riscv * 1000, "ms")
    if "RIG_WORK" in os.environ:
        yield from against_qemu(os.environ["RIG_WORK"])
    else:
        print("  (if RIG_WORK is a folder with riscv64-6.12 and arm64-6.12, QEMU is timed)")
    for machine in shipped("machines", "qemu-*"):
        if machine != RISCV:
            other = seconds(machine)
            yield Figure(f"{machine} ({other * 1000:.1f} ms), against {RISCV}",
                         other / riscv, "x", at_most=2)
    yield Figure("start-up: a scenario of one page",
                 seconds_of("run", ROOT / "tests/reference/scenarios/mprotect-1-solo.trace",
                            runs=21) * 1000, "ms", at_most=10)
