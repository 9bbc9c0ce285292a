"""The real programs that are recorded and replayed, each with the work that it is given."""

import os
import random
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from measure import ROOT

EAGER_JEMALLOC = ["env", "LD_PRELOAD=libjemalloc.so.2",
                  "MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0"]
# The replay has the machine to itself, so the recording should come close to that.
UNDISTURBED = ["chrt", "--rr", "1"]
TWO_CPUS = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
H2 = ["java", "-cp", "/usr/share/java/h2.jar"]


@dataclass(frozen=True)
class Target:
    """What follows 'mmusim record', and what comes before it."""

    arguments: list[str]
    wrapper: list[str] = field(default_factory=list)


def command(*words: str) -> Target:
    return Target(["--", *TWO_CPUS, *words])


def attached(pid: int) -> Target:
    return Target(["-p", str(pid), "--duration=2s"])


def prepare(folder: Path, *words: str) -> None:
    subprocess.run(words, cwd=folder, check=True, capture_output=True, text=True)


@contextmanager
def running(folder: Path, *words: str, settling: float = 1) -> Iterator[int]:
    with subprocess.Popen([*TWO_CPUS, *words], cwd=folder, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        try:
            time.sleep(settling)
            yield process.pid
        finally:
            process.terminate()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def xz(folder: Path) -> Iterator[Target]:
    prepare(folder, "tar", "cf", "headers.tar", "-C", "/usr/include", "linux")
    yield command(*UNDISTURBED, *EAGER_JEMALLOC, "xz", "-T2", "-3", "--block-size=1MiB",
                  "headers.tar")


@contextmanager
def git_grep(folder: Path) -> Iterator[Target]:
    yield command(*UNDISTURBED, *EAGER_JEMALLOC, "git", "-C", "/usr/include", "grep", "--no-index",
                  "--threads=2", "mmap")


def write_makefile(folder: Path, files: int, functions: int) -> None:
    for number in range(files):
        (folder / f"part{number}.c").write_text("#include <stdio.h>\n" + "".join(
            f'int f{number}_{index}(int x) {{ return printf("%d {number} {index}", x); }}\n'
            for index in range(functions)))
    objects = " ".join(f"part{number}.o" for number in range(files))
    (folder / "Makefile").write_text(f"CFLAGS = -g -fPIC -ffunction-sections\nall: {objects}\n")


@contextmanager
def make_in_a_namespace(folder: Path) -> Iterator[Target]:
    write_makefile(folder, 40, 50)
    yield Target(command("make", "-j2").arguments, ["unshare", "--pid", "--fork", "--mount-proc"])


@contextmanager
def mold(folder: Path) -> Iterator[Target]:
    write_makefile(folder, 40, 2000)
    prepare(folder, "make", "-j2")
    yield command("mold", "-shared", "-o", "all.so", *map(str, sorted(folder.glob("*.o"))))


@contextmanager
def lmdb(folder: Path) -> Iterator[Target]:
    """Its file grows by pwrite, and is read through one mapping."""
    keys = random.Random(1).sample(range(10**8), 20000)
    (folder / "dump").write_text(
        "VERSION=3\nformat=print\ntype=btree\nmapsize=1073741824\nHEADER=END\n"
        + "".join(f" {key:08}\n {'v' * 500}\n" for key in keys) + "DATA=END\n")
    yield command("mdb_load", "-n", "-f", "dump", "store")


@contextmanager
def sqlite(folder: Path) -> Iterator[Target]:
    """It maps its file anew whenever that has grown."""
    rows = "insert into t select random(), randomblob(400) from generate_series(1, 300);"
    (folder / "work.sql").write_text(
        "pragma mmap_size = 1000000000; create table t(k integer primary key, v);\n"
        + f"{rows} select sum(length(v)) from t;\n" * 100)
    yield command("sqlite3", "store", ".read work.sql")


def write_site(folder: Path) -> None:
    for name in ["content", "layouts/_default"]:
        (folder / name).mkdir(parents=True)
    (folder / "hugo.toml").write_text('title = "Manual"\n')
    (folder / "layouts/_default/single.html").write_text("{{ .TableOfContents }}{{ .Content }}")
    (folder / "layouts/_default/list.html").write_text("{{ range .Pages }}{{ .Summary }}{{ end }}")
    for page in (ROOT / "docs").glob("*.md"):
        for copy in range(8):
            (folder / "content" / f"{page.stem}-{copy}.md").write_text(
                "---\ntitle: page\n---\n" + page.read_text().replace("{{", "{"))


@contextmanager
def hugo(folder: Path) -> Iterator[Target]:
    write_site(folder)
    yield command("hugo", "--quiet")


@contextmanager
def hugo_server(folder: Path) -> Iterator[Target]:
    """A Go service, from its start, under a limit that makes its runtime give memory back."""
    write_site(folder)
    port = free_port()
    load = f"wrk -t1 -c4 -d3s http://127.0.0.1:{port}/metrics-0/"
    with running(folder, "sh", "-c", f"sleep 3; exec {load}", settling=0):
        yield command("env", "GOMEMLIMIT=64MiB", "timeout", "7", "hugo", "server", "--watch=false",
                      "--bind=127.0.0.1", f"--port={port}")


@contextmanager
def javac(folder: Path) -> Iterator[Target]:
    for number in range(200):
        (folder / f"Part{number}.java").write_text(f"class Part{number} {{" + "".join(
            f"Object f{index}(java.util.List<String> words) {{ return words.stream()"
            f".map(word -> word + {index}).toList(); }}" for index in range(20)) + "}")
    yield command("javac", *map(str, sorted(folder.glob("*.java"))))


@contextmanager
def h2_server(folder: Path) -> Iterator[Target]:
    """A JVM service, attached to while its heap still grows and shrinks."""
    port = free_port()
    (folder / "work.sql").write_text(
        "create table t as select x, space(200) v from system_range(1, 100000);"
        "select count(distinct v) from t; drop table t;\n" * 200)
    with running(folder, *H2, "-Dh2.bindAddress=127.0.0.1", "-Xms16m", "-XX:+UseG1GC",
                 "-XX:G1PeriodicGCInterval=300", "org.h2.tools.Server", "-tcp", "-ifNotExists",
                 "-tcpPort", str(port), settling=2) as pid, \
            running(folder, *H2, "org.h2.tools.RunScript", "-script", "work.sql", "-url",
                    f"jdbc:h2:tcp://127.0.0.1:{port}/mem:work", settling=0.3):
        yield attached(pid)


@contextmanager
def postgresql(folder: Path) -> Iterator[Target]:
    """Its workers and four sessions are there already, and it forks one for each other client."""
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    pgbench = [*AS_NOBODY, str(tools / "pgbench"), "-h", str(folder)]
    folder.chmod(0o777)
    prepare(folder, *AS_NOBODY, str(tools / "initdb"), "--no-sync", "data")
    with running(folder, *AS_NOBODY, str(tools / "postgres"), "-D", "data", "-k", str(folder),
                 "-c", "listen_addresses=") as pid:
        prepare(folder, *pgbench, "-i", "postgres")
        with running(folder, *pgbench, "-c4", "-T60", "-R200", "postgres", settling=0), \
                running(folder, *pgbench, "-C", "-S", "-T60", "-R50", "postgres"):
            yield attached(pid)


@contextmanager
def redis(folder: Path) -> Iterator[Target]:
    """A cache of large values, which a second thread empties now and then."""
    with running(folder, *UNDISTURBED, *EAGER_JEMALLOC, "redis-server", "--port", "0", "--save",
                 "", "--unixsocket", "socket", "--lazyfree-lazy-user-flush", "yes") as pid, \
            running(folder, "redis-cli", "-s", "socket", "-r", "-1", "-i", "0.3", "flushall",
                    settling=0), \
            running(folder, "redis-benchmark", "-s", "socket", "-l", "-c", "4", "-t", "set", "-r",
                    "3000", "-d", "20000"):
        yield attached(pid)


@contextmanager
def redis_saving(folder: Path) -> Iterator[Target]:
    """It forks to save itself, while clients write."""
    with running(folder, "redis-server", "--port", "0", "--unixsocket", "socket") as pid, \
            running(folder, "redis-cli", "-s", "socket", "-r", "-1", "-i", "0.3", "bgsave",
                    settling=0), \
            running(folder, "redis-benchmark", "-s", "socket", "-l", "-c", "4", "-t", "set", "-r",
                    "100000", "-d", "200"):
        yield attached(pid)


PROGRAMS: dict[str, Callable[[Path], AbstractContextManager[Target]]] = {
    "xz": xz,
    "git grep": git_grep,
    "make and gcc, in a PID namespace": make_in_a_namespace,
    "mold": mold,
    "LMDB": lmdb,
    "SQLite": sqlite,
    "Hugo": hugo,
    "Hugo's server": hugo_server,
    "javac": javac,
    "H2's server, attached": h2_server,
    "PostgreSQL, attached with its children": postgresql,
    "Redis, attached": redis,
    "Redis as it saves, attached": redis_saving,
}
