"""The workloads of commit cd3b958, run in turn by that commit's program and by this one."""

import json
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from measure import MMUSIM, ROOT, Figure, output_of, run_silently

COMMIT = "cd3b9587d83bca1a4efb92079a3ae6c690e96636"
TREE = ROOT / "build-cd3b958"
MACHINES = ["qemu-riscv64-sbi", "sg2042", "ampere-altra", "power9", "icelake"]

# The model has changed since, so a run does the same work only if these are about the same.
WORK = ["ops", "tlb.misses", "ipis", "fences"]
LEEWAY = 0.1

# In seconds. Starting the process takes 2 ms.
LONG = 0.01


class Pair(NamedTuple):
    old_seconds: float
    new_seconds: float
    same_work: bool


def build_old() -> str:
    if not TREE.exists():
        output_of("git", "clone", "--quiet", "--no-checkout", ROOT, TREE)
        output_of("git", "-C", TREE, "checkout", "--quiet", COMMIT)
    output_of("meson", "setup", TREE / "build", TREE)
    output_of("ninja", "-C", TREE / "build", "mmusim")
    return str(TREE / "build" / "mmusim")


def work_of(command: list[str]) -> list[float] | None:
    """None if the machine cannot run the workload, or the run finds a violation."""
    done = subprocess.run([*command, "--format=json"], capture_output=True, check=False)
    if done.returncode:
        return None
    metrics = json.loads(done.stdout)["runs"][0]["metrics"]
    return [metrics.get(name) or 0 for name in WORK]


def compare(old: str, workload: Path, machine: str) -> Pair | None:
    commands = [[program, "run", f"--workload={workload}", f"--machine={machine}"]
                for program in (old, MMUSIM)]
    before, now = map(work_of, commands)
    if not before or not now:
        return None
    runs = max(1, min(11, int(0.5 / run_silently(commands[0]))))
    rounds = [[run_silently(command) for command in commands] for _ in range(runs)]
    old_times, new_times = zip(*rounds)
    return Pair(statistics.median(old_times), statistics.median(new_times),
                all(abs(a - b) <= LEEWAY * a for a, b in zip(before, now)))


def speed_up(name: str, pairs: list[Pair], target: float | None = None) -> Figure:
    ratios = [pair.old_seconds / pair.new_seconds for pair in pairs]
    return Figure(f"{name}, {len(pairs)} runs", statistics.geometric_mean(ratios), "x",
                  at_least=target)


def figures() -> Iterator[Figure]:
    old = build_old()
    workloads = sorted((TREE / "workloads").glob("*.trace"))
    pairs = [pair for machine in MACHINES for workload in workloads
             if (pair := compare(old, workload, machine))]
    for name, chosen, target in (("the same work", [pair for pair in pairs if pair.same_work], 1.3),
                                 ("any work", pairs, None)):
        yield speed_up(name, chosen, target)
        yield speed_up("  under 10 ms", [pair for pair in chosen if pair.old_seconds < LONG])
        yield speed_up("  longer", [pair for pair in chosen if pair.old_seconds >= LONG])
