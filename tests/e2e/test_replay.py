"""Logs of every kind of call and format: each replays rightly, or says that it does not."""

import json
import random
import re

from test_import import ANONYMOUS, RECORDINGS, THREAD, Import, body

BASE = 0x7f0000000000
MAP = f"mmap(NULL, 65536, {ANONYMOUS}) = {BASE:#x}"
MAP_FILE = f"mmap(NULL, 65536, PROT_READ|PROT_WRITE, MAP_SHARED, 3, 0) = {BASE:#x}"
FAULT = "exceptions:page_fault_user: address={:#x} ip=0x1 error_code=0x6"


def perf(events):
    return [f"app 7/{tid} [000] 1.{index:06}: {event}" for index, (tid, event) in enumerate(
        event if isinstance(event, tuple) else (7, event) for event in events)]


def call(name, *arguments, result=0, inside=()):
    fields = ", ".join(f"a: {argument:#x}" for argument in arguments)
    return [f"syscalls:sys_enter_{name}: {fields}", *inside,
            f"syscalls:sys_exit_{name}: {result:#x}"]


def faults(pages):
    return [event for page in range(pages)
            for event in (FAULT.format(BASE + 4096 * page), "minor-faults: 1000")]


PERF_MAP = call("mmap", 0, 65536, 3, 0x22, 0, 0, result=BASE)


def random_log(rng):
    pids, lines = [1], [f"1 1700000000.0 {MAP}"]
    for step in range(1, 150):
        at, to = (BASE + rng.randrange(64) * 4096 for _ in range(2))
        size = rng.choice([4096, 20480, 65536, 4 << 20])
        advice = rng.choice(["DONTNEED", "COLD", "REMOVE", "DONTFORK", "WIPEONFORK", "HUGEPAGE",
                             "COLLAPSE", "WILLNEED"])
        result = rng.choice(["0", "0", "-1 ENOMEM", "-1 EINVAL"])
        line = rng.choice(3 * [
            f"mmap({at:#x}, {size}, 0x3, {rng.choice(['0x32', '0x11'])}, 3, 0) = {at:#x}",
            f"munmap({at:#x}, {size}) = 0", f"madvise({at:#x}, {size}, MADV_{advice}) = {result}",
            f"pkey_mprotect({at:#x}, {size}, {rng.randrange(8)}, 1) = {result}",
            f"mremap({at:#x}, 8192, 8192, {rng.choice([3, 7])}) = {to:#x}",
            f"mlock({at:#x}, 8192) = {result}", f"msync({at:#x}, 8192, MS_SYNC) = {result}",
            f"mbind({at:#x}, {size}, MPOL_BIND, [0x1], 2, MPOL_MF_MOVE) = {result}",
            f"mmap({at:#x}, {size}, 0x3, 0x40032, -1, 0) = {BASE + (rng.randrange(3) << 21):#x}",
            f"mincore({at:#x}, {size}, []) = {result}", "migrate_pages(0, 2, [1], [2]) = 0",
            "fsync(3) = 0", "ftruncate(3, 4096) = 0", f"clone({THREAD}) = {step + 1}"] + [
            f"fork() = {step + 1}", "exit(0) = ?", "exit_group(0) = ?", 'execve("/a") = 0',
            "wait4(-1 <unfinished ...>", "<... wait4 resumed>) = 2", "exit_group(0 <unfinished ...>"
        ])
        lines.append(f"{rng.choice(pids[-6:])} {1700000000 + step / 1e4:.6f} {line}")
        if line.startswith(("clone", "fork")):
            pids.append(step + 1)
    return lines


class PostedLogs(Import):
    def case(self, name, *options):
        return self.convert((RECORDINGS / "logs" / f"{name}.log").read_bytes(), *options)

    def test_a_filtered_log_does_not_make_idle_threads_spin(self):
        self.case("pool-whole")
        self.assertNotIn("warning", self.summary)
        self.assertEqual(self.replay("milan")["ipis"], 0)
        self.case("pool-filtered")
        self.assertRegex(self.summary, "warning: .*when threads block.*desc,.*futex")
        self.assertEqual(self.replay("milan")["ipis"], 0)
        self.case("pool-filtered", "--silent=spin")
        self.assertEqual(self.replay("milan")["ipis"], 3 * 2)

    def test_threads_that_strace_attached_to_are_victims(self):
        for options, shootdowns in [((), 3), (("--silent=sleep",), 0)]:
            self.case("attached", *options)
            self.assertIn("threads: 2", self.summary)
            self.assertEqual("warning" in self.summary, not options)
            self.assertEqual(self.replay("milan")["shootdowns"], shootdowns)

    def test_exit_group_ends_a_timer_thread(self):
        self.case("ticker")
        for gigahertz in [2, 4, 20]:
            time = self.replay("milan", f"--set=machine.clock={gigahertz}GHz")["time_ns"]
            self.assertAlmostEqual(time / 1e6, 1900 / gigahertz, delta=1)

    def test_other_formats(self):
        for name, source, page_faults in [("ftrace", "ftrace", 1), ("perf-trace", "perf trace", 16),
                                          ("named-arguments", "strace", 32)]:
            trace = self.case(name)
            self.assertIn(f"from {source}:", self.summary)
            self.assertIn("munmap m[0] 0KiB 64KiB", trace)
            self.assertEqual(self.replay()["vmstat.pgfault"], page_faults)

    def test_colours(self):
        text = (RECORDINGS / "logs" / "named-arguments.log").read_text()
        self.assertEqual(self.convert([re.sub(r"\w+", "\033[1;33m\\g<0>\033[0m", text)]),
                         self.case("named-arguments"))

    def test_a_log_of_flushes_alone_gets_a_summary(self):
        done = self.mmusim("import", RECORDINGS / "logs" / "trace-cmd.log", "-o", "t.trace")
        self.assertRegex(done.stdout, r"(?s)Senders.* 1  bgwork-4102 on CPU 1\n\nVictims.*"
                         r"1  spin0-4100 on CPU 2\n +1  spin1-4101 on CPU 3.*2  remote shootdown")
        self.assertRegex(done.stderr, "from trace-cmd.*no trace")
        self.assertFalse((self.dir / "t.trace").exists())

    def test_a_refusal_names_the_format_and_what_is_missing(self):
        self.refused(["import", RECORDINGS / "logs" / "perf-enter-only.log"], "perf", "sys_exit")
        for line, *fragments in [
                ("a 7 [0] 1.5: syscalls:sys_exit_mmap: 0x1000", "of perf", "sys_enter"),
                ("a 7 [0] 1.5: raw_syscalls:sys_enter: NR 9 (0, 1)", "raw_syscalls", "sys_enter_*"),
                ("a-7 [000] d.... 1.5: irq_handler_entry: irq=1", "of ftrace", "sys_enter_mmap"),
                ("a-7 [000] 1.5: irq_handler_entry: irq=1", "of trace-cmd", "-e syscalls"),
                ("0.1 ( 0.1 ms): a/7 read(fd: 3) = 1", "of perf trace", "sys_enter_mmap")]:
            self.refused(["import", self.write("log", line + "\n")], *fragments)

    def test_flags_and_pages_are_those_of_the_recorded_machine(self):
        for options, page_faults in [((), 0), (("--arch=power",), 0), (("--arch=x86",), 65536)]:
            self.case("power-noreserve", *options)
            self.assertEqual(self.replay()["vmstat.pgfault"], page_faults)
        self.convert(perf(PERF_MAP + faults(1)), "--page-size=64KiB")
        self.assertEqual(self.replay()["vmstat.pgfault"], 16)
        self.refused(["import", "log", "--page-size=12KiB"], "power of two")

    def test_perf_trace_with_unfinished_calls_and_omitted_zeros(self):
        trace = self.convert([
            f"0.1 ( 0.1 ms): C2 Compiler 1/7 mmap(len: 8192, flags: PRIVATE|ANONYMOUS) = {BASE:#x}",
            "0.2 ( 0.1 ms): C2 Compiler 1/7 clone3(uargs: 0x7f, size: 88) = 8",
            "  ? (       ): C2 Compiler 1/8  ... [continued]: clone3()) = 0",
            f"0.3 (       ): a/8 mprotect(start: {BASE:#x}, len: 4096, prot: READ|EXEC) ...",
            "0.3 ( 0.1 ms): a/8  ... [continued]: mprotect()) = 0",
            f"0.5 ( 0.1 ms): a/8 madvise(start: {BASE:#x}, len_in: 4096, behavior: DONTNEED) = 0"])
        self.assertRegex(trace, r"(?s)private none.*threads 1.*4KiB rx try.*  dontneed m.0. 0KiB")

    def test_a_32_bit_program_is_sent_to_strace(self):
        self.convert(perf([FAULT.format(0x8048000), FAULT.format(0xffd00000)]))
        self.assertRegex(self.summary, "warning: .*32-bit.*--tool strace")


class Calls(Import):
    def shootdowns(self, *lines):
        """Of the calls, beside a thread that runs."""
        self.convert(["strace: Process 1 attached with 2 threads", "brk(NULL) = 0x1000", *lines])
        metrics = self.replay("qemu-x86-64")
        self.assertEqual(metrics["refused"], 0)
        return metrics["shootdowns"]

    def test_each_call_that_flushes(self):
        at, vector = f"{BASE:#x}", f"[{{iov_base={BASE:#x}, iov_len=4096}}, " \
                                   f"{{iov_base={BASE + 8192:#x}, iov_len=4096}}]"
        for start, line, shootdowns in [
                (MAP_FILE, f"msync({at}, 65536, MS_SYNC) = 0", 16),
                (MAP_FILE, f"msync({at}, 65536, MS_ASYNC) = 0", 0),
                (MAP_FILE, "fdatasync(3) = 0", 16),
                (MAP_FILE, "ftruncate(3</a, b>, 4096) = 0", 1),
                (MAP_FILE, "ftruncate(3, 65536) = 0", 0),
                (MAP_FILE, "close(3) = 0\nftruncate(3, 0) = 0", 0),
                (MAP_FILE, 'truncate("/a, b", 0) = 0', 1),
                (MAP_FILE, "fallocate(3, FALLOC_FL_KEEP_SIZE|FALLOC_FL_PUNCH_HOLE, 0, 4096) = 0",
                 1),
                (MAP_FILE, "fallocate(3, 0, 0, 4096) = 0", 0),
                (MAP, f"mprotect({at}, 65536, PROT_READ|PROT_WRITE) = 0", 0),
                (MAP, f"mprotect({at}, 65536, PROT_READ|PROT_WRITE|PROT_EXEC) = 0", 1),
                (MAP, f"pkey_mprotect({at}, 65536, PROT_READ|PROT_WRITE, 1) = 0", 1),
                (MAP, f"pkey_mprotect({at}, 65536, PROT_READ|PROT_WRITE, -1) = 0", 0),
                (MAP, f"process_madvise(4, {vector}, 2, MADV_DONTNEED, 0) = 8192", 2),
                (MAP, f"process_madvise(4, {vector}, 2, MADV_DONTNEED, 0) = 4096", 1),
                (MAP, f"madvise({at}, 65536, MADV_COLD) = 0", 1),
                (MAP, f"mlock({at}, 65536) = 0\nmadvise({at}, 4096, MADV_DONTNEED_LOCKED) = 0", 1),
                (MAP, f"mremap({at}, 65536, 65536, MREMAP_MAYMOVE|MREMAP_DONTUNMAP) = 0x10000", 1),
                (MAP, f"mremap({at}, 4096, 4096, MREMAP_MAYMOVE|MREMAP_FIXED, 0x10000) = 0x10000",
                 1),
                ("shmget(IPC_PRIVATE, 8192, 0600) = 5",
                 f"shmat(5, NULL, 0) = {at}\nshmdt({at}) = 0", 2),
                ("", f"munmap({at}, 4096) = 0", 1),
                ("", f"msync({at}, 8192, MS_SYNC) = 0", 2)]:
            with self.subTest(line):
                self.assertEqual(self.shootdowns(start, line), shootdowns)

    def test_a_call_that_fails_after_part_of_its_work(self):
        hole = f"munmap({BASE + 16384:#x}, 4096) = 0"
        lock = f"mlock({BASE + 8192:#x}, 4096) = 0"
        for before, line, expected in [
                (hole, "madvise(%#x, 65536, MADV_DONTNEED) = -1 ENOMEM (Cannot allocate memory)",
                 ["dontneed m[0] 0KiB 16KiB", "dontneed m[0] 20KiB 44KiB"]),
                (hole, "mprotect(%#x, 65536, PROT_READ) = -1 ENOMEM", ["mprotect m[0] 0KiB 16KiB"]),
                (lock, "madvise(%#x, 65536, MADV_DONTNEED) = -1 EINVAL",
                 ["dontneed m[0] 0KiB 8KiB"]),
                ("", "mprotect(%#x, 65536, PROT_READ) = -1 ENOMEM", [])]:
            trace = self.convert([MAP, before, line % BASE])
            self.assertEqual(re.findall(r"(?:dontneed|mprotect) \S+ \S+ \S+", trace), expected)

    def test_mlock_faults_pages_in(self):
        for lines, page_faults in [([MAP, f"mlock({BASE + 1:#x}, 4096) = 0"], 2),
                                   ([MAP, f"mlock2({BASE:#x}, 4096, MLOCK_ONFAULT) = 0"], 0),
                                   ([MAP, "mlockall(MCL_CURRENT) = 0"], 16),
                                   (["mlockall(MCL_FUTURE) = 0", MAP], 16),
                                   (["mlockall(MCL_FUTURE) = 0", "munlockall() = 0", MAP], 0)]:
            self.convert(lines, "--touch=none")
            self.assertEqual(self.replay()["vmstat.pgfault"], page_faults)

    def test_memory_that_a_child_lacks_is_not_copied_on_write(self):
        for advice, page_faults in [("DONTDUMP", 32), ("DONTFORK", 16), ("WIPEONFORK", 16)]:
            self.convert([MAP, f"madvise({BASE:#x}, 65536, MADV_{advice}) = 0", "fork() = 2",
                          f"munmap({BASE:#x}, 65536) = 0"])
            self.assertEqual(self.replay()["vmstat.pgfault"], page_faults)

    def test_huge_pages(self):
        start = f"mmap(NULL, {4 << 20}, {ANONYMOUS}) = {BASE:#x}"
        advice = f"madvise({BASE:#x}, {4 << 20}, MADV_HUGEPAGE) = 0"
        purge = f"madvise({BASE:#x}, 4096, MADV_DONTNEED) = 0"
        for lines, thp, huge_pages in [([start, advice, purge], "madvise", 2),
                                       ([start, advice, purge], "never", 0),
                                       ([start, purge], "madvise", 0),
                                       ([start, purge], "always", 2)]:
            self.convert(lines, f"--thp={thp}")
            metrics = self.replay()
            self.assertEqual((metrics["vmstat.thp_fault_alloc"], metrics["vmstat.thp_split_pmd"]),
                             (huge_pages, huge_pages // 2))

    def test_with_perf_what_is_unknown_is_assumed_and_said(self):
        trace = self.convert(perf(PERF_MAP + faults(4) +
                                  call("process_madvise", 3, 0x1000, 2, 4, result=16384)))
        self.assertRegex(trace, r"batch\n  dontneed m.0. 8KiB 8KiB try\n  dontneed m.0. 0KiB 8KiB")
        self.assertIn("assumed ranges of process_madvise", self.summary)
        trace = self.convert(perf(faults(1) + call("madvise", BASE + 8192, 4096, 4)))
        self.assertIn("touch m[0] 8KiB 4KiB write try\ndontneed", trace)
        self.assertIn("resident before the log", self.summary)

    def test_a_truncation_through_a_duplicate_is_replayed(self):
        mapping = f"mmap(NULL, 65536, PROT_READ, MAP_SHARED, 3, 0) = {BASE:#x}"
        cut = "ftruncate(4, 0) = 0"
        for copy in ["dup(3) = 4", "dup2(3, 4) = 4", "dup3(3, 4, O_CLOEXEC) = 4",
                     "fcntl(3, F_DUPFD, 0) = 4", "fcntl(3, F_DUPFD_CLOEXEC, 0) = 4"]:
            for lines in [mapping, copy, "close(3) = 0", cut], [copy, mapping, cut]:
                self.assertIn("truncate m", self.convert(lines), lines)
        self.assertIn("truncate m", self.convert(perf(
            call("fcntl", 3, 1030, 0, result=4) + call("mmap", 0, 65536, 1, 1, 3, 0, result=BASE) +
            faults(1) + call("ftruncate", 4, 0))))
        for other in [["fcntl(3, F_GETFL) = 4"], ["dup(3) = 4", "dup2(5, 4) = 4"],
                      ["dup(3) = 4", "close(4) = 0"],
                      ["dup(3) = 4", "close_range(4, 4294967295, 0) = 0"],
                      ["dup2(3, 4) = -1 EBUSY (Busy)"]]:
            self.assertNotIn("truncate m", self.convert([mapping, *other, cut]), other)

    def test_without_closes_a_shared_mapping_does_not_claim_its_number_for_good(self):
        trace = self.convert([
            f"mmap(NULL, {4096 << index}, PROT_READ, MAP_{kind}, 3, 0) = {BASE + (index << 20):#x}"
            for index, kind in enumerate(["SHARED", "PRIVATE", "PRIVATE", "SHARED"])])
        self.assertIn("f[16]", trace)
        self.assertIn("f[32]", trace)

    def test_a_truncation_through_a_second_open_is_named(self):
        self.convert([f"mmap(NULL, 65536, PROT_READ, MAP_SHARED, 3, 0) = {BASE:#x}",
                      'open("/f", O_RDWR) = 4', "ftruncate(4, 0) = 0"])
        self.assertIn("truncations through a descriptor that was never mapped", self.summary)


class Threads(Import):
    def test_execve_from_another_thread_keeps_one_process(self):
        for news in [["1 +++ superseded by execve in pid 2 +++"], []]:
            trace = self.convert([f"1 {MAP}", f"1 clone({THREAD}) = 2",
                                  '2 execve("/b", [], 0x1 <unfinished ...>', *news,
                                  "1 <... execve resumed>) = 0", f"1 {MAP}"])
            self.assertIn("processes: 1, threads: 2", self.summary)
            self.assertIn("  exec\n  mmap", body(trace))
            self.assertEqual(self.replay()["vmstat.pgfault"], 32)
        for before in [faults(1), []]:
            self.convert(perf([*PERF_MAP, *faults(1), "task:task_newtask: pid=8 clone_flags=10100",
                               (8, FAULT.format(BASE)), "sched:sched_process_exit: pid=7", *before,
                               "sched:sched_process_exec: filename=/b pid=7 old_pid=8",
                               *faults(2)]))
            self.assertIn("processes: 1, threads: 2", self.summary)
            self.assertEqual(self.replay()["vmstat.pgfault"], 3)

    def test_a_pinned_child_does_not_wait_behind_its_starter(self):
        purge = [*faults(1), *call("madvise", BASE, 4096, 4)]
        lines = perf([*PERF_MAP, "task:task_newtask: pid=8 clone_flags=10100",
                      (8, FAULT.format(BASE + 8192)), *purge * 300, (8, FAULT.format(BASE + 4096))])
        self.convert([line.replace("7/8 [000]", "7/8 [001]") for line in lines], "--clock=1GHz")
        # The child works for the log's 1.2 ms, which is about half of the simulated calls.
        self.assertGreater(self.replay("milan", "--set=workload.pinned=true")["shootdowns"], 100)

    def test_exit_group_waits_for_the_work_of_the_others(self):
        ticks = [f"2 {1700000001 + index}.0 nanosleep(1) = 0 <0.5>" for index in range(300)]
        for end in [[], ["2 1700000400.0 exit(0) = ?"]]:
            self.convert([f"1 1700000000.0 clone({THREAD}) = 2",
                          f"1 1700000000.0 clone({THREAD}) = 3",
                          "2 1700000000.0 nanosleep(1) = 0 <0.5>", f"2 1700000000.5 {MAP}", *ticks,
                          *end, "1 1700000400.0 exit_group(0) = ?"], "--clock=1MHz")
            metrics = self.replay("milan")
            self.assertEqual(metrics["vmstat.pgfault"], 16)
            self.assertAlmostEqual(metrics["time_ns"] / 1e9, 0.5, delta=0.01)

    def test_random_calls_and_ends_replay_without_a_deadlock(self):
        for seed in range(12):
            with self.subTest(seed):
                self.convert(random_log(random.Random(seed)), "--touch-limit=64KiB")
                self.replay("qemu-ppc64-radix-64k" if seed % 2 else "qemu-x86-64")

    def test_names_are_kept_only_on_request_and_stay_text(self):
        lines = ["strace: Process 41 attached with 2 threads",
                 r'41 prctl(PR_SET_NAME, "GC \"#0\\`a`\33\377") = 0', f"41 {MAP}",
                 f"41 munmap({BASE:#x}, 65536) = 0"]
        self.assertNotRegex(self.convert(lines), "GC|41")
        self.convert(lines, "--names")
        arguments = ["run", "--workload=t.trace", "--machine=milan"]
        (source,) = self.runs(*arguments[1:])[0]["sources"]
        self.assertEqual((source["thread_name"], source["tid"]), ('GC "#0\\`a`?\ufffd', 41))
        self.assertIn('GC "#0\\`a`?\ufffd (41)', self.mmusim(*arguments).stdout)

    def test_a_line_without_a_pid_in_an_attached_process_has_no_id(self):
        trace = self.convert(["mmusim: process pid=20", "27 fork() = 28", "fork() = 33"], "--names")
        self.assertIn('name "" 0', trace)
        self.replay()


class SelfCheck(Import):
    def test_it_reports_calls_that_were_removed_from_a_good_log(self):
        flush = ["tlb:tlb_flush: pages:16 reason:local MM shootdown (3)"]
        rounds = (faults(16) + call("madvise", BASE, 65536, 4, inside=flush)) * 50
        good = perf(call("brk", 0, result=0x10000) + PERF_MAP + rounds)
        self.convert(good)
        self.assertRegex(self.summary, r"page faults +800 +800\n +flushes +50 +50\n")
        self.assertNotIn("warning", self.summary)
        bad = [line for line in good if "madvise" not in line]
        self.convert(bad)
        self.assertRegex(self.summary, r"page faults +800 +16\n +flushes +50 +0\n")
        self.assertRegex(self.summary, "warning: .*below .* in page faults.* 784 faults were on")
        self.assertRegex(self.summary, "warning: .*in flushes: it has 0 against 50 ")
        self.convert(bad, "--no-check")
        self.assertNotIn("self-check", self.summary)

    def test_a_page_that_left_after_the_snapshot_faults(self):
        where = f"start={BASE:#x} end={BASE + 65536:#x}"
        notes = ["recorder perf", "process pid=7", f"mapping {where} value=3 flags=0x20",
                 f"resident {where} value=2", "thread tid=7 us=1000000 cpu=0 runs=1 name=a"]
        self.convert([*(f"mmusim: {note}" for note in notes), *perf(faults(3)),
                      "mmusim: detach us=1000100"])
        metrics = self.replay()
        self.assertEqual((metrics["vmstat.pgfault"], metrics["memory.peak_bytes"]), (3, 65536))

    def test_peak_memory(self):
        for peak, is_off in [(1 << 20, False), (64 << 20, True)]:
            self.convert([*perf(PERF_MAP + faults(16)), f"mmusim: peak value={peak}"])
            self.assertEqual("below the kernel in peak memory" in self.summary, is_off)


class Operations(Import):
    """The lines that recordings need, in the simulator and on the host."""

    def simulate(self, text, machine="qemu-x86-64", *options):
        self.write("t.trace", text.replace("; ", "\n") + "\n")
        return self.replay(machine, *options)

    def test_execute_rights_and_keys_flush_as_the_architecture_does(self):
        for machine, before, after, flushes in [
                ("qemu-x86-64", "rw", "rwx", 1), ("qemu-x86-64", "rw", "rw key 0", 0),
                ("qemu-x86-64", "rw", "rw key 1", 1), ("qemu-ppc64-radix", "rw", "rwx", 0),
                ("qemu-ppc64-radix", "rwx", "rw", 1), ("qemu-arm64", "rw", "rwx", 1)]:
            metrics = self.simulate(f"mmap a 4 private {before}; touch a 0 4 write; measure_begin; "
                                    f"mprotect a 0 4 {after}; measure_end", machine)
            self.assertEqual(metrics["shootdowns"] + metrics["local_flushes"], flushes, after)

    def test_locked_pages_are_not_reclaimed(self):
        for line, page_faults in [("mlock a 0 64", 0), ("touch a 0 64 write", 64)]:
            metrics = self.simulate(f"memory_limit 256; mmap a 64 private; {line}; "
                                    "mmap b 2048 private; touch b 0 2048 write; memory_limit 0; "
                                    "measure_begin; touch a 0 64 write; measure_end")
            self.assertEqual(metrics["vmstat.pgfault"], page_faults)

    def test_the_host_refuses_what_the_model_refuses(self):
        metrics = self.simulate(
            'name "a # b" 7; mmap a 8 private rwx; mmap b 8 private none; mlock a 0 2; '
            "dontneed a 0 2 try; munlock a 0 2; madvise a 0 8 cold; move a 0 4 b 4 dontunmap; "
            "touch b 3 2 write try; touch a 0 1 write; move a 4 2 b 0; touch a 4 1 read try; "
            "move a 0 4 b 6 try; madvise a 0 4 dontfork; processes 1; touch a 0 1 read try; end; "
            "lock m; unlock m; join")
        done = self.mmusim("measure", "t.trace", "--repeats=1", "--format=json")
        native = json.loads(done.stdout)
        self.assertEqual((metrics["refused"], native["runs"][0]["metrics"]["refused"]), (5, 5))

    def test_what_is_assumed_takes_no_fault_and_no_flush(self):
        metrics = self.simulate(
            "mmap f 16 shared r file f; touch f 0 1 read; mmap a 4 private; measure_begin; "
            "assume f 2 3 absent; assume a 0 2 present; touch a 0 4 read; touch f 0 3 read; "
            "measure_end")
        self.assertEqual((metrics["vmstat.pgfault"], metrics["local_flushes"]), (2 + 1, 0))

    def test_a_post_on_exit_comes_after_the_teardown(self):
        for word, copies in [("on_exit", False), ("quietly", True)]:
            metrics = self.simulate(
                f"mmap a 4096 private; touch a 0 4096 write; processes 1 on 1; post p {word}; end; "
                "wait p; measure_begin; touch a 4090 6 write; measure_end", "milan")
            self.assertEqual(metrics["shootdowns"] + metrics["local_flushes"] >= 6, copies)
        self.write("t.trace", "post p on_exit\npost q on_exit\n")
        self.refused(["run", "t.trace"], "t.trace:2", "only one")

    def test_a_mutex_lets_one_thread_in(self):
        metrics = self.simulate("threads 4 on thread; lock m; compute 1ms; unlock m; end; join")
        self.assertAlmostEqual(metrics["time_ns"] / 1e6, 4, delta=0.2)
        self.write("t.trace", "unlock m\n")
        for command in ["run", "measure"]:
            self.refused([command, "--workload=t.trace"], "t.trace:1", "does not hold m")
        self.write("t.trace", "lock m\nlock m\n")
        self.assertIn("mutex m, held by thread 1",
                      self.mmusim("run", "--workload=t.trace", status=1).stdout)

    def test_what_a_victim_feels(self):
        self.simulate("threads 1 on 1; repeat 100 as i; compute i < 95 ? 10us : 50us; op; end; "
                      "end; mmap a 1 private; sleep 200us; "
                      "repeat 7; touch a 0 1 write; dontneed a 0 1; end; join", "kunpeng920")
        sender, victim, idle = self.runs("t.trace", "--machine=kunpeng920")[0]["cpus"][:3]
        self.assertEqual([cpu.get("stall.broadcast.count", 0) for cpu in (sender, victim, idle)],
                         [0, 7, 0])
        self.assertAlmostEqual(victim["stall.op.p50_ns"], 10000, delta=300)
        self.assertAlmostEqual(victim["stall.op.p99_ns"], 50000, delta=1500)

    def test_the_report_says_when_sleeps_bound_the_time(self):
        for work, milliseconds in [("1ms", 10), ("20ms", 0)]:
            metrics = self.simulate(
                f"threads 1 on 1; sleep 10ms; post p; end; compute {work}; wait p")
            self.assertEqual(round(metrics["time.sleep_bound_ns"] / 1e6), milliseconds)
            self.assertEqual("so compare CPU time" in self.mmusim("run", "t.trace").stdout,
                             milliseconds > 0)

    def test_symbols_are_those_of_the_architecture(self):
        self.simulate("mmap a 64 private; touch a 0 64 write")
        for machine, fault, clear in [("milan", "asm_exc_page_fault", "clear_page_erms"),
                                      ("kunpeng920", "do_mem_abort", "clear_page")]:
            done = self.mmusim("run", "t.trace", "--symbols", "--machine", machine)
            self.assertRegex(done.stdout, rf"(?s)Children.*% +\S+ us  {fault}\n.*us  {clear}\n")

    def test_a_longer_decay_costs_memory(self):
        short, long = (self.metrics("--workload=allocator", f"--set=workload.decay={decay}")
                       for decay in ["0us", "15ms"])
        self.assertGreater(long["memory.mean_bytes"], 2 * short["memory.mean_bytes"])
        self.assertGreater(long["ops"], short["ops"])
