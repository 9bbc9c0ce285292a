"""How soon an input that is too large is refused, under a cap of 1 GiB on the address space."""

import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measure import MMUSIM, Figure

VAST = "mmap a 8TiB private;"
FOREVER = "repeat 1e9 as i;"
MEMORY = "more memory"

# What it is, the words that its refusal must have, the command, and the text of its file.
REFUSED = [
    ("4,097 CPUs", "4096", ["run"], "machine: {extends: qemu-arm64, cpus: 4097};workload: pageout"),
    ("YAML of over 1 MiB", "1024 KiB", ["run"], "a: 1;" * 300_000),
    ("YAML that is 33 deep", "32", ["run"], "sweep: " + "[" * 40_000),
    ("1,001,000 sweep points", "1000000", ["sweep"],
     "workload: pageout;sweep: {workload.pages: 1..1000, workload.rounds: 1..1001}"),
]
TRACES = [
    ("16,385 threads", "16384", "threads 16384;barrier b 16384;end"),
    ("blocks that are 65 deep", "64", "repeat 2;" * 65 + "op;" + "end;" * 65),
    ("one touch of 8 TiB", MEMORY, VAST + "touch a 0 8TiB write"),
]
# These run until their budget is used up, so they have no target.
GROWING = [
    ("a loop that writes page by page", VAST + FOREVER + "touch a i 1 write;end"),
    ("a loop that reads page by page", VAST + FOREVER + "touch a i 1 read;end"),
]


def seconds_to_refuse(words: str, command: list[str], file: Path, lines: str) -> float:
    file.write_text(lines.replace(";", "\n") + "\n")
    start = time.perf_counter()
    done = subprocess.run([MMUSIM, *command, file], check=False, capture_output=True, text=True,
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30,) * 2))
    seconds = time.perf_counter() - start
    if done.returncode != 2 or words not in done.stderr.replace(",", ""):
        raise subprocess.CalledProcessError(done.returncode, done.args, stderr=done.stderr)
    return seconds


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        experiment, trace = Path(scratch) / "e.yaml", Path(scratch) / "t.trace"
        for name, words, command, lines in REFUSED:
            yield Figure(name, seconds_to_refuse(words, command, experiment, lines), "s", at_most=1)
        for name, words, lines in TRACES:
            yield Figure(name, seconds_to_refuse(words, ["run"], trace, lines), "s", at_most=1)
        for name, lines in GROWING:
            yield Figure(name, seconds_to_refuse(MEMORY, ["run"], trace, lines), "s")
