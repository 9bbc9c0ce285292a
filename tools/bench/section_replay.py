"""Real programs, recorded and replayed; needs perf's tracepoints, x86, xz, git and jemalloc."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import MMUSIM, Figure, metrics_of

EAGER_JEMALLOC = ["env", "LD_PRELOAD=libjemalloc.so.2",
                  "MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0"]
# The replay has the machine to itself, so the recording should come close to that.
UNDISTURBED = ["chrt", "--rr", "1"] if os.geteuid() == 0 else []


def programs(folder: Path) -> dict[str, list[str]]:
    archive = str(folder / "headers.tar")
    subprocess.run(["tar", "cf", archive, "-C", "/usr/include", "linux"], check=True)
    return {
        "xz": ["xz", "-T2", "-3", "--block-size=1MiB", "--stdout", archive],
        "git grep": ["git", "-C", "/usr/include", "grep", "--no-index", "--threads=2", "mmap"],
    }


def compare(name: str, command: list[str], folder: Path) -> Iterator[Figure]:
    trace, log = folder / "trace", folder / "log"
    two_cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    subprocess.run([MMUSIM, "record", "--tool=perf", f"--log={log}", "-o", trace, "--", "taskset",
                    "-c", two_cpus, *UNDISTURBED, *EAGER_JEMALLOC, *command],
                   stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    metrics = metrics_of("run", "--machine=milan", "--set=machine.cpus=2", "--set=machine.smt=1",
                         f"--workload={trace}")
    events = log.read_text()
    faults, sends = events.count("exceptions:page_fault_"), events.count("remote IPI send")
    replayed_sends = metrics["shootdowns"] + metrics["lazy_skips"]

    yield Figure(f"{name}: recorded page faults", faults, "")
    yield Figure("  replayed", metrics["vmstat.pgfault"], "")
    yield Figure("  error", abs(metrics["vmstat.pgfault"] / faults - 1) * 100, "%", at_most=10)
    yield Figure(f"{name}: recorded remote IPI sends", sends, "", at_least=1000)
    yield Figure("  replayed shootdowns", metrics["shootdowns"], "")
    yield Figure("  replayed lazy_skips", metrics["lazy_skips"], "")
    yield Figure("  error of their sum", abs(replayed_sends / max(sends, 1) - 1) * 100, "%",
                 at_most=25)


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        for name, command in programs(Path(folder)).items():
            yield from compare(name, command, Path(folder))
