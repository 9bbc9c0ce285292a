"""Against the last release, built here from the repository's history; in turn, median of three."""

import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import MMUSIM, ROOT, Figure, output_of, run_silently

RELEASE = "d4902266084dd00fab5bb0674b85b223d84a9d1a"
SPEED = str(ROOT / "tests" / "reference" / "speed.trace")

# A name, the least speed-up, and the arguments of `run`.
CASES = [
    ("mprotect on icelake", 15, ["--machine=icelake", "--workload=mprotect"]),
    ("a second of ebizzy on 192 CPUs", 2,
     ["--machine=icelake", "--workload=ebizzy", "--set=machine.cpus=192",
      "--set=workload.duration=1s"]),
    ("speed.trace on qemu-riscv64-sbi", None, ["--machine=qemu-riscv64-sbi", SPEED]),
    ("speed.trace on qemu-arm64", None, ["--machine=qemu-arm64", SPEED]),
]


def released_program() -> str:
    source = Path(MMUSIM).parent / "release"
    if not (source / "build" / "build.ninja").exists():
        source.mkdir(exist_ok=True)
        archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], check=True,
                                 capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        output_of("meson", "setup", source / "build", source)
    output_of("ninja", "-C", source / "build", "mmusim")
    return str(source / "build" / "mmusim")


def figures() -> Iterator[Figure]:
    released = released_program()
    for name, least, arguments in CASES:
        pairs = [[run_silently([program, "run", *arguments]) for program in (released, MMUSIM)]
                 for _ in range(3)]
        then, now = (statistics.median(times) for times in zip(*pairs))
        yield Figure(f"{name} ({then:.3g} s, now {now:.3g} s)", then / now, "x", at_least=least)
