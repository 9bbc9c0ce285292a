"""Real programs, recorded and replayed; needs perf's tracepoints, x86, xz, git, jemalloc, Redis."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measure import MMUSIM, Figure, metrics_of

EAGER_JEMALLOC = ["env", "LD_PRELOAD=libjemalloc.so.2",
                  "MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0"]
# The replay has the machine to itself, so the recording should come close to that.
UNDISTURBED = ["chrt", "--rr", "1"] if os.geteuid() == 0 else []
TWO_CPUS = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]


def programs(folder: Path) -> dict[str, list[str]]:
    archive = str(folder / "headers.tar")
    subprocess.run(["tar", "cf", archive, "-C", "/usr/include", "linux"], check=True)
    return {
        "xz": ["xz", "-T2", "-3", "--block-size=1MiB", "--stdout", archive],
        "git grep": ["git", "-C", "/usr/include", "grep", "--no-index", "--threads=2", "mmap"],
    }


@contextmanager
def running(command: list[str], folder: Path) -> Iterator[int]:
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


@contextmanager
def redis_under_load(folder: Path) -> Iterator[int]:
    """A cache of large values, which a second thread empties now and then."""
    server = ["redis-server", "--port", "0",
              "--unixsocket", "socket", "--save", "", "--lazyfree-lazy-user-flush", "yes"]
    load = ["redis-benchmark", "-s", "socket", "-l", "-c", "4", "-t", "set", "-r", "3000",
            "-d", "20000"]
    flushes = ["redis-cli", "-s", "socket", "-r", "-1", "-i", "0.3", "flushall"]
    with running([*TWO_CPUS, *UNDISTURBED, *EAGER_JEMALLOC, *server], folder) as pid:
        time.sleep(1)
        with running(load, folder), running(flushes, folder):
            time.sleep(1)
            yield pid


def compare(name: str, target: list[str], folder: Path) -> Iterator[Figure]:
    trace, log = folder / "trace", folder / "log"
    summary = subprocess.run(
        [MMUSIM, "record", "--tool=perf", f"--log={log}", "-o", trace, *target],
        stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True).stderr
    metrics = metrics_of("run", "--machine=milan", "--set=machine.cpus=2", "--set=machine.smt=1",
                         "--kernel=linux-7.3", f"--workload={trace}")
    events = log.read_text()
    faults, sends = events.count("exceptions:page_fault_"), events.count("remote IPI send")
    replayed_sends = metrics["shootdowns"] + metrics["lazy_skips"]
    flushes = int(re.findall(r"(?m)^ +flushes +([\d,]+)", summary)[0].replace(",", ""))
    replayed_flushes = metrics["shootdowns"] + metrics["local_flushes"]

    yield Figure(f"{name}: recorded page faults", faults, "")
    yield Figure("  replayed", metrics["vmstat.pgfault"], "")
    yield Figure("  error", abs(metrics["vmstat.pgfault"] / faults - 1) * 100, "%", at_most=10)
    yield Figure(f"{name}: recorded remote IPI sends", sends, "", at_least=1000)
    yield Figure("  replayed shootdowns", metrics["shootdowns"], "")
    yield Figure("  replayed lazy_skips", metrics["lazy_skips"], "")
    yield Figure("  error of their sum", abs(replayed_sends / max(sends, 1) - 1) * 100, "%",
                 at_most=25)
    yield Figure(f"{name}: recorded flushes", flushes, "")
    yield Figure("  replayed", replayed_flushes, "")
    yield Figure("  error", abs(replayed_flushes / flushes - 1) * 100, "%", at_most=25)


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        for name, command in programs(Path(folder)).items():
            yield from compare(name, ["--", *TWO_CPUS, *UNDISTURBED, *EAGER_JEMALLOC, *command],
                               Path(folder))
        with redis_under_load(Path(folder)) as pid:
            yield from compare("Redis, attached", ["-p", str(pid), "--duration=2s"], Path(folder))
