"""Inputs that grow along one dimension each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import MMUSIM


@dataclass(frozen=True)
class Trace:
    """`{n}` is the size, in the text and in the keys. Lines end in a semicolon."""

    name: str
    size: int
    text: str
    keys: str = ""
    policy: str = ""

    def command(self, size: int, path: Path) -> list[str]:
        path.write_text(self.text.format(n=size).replace(";", "\n"))
        options = [f"--{key}" if key.startswith(("machine=", "kernel=")) else f"--set={key}"
                   for key in self.keys.format(n=size).split()]
        if self.policy:
            options += [f"--load-policy={Path(MMUSIM).parent}/examples/{self.policy}.so",
                        f"--set=kernel.flush_policy={self.policy}"]
        return ["run", f"--workload={path}", *options]


@dataclass(frozen=True)
class Log:
    """What `import` reads. It is not replayed, for all of its threads work until it ends."""

    name: str
    size: int
    lines: Callable[[int], Iterator[str]]

    def command(self, size: int, path: Path) -> list[str]:
        """Each line gets a time in place of its `@`."""
        path.write_text("".join(line.replace("@", f"{1700000000 + index / 1e5:.6f}") + "\n"
                                for index, line in enumerate(self.lines(size))))
        return ["import", str(path), "--no-check", "-o", f"{path}.trace"]


STRACE_MMAP = "mmap(NULL, 4096, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0)"
MILAN = "machine=milan kernel=linux-7.3"
NUMA = ("kernel.numa_balancing=true kernel.numa_scan_delay=1ms kernel.numa_scan_period_min=1ms "
        "kernel.numa_scan_period_max=1ms")
# A hot set and a scan of anonymous memory and of a file, of which half fits.
PRESSURE = ("mmap a {n} private; mmap f {n} shared file f; threads 2 on thread; repeat 3;"
            "touch a 0 {n} write; touch f 0 {n} read; touch f 0 {n}/8 write;"
            "repeat {n} / 4; touch a random(0, {n} / 4) 1 read; end; end; end; join")
SMALL_VMAS = ("mmap a {n} private; touch a 0 {n} write; repeat {n} / 2 as i; mprotect a 2*i 1 r;"
              "end;")
DEFERRING = ("processes {n}; mmap a 4 private; touch a 0 4 write; pin (process + 1) % cpus;"
             "barrier b {n}; dontneed a 0 4; touch a 0 4 write; barrier c {n}; end; join")
# Processes come one by one, and all stay to the end. Half of their memory fits.
ARRIVALS = ("memory_limit 32 * {n}; repeat {n} as i; processes 1; %s; touch a 0 64 write;"
            "post done; barrier b {n}; end; wait done; end; join")
CGROUPS = ARRIVALS % "cgroup_limit 1GiB; mmap a 64 %s"

MEMORY = [
    Trace("pages", 50_000,
          "mmap a {n} private; touch a 0 {n} write; mprotect a 0 {n} r; fork_exit;"
          "pageout a 0 {n}; touch a 0 {n} read; munmap a 0 {n}"),
    Trace("VMAs", 6_000,
          "mmap a {n} private; touch a 0 {n} write; repeat {n} / 2 as i; mprotect a 2*i 1 r; end;"
          "repeat {n} as i; mmap b[i] 1 shared anywhere; end;"
          "repeat {n} as i; munmap a i 1; munmap b[i] 0 1; end"),
    Trace("gaps that are too small", 3_000,
          "mmap top 3 private anywhere; repeat {n} as i; mmap a[i] 3 shared anywhere; end;"
          "repeat {n} as i; munmap a[i] 0 2; end; repeat {n}; munmap top 0 3;"
          "mmap b 4 shared anywhere; mmap top 3 private anywhere; end"),
    *(Trace(f"pages under {limit}, {lru}", 10_000, f"{limit} {{n}}; {PRESSURE}",
            f"kernel=linux-7.3 kernel.lru={lru}")
      for limit in ("cgroup_limit", "memory_limit") for lru in ("classic", "mglru")),
    Trace("pages swapped to a disk", 10_000,
          "memory_limit {n} / 2; mmap a {n} private; touch a 0 {n} write;"
          "repeat {n}; touch a random(0, {n} - 1) 1 write; end", "kernel.swap=async"),
    Trace("hugetlb pages", 2_000,
          "mmap a {n}*2MiB shared hugetlb at 1TiB; repeat {n} as i; touch a i*2MiB 1 write; end;"
          "fork_exit; repeat {n} as i; truncate a i*2MiB 2MiB; end", MILAN),
    Trace("files", 3_000,
          "memory_limit 2 * {n}; repeat {n} as i; mmap a[i] 4 shared file f[i] anywhere;"
          "touch a[i] 0 4 write; end; repeat {n} as i; writeback a[i] 0 4; munmap a[i] 0 4; end"),
    Trace("files in tmpfs", 3_000,
          "cgroup_limit 2 * {n}; repeat {n} as i; mmap a[i] 4 shared tmpfs f[i] anywhere;"
          "touch a[i] 0 4 write; end; repeat {n} as i; touch a[i] 0 4 read; end",
          "kernel.swap=async"),
    Trace("VMAs of one file", 2_000,
          "repeat {n} as i; mmap a[i] 1 shared file f offset i anywhere; touch a[i] 0 1 write; end;"
          "repeat {n} as i; truncate a[i] 0 1; end"),
]

TASKS = [
    Trace("threads", 1_500,
          "mmap a {n} private; threads {n}; touch a thread 1 write; barrier b {n};"
          "dontneed a thread 1; end; join"),
    Trace("threads that wait for pages", 1_500,
          "mmap a 2*{n} private; touch a 0 2*{n} write; pageout a 0 2*{n};"
          "threads {n}; barrier b {n}; touch a thread/2*4 1 write; end; join",
          "kernel.swap=async"),
    Trace("threads that wait for one mutex", 1_500,
          "threads {n}; barrier b {n}; lock m; sleep 1us; unlock m; end; join"),
    Trace("barriers, pipes and mutexes", 10_000,
          "threads 2; repeat {n} as i; barrier b[i] 2; lock m[i]; post p[i]; unlock m[i]; end; end;"
          "join; repeat {n} as i; wait p[i]; end"),
    Trace("processes that share pages", 1_000,
          "mmap a 256 private; touch a 0 256 write; processes {n}; sleep random(1, 100) * 1ms; end;"
          "join"),
    Trace("processes that share large folios", 1_000,
          "mmap a 64 private; touch a 0 64 write; processes {n}; barrier b {n};"
          "madvise a 0 64 cold; barrier c {n}; end; join", "kernel.mthp=64KiB"),
    Trace("processes that share a file", 1_000,
          "processes {n}; mmap f 64 shared file f; touch f 0 64 read; barrier b {n};"
          "touch f 0 4 write; barrier c {n}; end; join"),
    Trace("processes that share hugetlb tables", 1_000,
          "mmap a 1GiB shared hugetlb at 1TiB; processes {n}; touch a 0 1 write; barrier b {n};"
          "end; join", MILAN),
    Trace("processes that end their threads", 700,
          "processes {n}; spawn any sleep; barrier b {n}; if process % 3 == 0; exit;"
          "else if process % 3 == 1; exec; end; end; join"),
    Trace("processes that defer a flush", 1_600, DEFERRING, MILAN, "lazy-unmap"),
    Trace("processes that defer under a limit", 1_600, "memory_limit 5 * {n};" + DEFERRING, MILAN,
          "lazy-unmap"),
    Trace("unmaps that one process defers", 10_000,
          "spawn 1 spin; mmap a {n} private; mmap b {n} private; touch a 0 {n} write;"
          "mprotect a 0 {n} r; pageout a 0 {n}; touch b 0 {n} write", MILAN, "luf"),
]

CGROUPS_AND_SCANNERS = [
    Trace("cgroups at their limits", 400,
          "processes {n}; cgroup_limit 40; mmap a 64 private; touch a 0 64 write; barrier b {n};"
          "end; join"),
    Trace("cgroups that come and go", 1_000,
          "repeat {n} as i; processes 1; cgroup_limit 100; mmap f 8 shared file f[i];"
          "touch f 0 8 write; cgroup_reclaim 4; end; join; end"),
    Trace("cgroups when memory_limit falls", 400,
          "processes {n}; cgroup_limit 1GiB; mmap a 64 private; touch a 0 64 write; post done;"
          "barrier b {n} + 1; end; repeat {n}; wait done; end; memory_limit 32 * {n};"
          "mmap z 1 private; touch z 0 1 write; barrier b {n} + 1; join"),
    Trace("cgroups under memory_limit, mglru", 400, CGROUPS % "private", "kernel.lru=mglru"),
    Trace("cgroups with flushers", 400,
          "processes {n}; cgroup_limit 100; mmap f 128 shared file f[process];"
          "touch f 0 128 write; barrier b {n}; end; join"),
    *(Trace(f"processes under kswapd, {lru}", 400, ARRIVALS % "mmap a 64 private",
            f"kernel.lru={lru}") for lru in ("classic", "mglru")),
    Trace("processes under khugepaged", 1_000,
          "processes {n}; mmap a 1 private; touch a 0 1 write; sleep 20ms; barrier b {n}; end;"
          "join", "kernel.khugepaged=true kernel.khugepaged_sleep=10ms "
          "kernel.khugepaged_pages=100000"),
    Trace("VMAs under khugepaged", 3_000, SMALL_VMAS + "sleep 100s",
          "kernel.khugepaged=true kernel.khugepaged_sleep=1s"),
    Trace("VMAs under NUMA balancing", 3_000,
          SMALL_VMAS + "pin 2; repeat 10; touch a 0 {n} read; compute 4ms; end",
          f"machine.socket_cpus=2 {NUMA}"),
    Trace("processes under NUMA balancing", 400,
          "processes {n}; mmap a 16 private; repeat 4; touch a 0 16 write; compute 4ms; end;"
          "barrier b {n}; end; join", f"machine.socket_cpus=2 {NUMA}"),
]

MACHINES = [
    Trace("nodes under NUMA balancing", 100,
          "processes cpus on process; mmap a 64 private; touch a 0 64 write; barrier b cpus;"
          "pin (process + 1) % cpus; repeat 4; touch a 0 64 write; compute 4ms; end; end; join",
          "machine=qemu-x86-64 machine.cpus={n} machine.socket_cpus=1 " + NUMA),
    Trace("CPUs that each end a process", 400,
          "processes cpus on process; mmap a 16 private; touch a 0 16 write; barrier b cpus; end;"
          "join", "machine=qemu-x86-64 machine.cpus={n}"),
    Trace("vCPUs of a busy host", 400,
          "processes cpus on process; mmap a 16 private; repeat 20; touch a 0 16 write;"
          "compute 2ms; dontneed a 0 16; end; end; join",
          "machine=qemu-x86-64 machine.cpus={n} machine.socket_cpus=8 machine.guest=true "
          "machine.overcommit_pct=200"),
]

# The machine's reclaim visits every cgroup on every node, as Linux's does, and it runs more often
# in a larger memory. So here the simulated work itself grows faster than the size.
MACHINE_RECLAIM = [
    Trace("cgroups under memory_limit, classic", 400, CGROUPS % "private"),
    Trace("cgroups with flushers, under memory_limit", 400, CGROUPS % "shared file f[i]"),
    Trace("nodes under memory_limit", 40,
          "memory_limit 512 * cpus; processes cpus on process; mmap a 1024 private;"
          "touch a 0 1024 write; barrier b cpus; end; join",
          "machine=qemu-x86-64 machine.cpus={n} machine.socket_cpus=1"),
]


def perf_mmap(pid: int, tid: int) -> Iterator[str]:
    yield (f"{pid}/{tid} [1] @: syscalls:sys_enter_mmap: addr: 0x0, len: 0x1000, prot: 0x3, "
           "flags: 0x22, fd: 0xffffffff, off: 0x0")
    yield f"{pid}/{tid} [1] @: syscalls:sys_exit_mmap: {0x7f0000000000 + tid * 0x2000:#x}"
    yield (f"{pid}/{tid} [1] @: exceptions:page_fault_user: "
           f"address={0x7f0000000000 + tid * 0x2000:#x} ip=0x1000 error_code=0x6")


def unknown_threads(count: int) -> Iterator[str]:
    for tid in range(100, 100 + count):
        yield from perf_mmap(100, tid)


def unknown_processes(count: int) -> Iterator[str]:
    for tid in range(100, 100 + count):
        yield from perf_mmap(tid, tid)


def strace_children(count: int, flags: str) -> Iterator[str]:
    """Each speaks before its parent's clone has returned. They end in the order of their births."""
    children = range(101, 101 + count)
    for tid in children:
        yield f"100 @ clone(flags={flags} <unfinished ...>"
        yield f"{tid} @ {STRACE_MMAP} = 0x7f0000000000"
        yield f"100 @ <... clone resumed>) = {tid}"
        yield f"{tid} @ munmap(0x7f0000000000, 4096) = 0"
    for tid in children:
        yield f"{tid} @ +++ exited with 0 +++"


def strace_unmappers(count: int) -> Iterator[str]:
    """All are in munmap at once."""
    addresses = {tid: hex(0x7f0000000000 + tid * 0x2000) for tid in range(101, 101 + count)}
    for tid, address in addresses.items():
        yield f"100 @ clone(flags=CLONE_VM) = {tid}"
        yield f"{tid} @ {STRACE_MMAP} = {address}"
    for tid, address in addresses.items():
        yield f"{tid} @ munmap({address}, 4096 <unfinished ...>"
    for tid in addresses:
        yield f"{tid} @ <... munmap resumed>) = 0"


def strace_files(count: int) -> Iterator[str]:
    descriptors = range(3, 3 + count)
    for file in descriptors:
        yield f'100 @ openat(AT_FDCWD, "/data/{file}", O_RDWR) = {file}'
        yield (f"100 @ mmap(NULL, 4096, PROT_READ|PROT_WRITE, MAP_SHARED, {file}, 0) "
               f"= {0x7f0000000000 + file * 0x2000:#x}")
    for file in descriptors:
        yield f"100 @ ftruncate({file}, 0) = 0"
        yield f"100 @ close({file}) = 0"


LOGS = [
    Log("mapped files in a log", 3_000, strace_files),
    Log("threads that unmap at once in a log", 1_600, strace_unmappers),
    Log("threads of unknown origin in a log", 1_600, unknown_threads),
    Log("processes of unknown origin in a log", 1_600, unknown_processes),
    Log("cloned threads in a log", 1_600, lambda count: strace_children(count, "CLONE_VM")),
    Log("forked processes in a log", 1_600, lambda count: strace_children(count, "SIGCHLD")),
]

# Their simulated work grows in proportion to their size.
DIMENSIONS: list[Trace | Log] = [*MEMORY, *TASKS, *CGROUPS_AND_SCANNERS, *MACHINES, *LOGS]
