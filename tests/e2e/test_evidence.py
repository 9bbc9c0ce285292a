"""A replay does what its log shows and nothing else, and a warning claims no more than that."""

import random
import re

from test_import import ANONYMOUS, RECORDINGS, Import, body
from test_replay import BASE, FAULT, MAP, MAP_FILE, PERF_MAP, call, faults, perf

FLUSH = "tlb:tlb_flush: pages:1 reason:local MM shootdown (3)"
SEND = "tlb:tlb_flush: pages:1 reason:remote IPI send (4)"
STARTED = call("brk", 0, result=0x10000)
PINNED = "--set=workload.pinned=true"


def fault(page, code):
    return FAULT.format(BASE + 4096 * page).replace("=0x6", f"={code:#x}")


def map_file(pages, protection=3, flags=0x2):
    return call("mmap", 0, 4096 * pages, protection, flags, 3, 0, result=BASE)


def on_cpu_1(lines, tid=8):
    return [line.replace(f"/{tid} [000]", f"/{tid} [001]") for line in lines]


def as_process(lines):
    """Makes thread 8 a process of its own."""
    return [line.replace("7/8", "8/8") for line in lines]


def flushes(metrics):
    return metrics["shootdowns"] + metrics["local_flushes"]


class Cases(Import):
    def case(self, name, *options):
        self.trace = self.convert((RECORDINGS / "logs" / f"{name}.log").read_bytes(), *options)
        return self.replay("milan")

    def test_sampled_faults(self):
        self.assertEqual(self.case("sampled-faults")["vmstat.pgfault"], 1000)
        self.assertNotIn("warning", self.summary)

    def test_no_follow(self):
        self.assertEqual(self.case("no-follow")["ipis"], 0)
        self.assertRegex(self.summary, "warning: .*left out.*with -f")
        self.assertEqual(self.case("no-follow", "--silent=spin")["ipis"], 44)

    def test_child_cpu(self):
        self.case("child-cpu")
        self.assertEqual(self.replay("sg2042", PINNED)["ipis"], 0)

    def test_hugetlb(self):
        self.assertEqual(self.case("hugetlb")["vmstat.pgfault"], 64)
        self.assertEqual(self.replay("qemu-arm64-64k")["vmstat.pgfault"], 1)

    def test_present_fault(self):
        self.assertEqual(flushes(self.case("present-fault")), 30)
        self.assertNotIn("warning", self.summary)

    def test_noreserve(self):
        self.assertEqual(self.case("noreserve")["vmstat.pgfault"], 0)
        self.assertRegex(self.summary, "MAP_NORESERVE .* untouched.*--touch reserved.*: 10")
        self.assertEqual(self.case("noreserve", "--touch=reserved")["vmstat.pgfault"], 10 * 512)

    def test_futex_plugin(self):
        self.assertEqual(self.case("futex-plugin")["vmstat.pgfault"], 4)
        waiter = re.search(r"(?s)threads 1.*\nend", self.trace)[0]
        self.assertEqual(re.findall("wait|sleep", waiter), ["wait"] * 4)

    def test_each_fsync_writes_only_what_is_new(self):
        for count in [30, 300]:
            trace = self.convert([line for index in range(count) for line in [
                f"mmap(NULL, 8192, PROT_READ|PROT_WRITE, MAP_SHARED, 3, {8192 * index:#x}) = "
                f"{BASE - 16384 * index:#x}", "fsync(3) = 0"]])
            self.assertEqual(len(body(trace).splitlines()), 3 * count)
            self.assertEqual(flushes(self.replay("milan")), 2 * count)

    def test_each_truncation_cuts_only_what_is_left(self):
        maps = [f"mmap(NULL, 4096, PROT_READ, MAP_SHARED, 3, {4096 * index:#x}) = "
                f"{BASE - 8192 * index:#x}" for index in range(100)]
        cuts = [f"ftruncate(3, {4096 * size}) = 0" for size in reversed(range(100))]
        trace = self.convert(maps + cuts)
        self.assertEqual(trace.count("truncate"), 100)


class Faults(Import):
    def counts(self, events, machine="milan"):
        self.convert(perf(STARTED + events))
        metrics = self.replay(machine)
        return metrics["vmstat.pgfault"], flushes(metrics)

    def test_the_code_of_each_architecture(self):
        # The real kernel has mapped a far page with the first, and has left its neighbour out.
        for read, present, absent in [(0x4, 0x7, 0x6), (0x92000007, 0x9200004f, 0x92000047)]:
            start = [*map_file(64), fault(0, read)]
            self.assertEqual(self.counts([*start, fault(32, present)]), (2, 1))
            self.assertEqual(self.counts([*start, fault(1, absent)]), (2, 0))
        # RISC-V tells only loads from stores.
        self.assertEqual(self.counts([*PERF_MAP, fault(0, 13), fault(0, 15)]), (2, 1))

    def test_a_fault_on_a_page_that_a_replay_maps_in_advance(self):
        reads = [fault(page, 0x4) for page in range(64)]
        self.assertEqual(self.counts(map_file(64, 1, 1) + reads), (64, 0))
        self.assertEqual(self.replay("qemu-arm64-64k")["vmstat.pgfault"], 4)

    def test_a_child_faults_on_the_program_again(self):
        text = [fault(0, 0x14), fault(16, 0x14)]
        self.convert(as_process(perf([
            *STARTED, *text, "task:task_newtask: pid=8 clone_flags=11",
            *((8, event) for event in text)])))
        self.assertEqual(self.replay()["vmstat.pgfault"], 4)

    def test_a_fault_that_ends_in_a_signal_is_none(self):
        events = PERF_MAP + faults(1) + call("mprotect", BASE, 65536, 1)
        self.assertEqual(self.counts([*events, *[fault(0, 0x7), fault(-BASE // 4096, 0x4)] * 300]),
                         (1, 1))
        self.assertIn("ended in a signal or an error: 600", self.summary)
        self.assertNotIn("warning", self.summary)

    def test_in_a_log_of_record_a_fault_with_no_end_has_failed(self):
        strays = [fault(100 + page, 0x6) for page in range(50)]
        self.convert(["mmusim: recorder perf", *perf(STARTED + PERF_MAP + strays + faults(2))])
        self.assertEqual(self.replay()["vmstat.pgfault"], 2)

    def test_samples_in_any_order(self):
        pages = random.Random(1).sample(range(2000), 20)
        self.assertEqual(self.counts(
            call("mmap", 0, 4096 * 2000, 3, 0x22, 0, 0, result=BASE)
            + [f"100 page-faults: {BASE + 4096 * page:x} 401000" for page in pages]), (2000, 0))

    def test_the_first_to_write_after_a_fork_copies(self):
        writes = [fault(page, 0x7) for page in range(16)]
        lines = perf([*STARTED, *PERF_MAP, *faults(16),
                      "task:task_newtask: pid=9 clone_flags=10100", (9, "PERF_RECORD_SWITCH IN"),
                      "task:task_newtask: pid=8 clone_flags=11",
                      *writes, *((8, write) for write in writes)])
        self.convert(as_process(on_cpu_1(lines, 9)))
        # The thread on the other CPU takes one shootdown for the fork, and one for each copy.
        self.assertEqual(self.replay("milan", PINNED)["shootdowns"], 1 + 16)

    def test_a_child_of_vfork_faults_in_its_parents_memory(self):
        events = [*STARTED, *PERF_MAP, "task:task_newtask: pid=8 clone_flags=4111",
                  (8, fault(0, 0x6)), (8, "sched:sched_process_exit: pid=8"),
                  *call("madvise", BASE, 4096, 4)]
        self.convert(as_process(perf(events)))
        self.assertIn("touch m[0] 0KiB 4KiB write", self.read("t.trace").partition("\nend\n")[2])
        self.assertNotIn("does not show", self.summary)

    def test_a_page_that_an_attached_child_shared_is_copied_only_while_it_does(self):
        where = f"start={BASE:#x} end={BASE + 65536:#x}"
        notes = [line for pid in [7, 8] for line in [
            f"process pid={pid}", f"mapping {where} value=3 flags=0x20",
            f"resident {where} value=1", f"forked {where}"]]
        notes += [f"thread pid={pid} tid={pid} us=1000000 cpu=0 name=a" for pid in [7, 8]]
        writes = [fault(page, 0x7) for page in range(16)]
        events = [*writes[:3], (8, writes[2]), (8, writes[3]), writes[3],
                  (8, "sched:sched_process_exit: pid=8"), *writes[4:]]
        self.convert([*(f"mmusim: {note}" for note in notes),
                      *as_process(perf(events))])
        self.assertRegex(self.summary, "page faults +18 +18\n +flushes +not recorded +4\n")

    def test_a_sample_stands_for_faults_in_mappings_that_have_none(self):
        events = []
        for index in range(100):
            sample = [f"160 page-faults: {BASE + 4096:x} 401000"] if index % 10 == 0 else []
            events += PERF_MAP + sample + call("munmap", BASE, 65536)
        self.assertEqual(self.counts(events), (1600, 100))

    def test_writes_copy_only_while_the_child_lives(self):
        writes = [fault(page, 0x7) for page in range(16)]
        before = perf([*STARTED, *PERF_MAP, *faults(16), "task:task_newtask: pid=8 clone_flags=11",
                       (8, "PERF_RECORD_SWITCH IN"), *writes[:6], (8, "PERF_RECORD_SWITCH OUT")])
        after = perf([(8, "PERF_RECORD_SWITCH IN"), (8, "sched:sched_process_exit: pid=8"),
                      *call("wait4", result=8), *writes[6:]])
        lines = before + [line.replace(" 1.0", " 1.5") for line in after]
        # At this clock the parent's work takes no time, but the child's sleep is as long as ever.
        self.convert([line.replace("7/8 [000]", "8/8 [001]") for line in lines], "--clock=1MHz")
        # The fork flushes, and so does each copy.
        self.assertRegex(self.summary, "page faults +32 +32\n +flushes +not recorded +7\n")

    def test_random_events_replay_with_no_deadlock(self):
        for seed in range(6):
            rng, tids, events = random.Random(seed), [7], []
            for step in range(8, 400):
                at, tid = BASE + 4096 * rng.randrange(64), rng.choice(tids[-5:])
                chosen = rng.choice(6 * [[fault(rng.randrange(64), rng.choice([4, 6, 7]))]] + [
                    [f"{rng.randint(2, 90)} page-faults: {at:x} 401000"] * (seed % 2),
                    map_file(rng.randint(1, 64), 3, rng.choice([1, 2, 0x12])), call("fsync", 3),
                    call("munmap", at, 8192), call("wait4", result=9),
                    call("ftruncate", 3, 8192),
                    [f"task:task_newtask: pid={step} clone_flags={rng.choice(['11', '10100'])}"],
                    [rng.choice(["sched:sched_process_exit: pid=1", "PERF_RECORD_COMM exec: a:1/1",
                                 "PERF_RECORD_SWITCH IN", "PERF_RECORD_SWITCH OUT", SEND])]])
                events += [(tid, event) for event in chosen]
                tids += [step] * ("newtask" in "".join(chosen))
            self.convert([line.replace("7/", "") for line in perf(events)])
            self.assertNotIn("could not replay", self.summary, seed)
            self.replay("qemu-ppc64-radix-64k")


class Threads(Import):
    def purges(self, *inside):
        return (faults(1) + call("madvise", BASE, 4096, 4, inside=inside)) * 50

    def test_a_thread_that_only_runs_is_a_victim(self):
        hit = (8, "tlb:tlb_flush: pages:1 reason:remote shootdown (1)")
        for before, inside in [([(8, "PERF_RECORD_SWITCH IN")], []), ([], [SEND, hit]),
                               ([(8, "PERF_RECORD_SWITCH_CPU_WIDE IN prev pid/tid: 0/0")], [])]:
            self.convert(on_cpu_1(perf(PERF_MAP + before + self.purges(*inside))))
            self.assertIn("threads: 2", self.summary)
            self.assertAlmostEqual(self.replay("milan", PINNED)["ipis"], 50, delta=1)

    def test_a_membarrier_finds_a_thread_that_has_just_woken(self):
        lines = on_cpu_1(perf([*PERF_MAP, "task:task_newtask: pid=8 clone_flags=10100",
                               (8, "PERF_RECORD_SWITCH IN"), (8, "PERF_RECORD_SWITCH OUT")]))
        later = on_cpu_1(perf([(8, "PERF_RECORD_SWITCH IN"), *call("membarrier", 8) * 3]))
        self.convert(lines + [line.replace(" 1.0", " 1.1") for line in later], "--clock=1MHz")
        self.assertEqual(self.replay("milan")["ipi.membarrier"], 3)

    def test_a_thread_of_another_program_is_none(self):
        others = [(8, "PERF_RECORD_SWITCH_CPU_WIDE IN"), *[(8, FLUSH)] * 100]
        self.convert(as_process(on_cpu_1(perf(PERF_MAP + others + self.purges(FLUSH)))))
        self.assertIn("threads: 1", self.summary)
        self.assertRegex(self.summary, "flushes +50 +50")

    def test_a_pid_namespace_numbers_children_otherwise(self):
        born = "task:task_newtask: pid=90008 clone_flags=11"
        copies = [(8, fault(page, 0x7)) for page in range(16)]
        start, end = call("clone", 0x11, result=8)
        for events in [["PERF_RECORD_FORK(8:8):(7:7)", born, *copies], [start, born, end, *copies],
                       [start, born, *copies, end]]:
            self.convert(as_process(perf(PERF_MAP + faults(16) + events)))
            self.assertIn("processes: 2, threads: 2", self.summary)
            self.assertNotIn("unknown origin", self.summary)
        self.convert([f"7 {MAP}", "7 fork() = 2 /* 8 in strace's PID NS */", f"8 {MAP}"])
        self.assertIn("processes: 2, threads: 2", self.summary)

    def test_the_first_child_to_speak_is_that_of_the_first_call(self):
        start = call("clone", 0x11)[0]
        for other in range(20, 28):
            trace = self.convert(perf([
                *PERF_MAP, f"task:task_newtask: pid={other} clone_flags=10100",
                start, "task:task_newtask: pid=90008 clone_flags=11",
                (other, start), (other, "task:task_newtask: pid=90009 clone_flags=11"),
                (8, fault(0, 0x7))]))
            self.assertRegex(trace, r'(?m)^processes 1.*\n(  .*\n)*  touch m')


class Calls(Import):
    def lines(self, *calls, start=MAP):
        trace = self.convert([start, *(line.replace("@", f"{BASE:#x}") for line in calls)],
                             "--touch=none")
        self.assertEqual(self.replay("milan")["refused"], 0)
        return [line.removesuffix(" try") for line in body(trace).splitlines()[1:]]

    def test_each_becomes_its_line(self):
        writes, reads = "madvise m[0] 0KiB 4KiB dofork", "mincore m[0] 0KiB 4KiB"
        pages = f"[@, {BASE + 4096:#x}, {BASE + 16384:#x}]"
        for line, *expected in [
                ("membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0) = 0", "membarrier"),
                ("membarrier(0x8, 0) = 0", "membarrier"),
                ("membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0) = 0",),
                ("mbind(@, 8192, MPOL_BIND, [0x2], 64, 0) = 0", writes),
                ("mbind(@, 8192, MPOL_BIND, [0x2], 64, MPOL_MF_STRICT|MPOL_MF_MOVE) = 0", writes,
                 "migrate m[0] 0KiB 8KiB"),
                ("mbind(@, 8192, MPOL_DEFAULT, NULL, 0, 0) = 0", writes),
                (f"move_pages(0, 3, {pages}, [1, 1, 1], [1, 1, 1], MPOL_MF_MOVE) = 0",
                 "migrate m[0] 0KiB 8KiB", "migrate m[0] 16KiB 4KiB"),
                (f"move_pages(0, 3, {pages}, NULL, [0, 0, 0], 0) = 0", reads),
                ("migrate_pages(0, 64, [0x1], [0x2]) = 0", "migrate m[0] 0KiB 64KiB"),
                ("mincore(@, 8192, [1, 1]) = 0", "mincore m[0] 0KiB 8KiB"),
                ("madvise(@, 8192, MADV_WILLNEED) = 0", reads),
                ("madvise(@, 8192, MADV_DONTDUMP) = 0", writes),
                ("madvise(@, 8192, MADV_RANDOM) = 0", "madvise m[0] 0KiB 8KiB random"),
                ('openat(AT_FDCWD, "/proc/self/smaps", O_RDONLY) = 3', "read_maps"),
                ('openat(AT_FDCWD, "/etc/maps", O_RDONLY) = 3',)]:
            self.assertEqual(self.lines(line), expected, line)
            self.assertNotIn("warning", self.summary)

    def test_a_collapse(self):
        self.convert([f"mmap(NULL, {4 << 20}, {ANONYMOUS}) = {BASE:#x}",
                      f"madvise({BASE:#x}, {4 << 20}, MADV_COLLAPSE) = 0"])
        self.assertEqual(self.replay("milan")["vmstat.thp_collapse_alloc"], 2)

    def test_a_process_that_refuses_huge_pages(self):
        self.convert(["prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) = 0",
                      f"mmap(NULL, {4 << 20}, {ANONYMOUS}) = {BASE:#x}"], "--thp=always")
        self.assertEqual(self.replay("milan")["vmstat.pgfault"], 1024)

    def test_what_can_flush_and_has_no_line_is_named(self):
        for line, name in [
                ("userfaultfd(O_CLOEXEC) = 4", "userfaultfd"),
                ("ioctl(4, UFFDIO_WRITEPROTECT, {range={start=@}}) = 0", "UFFDIO_WRITEPROTECT"),
                ("ioctl(4, 0xc028aa05, 0x1000) = 0", "UFFDIO_MOVE"),
                ("madvise(@, 4096, MADV_MERGEABLE) = 0", "MADV_MERGEABLE"),
                ("madvise(@, 65536, MADV_COLLAPSE) = 0", "MADV_COLLAPSE"),
                ('open("/proc/9/clear_refs", O_WRONLY) = 4', "/proc/PID/clear_refs"),
                ("1 migrate_pages(9, 64, [0x1], [0x2]) = 0", "migration of another process"),
                ("1 pidfd_open(9, 0) = 4\n1 process_madvise(4, [], 1, MADV_COLD, 0) = 4096",
                 "process_madvise on another process")]:
            self.assertEqual(self.lines(line, start=f"1 {MAP_FILE}"), [])
            self.assertIn(f"are not replayed: {name} (1)\n", self.summary)
        self.lines("ioctl(1, TCGETS, {}) = 0", "userfaultfd(0) = -1 EPERM (Not permitted)")
        self.assertNotIn("warning", self.summary)

    def test_strace_knows_a_file_by_its_path(self):
        for path, expected in [("/a", ["truncate m[0] 0KiB 64KiB"]), ("/b", [])]:
            self.assertEqual(self.lines(f'open("{path}", O_WRONLY|O_TRUNC) = 4',
                                        start=f'openat(AT_FDCWD, "/a", O_RDWR) = 3\n{MAP_FILE}'),
                             expected)
        for opening, word in [('open("/dev/shm/a", O_RDWR)', "tmpfs"),
                              ('memfd_create("a", MFD_CLOEXEC)', "tmpfs"),
                              ('memfd_create("a", MFD_CLOEXEC|MFD_HUGETLB)', "hugetlb")]:
            self.assertIn(f"shared rw {word} ", self.convert([f"{opening} = 3", MAP_FILE]))

    def test_processes_share_a_segment(self):
        self.convert(["1 shmget(0x1, 65536, IPC_CREAT|0600) = 5", "1 fork() = 2",
                      f"1 shmat(5, NULL, 0) = {BASE:#x}", f"2 shmat(5, NULL, 0) = {BASE:#x}"])
        self.assertEqual(self.replay()["memory.peak_bytes"], 65536)
        self.convert([f"shmget(0x1, {4 << 20}, SHM_HUGETLB|0600) = 5",
                      f"shmat(5, NULL, 0) = {BASE:#x}"])
        self.assertEqual(self.replay()["vmstat.pgfault"], 2)

    def test_a_file_in_memory_is_not_written_back(self):
        for device, path, expected in [("fe:00", "/a", 16), ("00:01", "/memfd:a (deleted)", 0),
                                       ("00:1b", "/run/a", 0)]:
            record = (f"PERF_RECORD_MMAP2 7/7: [{BASE:#x}(0x10000) @ 0 {device} 12 0]: rw-s {path}")
            self.convert(["mmusim: device number=27 tmpfs", *perf(
                STARTED + call("mmap", 0, 65536, 3, 1, 3, 0, result=BASE, inside=[record])
                + faults(16) + call("fsync", 3))])
            self.assertEqual(flushes(self.replay("milan")), expected, path)


class Host(Import):
    def recorded(self, settings, *notes, host="thp=always release=7.3"):
        self.convert([f"mmusim: host arch=x86 cpus=2 {host}", f"mmusim: settings {settings}",
                      *perf(PERF_MAP + faults(1)), *(f"mmusim: {note}" for note in notes)])

    def kernel(self, *options):
        return self.runs("t.trace", *options)[0]["config"]["kernel"]

    def test_its_settings_are_the_defaults(self):
        self.recorded("mthp=0x10000 mglru=1 swap=none numa_balancing=1")
        keys = ["thp", "lru", "swap", "numa_balancing"]
        self.assertEqual([self.kernel()[key] for key in keys], ["always", "mglru", "none", True])
        self.assertEqual(self.kernel("--set=kernel.swap=async")["swap"], "async")
        self.assertEqual(self.replay("milan")["mthp.fault_alloc"], 1)
        self.refused(["run", "t.trace", "--kernel=linux-6.1"], "t.trace:7", "use none")
        self.write("t.trace", "default kernel.swap = much\nop\n")
        self.refused(["run", "t.trace"], "t.trace:1", "kernel.swap")

    def test_a_limit_applies_if_it_was_met(self):
        for times, applies in [(0, 0), (3, 1)]:
            self.recorded(f"limit={64 << 20}", f"activity limited={times}")
            workload = self.runs("t.trace")[0]["config"]["workload"]
            self.assertEqual((workload["memory_max"], workload["limited"]), ("64MiB", applies))

    def test_the_self_check_takes_no_distributions_settings(self):
        for release, kernel in [("7.9", "linux-7.3"), ("2.6.32", "linux-6.1"), ("", "linux-6.12")]:
            self.recorded("", host=f"release={release}")
            self.assertIn(f"self-check on {kernel},", self.summary)

    def test_counted_tlb_misses_are_kept(self):
        trace = self.convert(perf(PERF_MAP + ["100003 dTLB-load-misses:u: 401000"] * 2))
        self.assertRegex(trace, r"(?m)^recorded \d+cycles misses 200006$")


class Warnings(Import):
    def test_with_no_evidence_it_says_only_where_the_counts_differ(self):
        self.convert(perf(STARTED + PERF_MAP + call("mprotect", BASE, 4096, 3, inside=[FLUSH]) * 30
                          + faults(1)))
        self.assertRegex(self.summary, "in flushes: it has 0 against 30 in mprotect\n")

    def test_a_call_that_is_not_replayed_is_a_cause_only_of_its_own_flushes(self):
        protect = call("ioctl", 4, 0xc018aa06, inside=[FLUSH])
        other = call("mprotect", BASE, 4096, 3, inside=[FLUSH])
        for rounds, is_cause in [(protect * 30, True), (protect + other * 30, False)]:
            self.convert(perf(STARTED + PERF_MAP + faults(1) + rounds))
            self.assertEqual(bool(re.search("Cause: .*UFFDIO_WRITE", self.summary)), is_cause)

    def test_the_host_is_a_cause_only_if_it_did_enough(self):
        for pages, is_cause in [(3, False), (900, True)]:
            self.convert([*perf(STARTED + PERF_MAP + faults(16) * 50),
                          f"mmusim: activity reclaimed={pages}"])
            self.assertIn("784 faults were on pages that no replayed call", self.summary)
            self.assertEqual("the host was reclaiming" in self.summary, is_cause)

    def test_cpus_that_left_the_mask(self):
        lines = perf(STARTED + PERF_MAP + (faults(1) + call("madvise", BASE, 4096, 4,
                                                            inside=[FLUSH])) * 50)
        self.convert(lines[:5] + [line.replace("[000]", "[001]") for line in lines[5:]])
        self.assertRegex(self.summary, "note: the sends differ .*: 50 of the kernel's flushes")
        self.assertNotIn("warning", self.summary)
