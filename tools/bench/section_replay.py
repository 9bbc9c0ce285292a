"""Real programs, recorded and replayed; needs root, x86, and the packages of the job `bench`."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import MMUSIM, Figure
from real_programs import PROGRAMS, Target

TOLERANCES = {"page faults": 10, "flushes": 10, "remote IPI sends": 25}


def self_check(target: Target, folder: Path) -> str:
    return subprocess.run(
        [*target.wrapper, MMUSIM, "record", "--tool=perf", "-o", "trace", *target.arguments],
        cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True).stderr


def counts(summary: str, name: str) -> tuple[int, int]:
    """The kernel's and the replay's. Of a range, the kernel's is what the log has events for."""
    row = re.findall(rf"(?m)^ +{name} +([\d,]+)(?: to [\d,]+)? +([\d,]+)$", summary)[0]
    return int(row[0].replace(",", "")), int(row[1].replace(",", ""))


def figures() -> Iterator[Figure]:
    agreeing = 0
    for program, set_up in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as folder, set_up(Path(folder)) as target:
            summary = self_check(target, Path(folder))
        agrees = True
        for name, tolerance in TOLERANCES.items():
            kernel, replay = counts(summary, name)
            error = 100 * (replay - kernel) / max(kernel, 1)
            agrees &= abs(error) <= tolerance
            yield Figure(f"{program}: {name}", kernel, "")
            yield Figure("  error of the replay", error, "%")
        for remark in re.findall(r"(?m)^ +(?:warning|note): .*", summary):
            print(remark)
        agreeing += agrees
    yield Figure(f"programs of {len(PROGRAMS)} within 10%, 10% and 25%", agreeing, "", at_least=10)
