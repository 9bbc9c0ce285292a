"""tests/reference/speed.trace with the checker on; whole process, median of five."""

from collections.abc import Iterator

from measure import ROOT, Figure, cost_of, shipped

# Linux 6.12 under QEMU 7.2 on the riscv64-sbi target, as the rig timed it on 2 cores.
QEMU_SECONDS = 9.0
RISCV = "qemu-riscv64-sbi"


def seconds(machine: str) -> float:
    trace = ROOT / "tests" / "reference" / "speed.trace"
    return cost_of("run", "--machine", machine, "--workload", trace).seconds


def figures() -> Iterator[Figure]:
    riscv = seconds(RISCV)
    yield Figure(RISCV, riscv * 1000, "ms")
    yield Figure(f"  faster than a real kernel under QEMU ({QEMU_SECONDS:g} s)",
                 QEMU_SECONDS / riscv, "x", at_least=200)
    for machine in shipped("machines", "qemu-*"):
        if machine != RISCV:
            other = seconds(machine)
            yield Figure(f"{machine} ({other * 1000:.1f} ms), against {RISCV}",
                         other / riscv, "x", at_most=2)
    yield Figure("start-up: a scenario of one page",
                 cost_of("run", ROOT / "tests/reference/scenarios/mprotect-1-solo.trace",
                         runs=21).seconds * 1000, "ms", at_most=10)
