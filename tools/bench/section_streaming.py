"""An strace log of 1 and of 10 million lines, imported and replayed; whole process, one run."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import Cost, Figure, cost_of

THREADS = 4


def write_log(path: Path, lines: int) -> None:
    """Threads that map, purge and unmap; each unmaps what its neighbour mapped."""
    with path.open("w") as log:
        for thread in range(1, THREADS):
            log.write(f"100 1700000000.000000 clone(flags=CLONE_VM) = {100 + thread} <0.000001>\n")
        for step in range(lines // 4):
            thread, address = 100 + step % THREADS, hex(0x7f0000000000 + step % 4096 * 0x10000)
            neighbour = 100 + (step + 1) % THREADS
            time = f"{1700000001 + step // 50000}.{step % 50000 * 20:06}"
            log.write(
                f"{thread} {time} mmap(NULL, 8192, PROT_READ|PROT_WRITE, "
                f"MAP_PRIVATE|MAP_ANONYMOUS, -1, 0) = {address} <0.000002>\n"
                f"{thread} {time} madvise({address}, 4096, MADV_DONTNEED <unfinished ...>\n"
                f"{thread} {time} <... madvise resumed>) = 0 <0.000004>\n"
                f"{neighbour} {time} munmap({address}, 8192) = 0 <0.000003>\n")


def costs(lines: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        log, trace = Path(folder, "log"), Path(folder, "trace")
        write_log(log, lines)
        return {"import": cost_of("import", log, "-o", trace, runs=1),
                "replay": cost_of("run", "--workload", trace, runs=1)}


def figures() -> Iterator[Figure]:
    short, long = costs(1_000_000), costs(10_000_000)
    for step in short:
        yield Figure(f"{step}, 10 million lines", long[step].seconds, "s")
        yield Figure("  against 1 million", long[step].seconds / short[step].seconds, "x",
                     at_most=12)
        yield Figure("  peak memory", long[step].peak_mib, "MiB")
        yield Figure("  against 1 million", long[step].peak_mib / short[step].peak_mib, "x",
                     at_most=1.1)
