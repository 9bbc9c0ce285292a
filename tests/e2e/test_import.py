"""mmusim import and record, and the replay of what they write."""

import os
import random
import re
import resource
import signal
import subprocess
from unittest import mock

import privileges
from harness import MMUSIM, SOURCE, Case

RECORDINGS = SOURCE / "tests" / "recordings"
ANONYMOUS = "PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0"
THREAD = "child_stack=0x7f00, flags=CLONE_VM|CLONE_FS|CLONE_SIGHAND|CLONE_THREAD"
MAIN, OTHER = 4100, 4101

# One thread maps, the other purges, the first unmaps. Each call is a second after the one before.
CALLS = [
    (MAIN, f"mmap(NULL, 1048576, {ANONYMOUS}", "0x7f0000000000"),
    (MAIN, f"clone({THREAD}", str(OTHER)),
    (OTHER, "madvise(0x7f0000010000, 65536, MADV_DONTNEED", "0"),
    (MAIN, "mprotect(0x7f0000000000, 4096, PROT_READ", "0"),
    (OTHER, "exit(0", "?"),
    (MAIN, "munmap(0x7f0000000000, 1048576", "0"),
]

CLEAN_BODY = """\
mmap m[0] 1024KiB private rw near 0x7f0000000000
touch m[0] 0KiB 1024KiB write try
threads 1 on pinned ? 1 % cpus : any
  touch m[0] 64KiB 64KiB write try
  dontneed m[0] 64KiB 64KiB try
  post order[0] quietly
end
touch m[0] 0KiB 4KiB write try
mprotect m[0] 0KiB 4KiB r try
wait order[0] quietly
touch m[0] 0KiB 4KiB read try
touch m[0] 4KiB 1020KiB write try
munmap m[0] 0KiB 1024KiB
"""


def to_file(pid, _):
    return f"{pid}  "


def to_terminal(pid, index):
    return f"[pid {pid:5}] " if 2 <= index <= 4 else ""


def log(who=to_file, when=lambda index: "", took="", calls=CALLS):
    return [f"{who(pid, index)}{when(index)}{call}) = {result}{took if result != '?' else ''}"
            for index, (pid, call, result) in enumerate(calls)]


def of_day(index, fraction=".000000"):
    second = (86398 + index) % 86400  # it passes midnight
    return f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}{fraction} "


def body(trace):
    return re.sub(r"(?m)^ *(#|recorded|default|param|pin|compute gap).*\n", "", trace)


class Import(Case):
    def convert(self, lines, *options):
        text = lines if isinstance(lines, bytes) else "\n".join(lines) + "\n"
        done = self.mmusim("import", self.write("log", text), "-o", "t.trace", *options)
        self.summary = done.stderr
        return self.read("t.trace")

    def replay(self, machine="qemu-riscv64-sbi", *options):
        metrics = self.metrics("--machine", machine, "--workload", "t.trace", *options)
        self.assertEqual(metrics["violations"], 0)
        return metrics


class StraceForms(Import):
    def assert_clean(self, lines):
        self.assertEqual(self.convert(lines), self.convert(log()))

    def test_the_clean_form(self):
        self.assertEqual(body(self.convert(log())), CLEAN_BODY)

    def test_pids(self):
        self.assert_clean(log(to_terminal))
        self.assert_clean(log(lambda pid, _: f"[pid {pid}] "))
        self.assert_clean(log(lambda pid, _: f"{pid}<my app> [00007f1234567890] "))
        alone = [CALLS[0], CALLS[-1]]
        self.assertEqual(self.convert(log(lambda *_: "", calls=alone)),
                         self.convert(log(calls=alone)))

    def test_times(self):
        timed = self.convert(log(when=of_day))
        self.assertIn("compute 2000000000cycles\nthreads 1", timed)
        for when in [lambda index: f"{1700000000 + index}.000000 ",
                     lambda index: f"     {min(index, 1)}.000000 "]:
            self.assertEqual(self.convert(log(when=when)), timed)
            self.assertEqual(self.convert(log(to_terminal, when)), timed)
        self.assert_clean(log(took=" <0.000010>"))

    def test_whole_seconds_are_no_times(self):
        for who in [to_file, to_terminal]:
            self.assert_clean(log(who, lambda index: of_day(index, ""), " <0.000010>"))
            self.assert_clean(log(who, lambda index: f"{1700000000 + index} "))
        self.assert_clean(log(when=lambda index: f"{index % 2:6} "))

    def test_the_kernels_time_is_taken_from_the_gaps(self):
        trace = self.convert(log(when=of_day, took=" <0.250000>"), "--clock", "1GHz")
        self.assertIn("compute 750000000cycles\nthreads 1", trace)

    def test_unfinished_and_resumed(self):
        for who in [to_file, to_terminal]:
            for when, took in [(lambda _: "", ""), (of_day, " <0.000010>")]:
                lines = []
                for index, line in enumerate(log(who, when, took)):
                    pid, call, _ = CALLS[index]
                    start, end = line.split(") = ")
                    name = call.split("(")[0]
                    lines += [f"{start} <unfinished ...>",
                              f"{who(pid, index)}{when(index)}<... {name} resumed>) = {end}"]
                self.assertEqual(self.convert(lines), self.convert(log(when=when, took=took)))

    def test_a_child_that_speaks_before_its_clone_returns(self):
        for notice in ["", f"strace: Process {OTHER} attached\n"]:
            lines = log(to_terminal)
            lines[1:3] = [f"clone({THREAD}{notice} <unfinished ...>", lines[2],
                          f"[pid {MAIN}] <... clone resumed>, tls=0x7f00) = {OTHER}"]
            self.assert_clean(lines)

    def test_the_result_of_a_clone_decides_whose_child_it_is(self):
        start = [f"1 clone({THREAD}) = 2", "1 fork( <unfinished ...>",
                 f"2 clone({THREAD} <unfinished ...>", f"4 mmap(NULL, 8192, {ANONYMOUS}) = 0x10000",
                 "3 munmap(0x50000, 4096) = 0", "some output"]
        results = ["1 <... fork resumed>) = 3", "2 <... clone resumed>) = 4"]
        for end in [results, results[::-1], results[:1], results[1:]]:
            trace = body(self.convert(start + end, "--touch=none"))
            self.assertRegex(trace, r"threads 1 .*\n +mmap m.0. 8KiB")
            self.assertIn("processes: 2, threads: 4", self.summary)
            self.assertIn("not part of the log: 1", self.summary)
            self.assertNotIn("unknown origin", self.summary)

    def test_a_pid_that_no_clone_returns_is_a_stranger(self):
        for result, threads in [("3", 3), ("-1 EAGAIN (Try again)", 2), ("? ERESTARTNOINTR", 2)]:
            self.convert(["1 fork( <unfinished ...>", f"2 mmap(NULL, 8192, {ANONYMOUS}) = 0x10000",
                          f"1 <... fork resumed>) = {result}"])
            self.assertIn(f"processes: {threads - 1}, threads: {threads}", self.summary)
            self.assertIn("threads of unknown origin: 1", self.summary)

    def test_the_wait_for_a_clones_result_is_bounded(self):
        self.convert(["1 vfork( <unfinished ...>", *[f'2 write(1, "{"x" * 5000}", 1) = 1'] * 1000,
                      "1 <... vfork resumed>) = 3"])
        self.assertIn("processes: 2, threads: 2", self.summary)

    def test_warnings_of_what_the_log_lacks(self):
        self.convert(log())
        self.assertNotIn("warning", self.summary)
        for lines, fragment in [
                (log()[2:], "-e trace=memory,process"),
                (["fork() = 2", "exit_group(0) = ?", "+++ exited with 0 +++"], "run with -f?"),
                (["a 7 5.000011: 1 page-faults: 7f0080001008 401000"], "but no memory calls")]:
            self.convert(lines)
            self.assertEqual(self.summary.count("warning"), 1)
            self.assertIn(fragment, self.summary)
        self.refused(["import", self.write("log", "a 7 5.1: 1 page-faults: 401000 main (/a)\n"),
                      "-o", "t.trace"], "-F +addr")

    def test_a_notice_at_any_point_of_a_line(self):
        clean, lines = self.convert(log()), log(to_terminal)
        for cut in range(0, len(lines[1]) + 1, 5):
            broken = f"{lines[1][:cut]}strace: Process {OTHER} attached\n{lines[1][cut:]}"
            self.assertEqual(self.convert([lines[0], broken, *lines[2:]]), clean)

    def test_the_programs_own_output(self):
        for when in [lambda _: "", of_day]:
            lines = log(to_terminal, when)
            lines[0] = "Starting (v2) = ok\n50% done" + lines[0]
            lines[2] = "working..." + lines[2].replace(") = ", "hello\nworld\n) = ")
            lines[3] += f"\n[pid {MAIN}] {when(3)}"
            lines[3] += 'write(1, "munmap(0x7f0000000000, 8192) = 0", 5hi\n) = 5'
            lines[5] = "done" + lines[5]
            self.assertEqual(self.convert(lines), self.convert(log(when=when)))

    def test_failed_calls_and_signals(self):
        lines = log()
        lines[3:3] = [f"{MAIN} munmap(0x7f0000000000, 4096) = -1 EINVAL (Invalid argument)",
                      f"{MAIN} mmap(NULL, 4096, {ANONYMOUS}) = -1 ENOMEM (Cannot allocate memory)",
                      f"{MAIN} clone({THREAD}) = ? ERESTARTNOINTR (To be restarted)",
                      f'{MAIN} execve("/no", [], 0x1) = -1 ENOENT (No such file or directory)',
                      f"{MAIN} --- SIGALRM {{si_signo=SIGALRM}} ---",
                      f"{MAIN} madvise(0x7f0000000000, 4096, MADV_UNHEARD_OF) = 0"]
        self.convert(lines)
        self.assertIn("skipped failed calls: 3", self.summary)
        self.assertIn("skipped other kinds of madvise: 1", self.summary)
        self.assertIn("skipped signals: 1", self.summary)
        self.assert_clean(lines)

    def test_clone3_and_raw_flags(self):
        lines = log()
        lines[0] = f"{MAIN} mmap(NULL, 1048576, 0x3, 0x22, -1, 0) = 0x7f0000000000"
        lines[1] = f"{MAIN} clone3({{flags=CLONE_VM}} => {{parent_tid=[1]}}, 88) = {OTHER}"
        self.assert_clean(lines)

    def test_the_size_of_a_huge_page_is_no_flag(self):
        flags = "MAP_PRIVATE|MAP_ANONYMOUS|MAP_HUGETLB|21<<MAP_HUGE_SHIFT"
        trace = self.convert([f"mmap(NULL, 2097152, PROT_READ, {flags}, -1, 0) = 0x200000"])
        self.assertEqual(body(trace), "mmap m[0] 2048KiB private r hugetlb near 0x200000\n")

    def test_fork_vfork_and_execve(self):
        for start, line in [("fork(", "processes 1 on"), ("clone(flags=SIGCHLD", "processes 1 on"),
                            ("vfork(", "processes 1 empty on")]:
            trace = self.convert(log(calls=[
                (MAIN, 'execve("/bin/a", [], 0x1', "0"), CALLS[0], (MAIN, start, str(OTHER)),
                (OTHER, 'execve("/bin/b", [], 0x1', "0"), (OTHER, *CALLS[0][1:]), CALLS[-1]]))
            self.assertIn(line, trace)
            self.assertEqual(trace.count("exec\n"), 0 if "empty" in line else 1)
            self.assertEqual(self.replay()["vmstat.pgfault"], 512 + (0 if "empty" in line else 256))

    def test_a_log_that_is_cut_off(self):
        for end in ["munm", "munmap(0x7f00", "munmap(0x7f0000000000, 4096 <unfinished ...>",
                    f"mmap(NULL, 4096, {ANONYMOUS}) = 0x7f001"]:
            self.assert_clean("\n".join([*log(), f"{MAIN} {end}"]).encode())

    def test_a_call_that_never_ends_is_counted(self):
        lost = f"{MAIN} munmap(0x7f0000000000, 4096 <unfinished ...>"
        self.assert_clean([lost, *log(), lost])
        self.convert([lost, *log(), lost])
        self.assertIn("only part of: 2", self.summary)

    def test_tabs_for_the_padding(self):
        self.assert_clean([re.sub("  | (?==)|(?<==) ", "\t", line) for line in log()])

    def test_a_log_that_starts_in_the_middle(self):
        self.assert_clean([f"strace: Process {MAIN} attached", "-1, 0) = 0x7f0000300000",
                           f"{MAIN} <... mmap resumed>) = 0x7f0000200000", *log()])
        self.convert(log()[2:])
        self.assertIn("threads of unknown origin: 1", self.summary)
        metrics = self.replay()
        self.assertEqual((metrics["vmstat.pgfault"], metrics["refused"]), (16 + 256, 0))

    def test_as_editors_save_it(self):
        text = "\r\n\r\n".join(log())
        for encoding in ["utf-8-sig", "utf-16"]:
            self.assert_clean(text.encode(encoding))
        for encoding in ["utf-16-le", "utf-16-be"]:
            self.refused(["import", self.write("log", text.encode(encoding))], "UTF-16")

    def test_utf16_from_a_pipe(self):
        text = "\n".join(log()).encode("utf-16")
        for name in ["-", "/dev/stdin"]:
            done = subprocess.run([MMUSIM, "import", name], input=text, capture_output=True)
            self.assertEqual(body(done.stdout.decode()), CLEAN_BODY)

    def test_carriage_returns_alone_in_a_long_log(self):
        lines = log(when=of_day, calls=[CALLS[0], CALLS[-1]] * 2000)
        self.assertEqual(self.convert("\r".join(lines).encode()), self.convert(lines))

    def test_nul_bytes_in_the_programs_output(self):
        self.assert_clean([f"./a\0./b\0{line}" for line in log(to_terminal)])

    def test_addresses_reused_before_munmap_has_returned(self):
        self.convert([*log()[:2], f"{MAIN} munmap(0x7f0000000000, 1048576 <unfinished ...>",
                      f"{OTHER} mmap(NULL, 8192, {ANONYMOUS}) = 0x7f0000000000",
                      f"{MAIN} <... munmap resumed>) = 0",
                      f"{OTHER} madvise(0x7f0000000000, 8192, MADV_FREE) = 0"])
        self.assertNotIn("does not show", self.summary)
        self.assertEqual(self.replay()["vmstat.pgfault"], 258)

    def test_what_is_no_log_is_refused_and_nothing_is_lost(self):
        self.write("t.trace", "old")
        for content, fragment in [("", "not a log"), ("int main(void) { exit(0); }\n", "not a log"),
                                  (random.Random(1).randbytes(9999), "log"),
                                  ('read(0, "", 1) = 0\n', "no memory calls"),
                                  (b"PERFILE2\0", "perf script"), (b"\x1f\x8b\x08", "compressed"),
                                  ("a 1 [0] 1.5: 1 cycles: ff\n", "no memory calls")]:
            self.refused(["import", self.write("log", content), "-o", "t.trace"], fragment)
        self.refused(["import", "t.trace", "-o", "t.trace"], "is an input")
        self.assertEqual(self.read("t.trace"), "old")


class Replay(Import):
    def alone(self, *calls, options=()):
        return self.convert([f"{call}) = {result}" for call, result in calls], *options)

    def test_sizes_keep_their_meaning_on_larger_pages(self):
        self.convert(log(calls=[CALLS[0], CALLS[-1]]))
        self.assertEqual(self.replay("qemu-ppc64-radix")["vmstat.pgfault"], 256)
        self.assertEqual(self.replay("qemu-ppc64-radix-64k")["vmstat.pgfault"], 16)

    def test_a_trimmed_reservation_keeps_its_edges_on_larger_pages(self):
        self.alone(("mmap(NULL, 1048576, PROT_NONE, 0x22, -1, 0", "0x7f0000001000"),
                   ("munmap(0x7f0000001000, 61440", 0), ("munmap(0x7f0000090000, 462848", 0),
                   ("mprotect(0x7f0000010000, 524288, PROT_READ|PROT_WRITE", 0))
        for machine, faults in [("qemu-ppc64-radix", 128), ("qemu-ppc64-radix-64k", 9)]:
            metrics = self.replay(machine)
            self.assertEqual((metrics["vmstat.pgfault"], metrics["refused"]), (faults, 0))

    def test_brk_fixed_mappings_files_and_growth(self):
        trace = self.alone(
            ("brk(NULL", "0x5000000"), ("brk(0x5004000", "0x5004000"),
            ("brk(0x5008000", "0x5008000"), ("brk(0x5002000", "0x5002000"),
            ("mmap(NULL, 32768, PROT_READ, MAP_PRIVATE, 3</a,secret>, 0", "0x7f0000000000"),
            ("mmap(0x7f0000004000, 8192, PROT_READ, MAP_PRIVATE|MAP_FIXED, 3, 0x4000",
             "0x7f0000004000"),
            (f"mmap(NULL, 8192, {ANONYMOUS}", "0x7f0000100000"),
            ("mremap(0x7f0000100000, 8192, 20480, MREMAP_MAYMOVE", "0x7f0000200000"))
        for line in ["mremap m[0] 32KiB anywhere", "mremap m[0] 8KiB anywhere",
                     "file f[32] offset 16KiB within 16KiB",
                     "mremap m[2] 20KiB near 0x7f0000200000"]:
            self.assertIn(line, trace)
        metrics = self.replay()
        self.assertEqual((metrics["vmstat.pgfault"], metrics["refused"]), (8 + 5, 0))

    def test_options_change_the_assumptions(self):
        for options, faults in [(["--touch", "none"], 0), (["--touch", "released"], 16 + 256),
                                (["--touch-limit", "8KiB", "--touch", "released"], 2 + 2)]:
            self.convert(log(), *options)
            self.assertEqual(self.replay()["vmstat.pgfault"], faults)
        self.convert(log(), "--place", "spread")
        (run,) = self.runs("--workload", "t.trace")
        self.assertGreater(run["cpus"][1]["time.user_ns"], 0)
        self.assertEqual(run["config"]["workload"]["pinned"], 1)

    def test_a_faster_machine_finishes_sooner(self):
        self.convert(log(when=of_day))
        fast, slow = self.replay("power9"), self.replay("visionfive2")
        self.assertLess(fast["time_ns"], slow["time_ns"] / 1.5)

    def test_real_recordings(self):
        for name in ["demo.perf", "demo.strace"]:
            trace = self.convert((RECORDINGS / name).read_bytes())
            self.assertIn("processes: 3, threads: 5", self.summary)
            self.assertNotRegex(trace, "secret|demo|/bin|libc")
            self.assertEqual(trace.count("mremap"), 6)
            self.assertEqual(self.replay("qemu-x86-64")["refused"], 0)
            self.replay("qemu-ppc64-radix-64k")
            self.mmusim("measure", "t.trace", "--repeats", 1)

    def test_the_replay_has_the_recorded_faults_and_ignores_the_recorded_flushes(self):
        lines = (RECORDINGS / "demo.perf").read_text().splitlines()
        trace = self.convert(lines)
        faults = sum("exceptions:page_fault" in line for line in lines)
        replayed = self.replay("qemu-x86-64")["vmstat.pgfault"]
        self.assertAlmostEqual(replayed, faults, delta=faults / 10)
        self.assertEqual(self.convert([line for line in lines if "tlb_flush" not in line]), trace)

    def test_perf_script_with_its_default_fields(self):
        trace = self.convert([
            "# a header",
            "a 2:1 77 [001] 5.000000: syscalls:sys_enter_mmap: addr: 0x0, len: 0x2000, "
            "prot: 0x00000003, flags: 0x00000022, fd: 0xffffffff, off: 0x00000000",
            "\tffffffff81000000 do_syscall_64+0x1 ([kernel.kallsyms])",
            "a 2:1 77 [001] 5.000010: syscalls:sys_exit_mmap: 0xffff80000000",
            "a 2:1 77 5.000011: 1 page-faults: ffff80001008 [unknown] (//anon) 401000 main (/a)",
            "a 2:1 77 5.000012: 1 page-faults: 401000 main (/a)"], "--touch", "none")
        self.assertEqual(body(trace), "mmap m[0] 8KiB private rw near 0x7fff80000000\n"
                                      "compute 2000cycles\ntouch m[0] 4KiB 4KiB write try\n")
        self.assertIn("faults with no address", self.summary)

    def test_the_time_of_faults_of_perf_and_off_the_cpu_is_no_work(self):
        fault = "exceptions:page_fault_user: address=0x1000 ip=0x1 error_code=0x6"
        events = [(0, fault), (9, "minor-faults: 1000"), (11, fault), (20, "minor-faults: 1000"),
                  (30, fault), (39, "minor-faults: 1000"),
                  (40, "PERF_RECORD_SWITCH OUT preempt"), (60, "PERF_RECORD_SWITCH IN"),
                  (61, "PERF_RECORD_SWITCH OUT"), (91, "PERF_RECORD_SWITCH IN")]
        trace = self.convert([f"a 7 1.{time:06}: {event}" for time, event in events],
                             "--clock=1GHz")
        self.assertEqual(re.findall("(?m)^(?:compute|sleep).*", trace),
                         ["compute 8000cycles", "compute 2000cycles", "sleep 30000ns"])

    def test_a_wait_for_another_thread_is_no_fixed_sleep(self):
        trace = self.convert([
            *log(when=of_day)[:2], f"{MAIN} 00:00:00.0 futex(0x1, FUTEX_WAIT, 1 <unfinished ...>",
            f"{OTHER} 00:00:02.0 futex(0x1, FUTEX_WAKE_PRIVATE, 1) = 1 <0.0>",
            f"{MAIN} 00:00:02.0 <... futex resumed>) = 0 <2.0>",
            f"{MAIN} 00:00:02.0 nanosleep({{tv_sec=1}}, NULL) = 0 <1.0>"])
        self.assertEqual(re.findall("(?m)^(?:wait|sleep).*", trace),
                         ["wait order[0] quietly", "sleep 1000000000ns"])

    def test_random_programs_replay_in_any_order_without_a_refusal(self):
        for seed in range(4):
            self.convert(random_log(random.Random(seed)))
            self.assertEqual(self.replay("qemu-x86-64")["refused"], 0, seed)
            self.replay("qemu-ppc64-radix-64k")

    def test_exec_ends_the_other_threads(self):
        self.convert(log(calls=[*CALLS[:3], (MAIN, 'execve("/bin/b", [], 0x1', "0"), CALLS[0]]))
        self.assertEqual(self.replay()["vmstat.pgfault"], 512)

    def test_a_long_chain_of_children(self):
        for start in [f"clone({THREAD}", "fork("]:
            self.convert([f"{pid} {call}" for pid in range(1, 100) for call in [
                f"{start}) = {pid + 1}", f"mmap(NULL, 4096, {ANONYMOUS}) = {pid << 20:#x}",
                "exit(0) = ?"]])
            self.assertEqual(self.replay()["vmstat.pgfault"], 99)


def random_log(rng):
    """Threads that work on each other's ranges, whether or not the log has mapped them."""
    pids, lines = [1], []
    for step in range(600):
        start = 0x7f0000000000 + rng.randrange(256) * 4096
        size, protection = rng.randint(1, 24) * 4096, rng.choice(["PROT_NONE", "PROT_READ", "0x3"])
        lines.append(f"{rng.choice(pids)} {1700000000 + step / 1e5:.6f} " + rng.choice([
            f"mmap({start:#x}, {size}, {protection}, 0x32, -1, 0) = {start:#x}",
            f"munmap({start:#x}, {size}) = 0", f"mprotect({start:#x}, {size}, {protection}) = 0",
            f"madvise({start:#x}, {size}, MADV_DONTNEED) = 0"]))
        if step % 100 == 0:
            flags = rng.choice([THREAD, THREAD, "flags=SIGCHLD"])
            lines.append(f"{rng.choice(pids)} clone({flags}) = {step + 2}")
            pids.append(step + 2)
    return lines


class Spool(Case):
    def test_a_limit_on_file_size_is_not_a_full_disk(self):
        done = self.mmusim("import", RECORDINGS / "demo.strace", status=3,
                           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)))
        self.assertRegex(done.stderr, "temporary file.*File too large")


class Record(Import):
    def record(self, *arguments):
        done = subprocess.run([MMUSIM, "record", "-o", "t.trace", *arguments], cwd=self.dir,
                              capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def test_the_command_gets_the_usual_signals(self):
        privileges.need("strace")
        status = self.record("--tool", "strace", "--", "cat", "/proc/self/status").stdout
        for field in ("SigIgn", "SigBlk"):
            mask = int(re.search(field + r":\s*(\w+)", status)[1], 16)
            for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ):
                self.assertFalse(mask >> (number - 1) & 1, (field, number))

    def test_perf_records_faults(self):
        privileges.need("perf")
        done = self.record("--tool", "perf", "--log=log", "--clock=2GHz", "--", "echo", "secret")
        self.assertEqual(done.stdout, "secret\n")
        trace = self.read("t.trace")
        self.assertIn("those that faulted", trace)
        self.assertEqual(self.convert((self.dir / "log").read_bytes()), trace)
        self.assertGreater(self.replay()["vmstat.pgfault"], 20)

    def test_it_falls_back_to_strace_and_says_what_is_lost(self):
        privileges.need("strace")
        self.write("bin/perf", "#!/bin/sh\necho 'No permission to enable the event' >&2; exit 1\n")
        (self.dir / "bin/perf").chmod(0o755)
        with mock.patch.dict(os.environ, PATH=f"{self.dir / 'bin'}:{os.environ['PATH']}"):
            done = self.record("--", "false")
        for fragment in ["not permitted", "page faults and CPUs are lost", "false failed"]:
            self.assertIn(fragment, done.stderr)
        self.assertGreater(self.replay()["vmstat.pgfault"], 0)

    def test_a_signal_ends_the_program_and_keeps_the_recording(self):
        privileges.need("strace")
        scratch = self.dir / "scratch"
        scratch.mkdir()
        for tool, number in [("strace", signal.SIGTERM), ("strace", signal.SIGHUP),
                             ("auto", signal.SIGHUP), ("auto", signal.SIGINT)]:
            with subprocess.Popen(
                    [MMUSIM, "record", "--tool", tool, "-o", "t.trace", "--",
                     "sh", "-c", "(echo ready; exec sleep 20); echo survived"],
                    cwd=self.dir, env={**os.environ, "TMPDIR": str(scratch)}, text=True,
                    preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
                    stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
                if process.stdout.readline():
                    process.send_signal(number)
                output, said = process.communicate()
            self.assertEqual((process.returncode, output), (0, ""), said)
            self.assertIn("interrupted", said)
            self.assertIn("mmap", self.read("t.trace"))
            self.assertEqual(list(scratch.iterdir()), [])
            (self.dir / "t.trace").unlink()

    def with_recorder(self, script, status):
        """Records with a stand-in for strace, whose $7 is the log and $9 the command."""
        self.write("bin/strace", f"#!/bin/sh\n{script}\n")
        (self.dir / "bin/strace").chmod(0o755)
        (self.dir / "scratch").mkdir(exist_ok=True)
        done = self.mmusim("record", "--tool=strace", "-o", "t.trace", "--", "sh", status=status,
                           env={"PATH": f"{self.dir / 'bin'}:{os.environ['PATH']}",
                                "TMPDIR": str(self.dir / "scratch")})
        self.assertEqual(list((self.dir / "scratch").iterdir()), [])
        self.assertFalse((self.dir / "t.trace").exists())
        return done.stderr

    def test_a_signal_during_the_trial_leaves_nothing_behind(self):
        for number in [signal.SIGTERM, signal.SIGKILL]:
            self.with_recorder(f'echo data > "$7"; kill -{number.value} $PPID', -number)

    def test_the_trial_does_not_pass_for_the_command(self):
        said = self.with_recorder(f'[ "$9" = true ] && echo "{log()[0]}" > "$7"', 3)
        self.assertIn("recorded nothing", said)

    def test_bad_usage(self):
        self.refused(["record", "-o", "t.trace", "--", "./missing"], "no such program")
        self.refused(["record", "--", "true"], "-o FILE")
