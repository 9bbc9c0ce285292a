"""What people post: counters and profiles, and logs that lack columns, starts or whole CPUs."""

import re

from test_import import ANONYMOUS, THREAD, Import, body
from test_replay import BASE

CPUS = "           CPU0       CPU1       CPU4"


def x86(tlb, cal="900 900 900"):
    return [CPUS, "  24:  5  0  0  PCI-MSI 512000-edge  ahci",
            " RES:  70  80  90  Rescheduling interrupts",
            f" CAL:  {cal}  Function call interrupts", f" TLB:  {tlb}  TLB shootdowns", " ERR:  0"]


def row(symbol, *percentages, command="app"):
    return "".join(f"{share:9.2f}%" for share in percentages) + \
        f"  {command}  [kernel.kallsyms]  [k] {symbol}"


class Statistics(Import):
    def explain(self, lines, encoding="utf-8"):
        """With single spaces."""
        name = self.write("post", "\r\n".join(lines).encode(encoding))
        said = self.mmusim("import", name, "-o", "t.trace").stdout
        self.assertIn("mmusim record -o app.trace -p PID", said)
        self.assertFalse((self.dir / "t.trace").exists())
        return re.sub(" +", " ", said)


class Counters(Statistics):
    def test_cpus_are_ranked_under_the_headers_names(self):
        self.assertRegex(self.explain(x86("100 0 1900")),
                         r"(?s)/proc/interrupts.*TLB shootdowns taken since boot\n 2,000 in all, "
                         r"on 3 CPUs\n 1,900 CPU 4 \(95%\)\n 100 CPU 0 \(5%\)\n\nCAL.* 2,700 in")

    def test_as_it_is_pasted(self):
        lines = x86("100 0 1900")
        for pasted in [["me@box:~$ cat /proc/interrupts", *lines, "me@box:~$"],
                       ["Every 2.0s: cat /proc/interrupts   box: Mon Jan  4 10:11:12 2027", *lines],
                       ["```", *(f"> > {line}" for line in lines), "```"],
                       [line.replace(" ", "\xa0") for line in lines],
                       x86("100 0\n1900", "900\n900 900\n")]:
            self.assertEqual(self.explain(pasted), self.explain(lines))
        for encoding in ["utf-8-sig", "utf-16"]:
            self.assertEqual(self.explain(lines, encoding), self.explain(lines))

    def test_a_row_alone_or_cut_off(self):
        self.assertRegex(self.explain(["TLB: 1 3 TLB shootdowns"]), r"(?s)no header.* 3 CPU 1 ")
        self.assertIn("may lack CPUs", self.explain(["TLB: 1 3"]))
        self.assertIn("before the gap", self.explain(["TLB: 1 3 ... 9 TLB shootdowns"]))
        self.assertIn("cut off", self.explain([CPUS, "TLB: 1 3"]))
        self.assertIn(" 3 the other CPUs", self.explain(["TLB: " + "2 " * 9 + "1"]))
        self.assertIn("rows that can count shootdowns are missing", self.explain(x86("")[:3]))

    def test_snapshots_give_a_difference_unless_a_count_falls(self):
        self.assertIn("last of 2 snapshots\n 40 in all, on 3 CPUs\n 30 CPU 1 (75%)\n 10 CPU 0",
                      self.explain(x86("100 0 1900") + x86("110 30 1900")))
        self.assertRegex(self.explain(x86("100 0 1900") + x86("110 30 5")),
                         "no difference.*\n 145 in all")

    def test_what_each_architecture_cannot_show(self):
        calls = "IPI1:  4  5  6  Function call interrupts"
        for lines, *fragments in [
                (x86("0 0 0"), "2,700 in all", "does not rule out"),
                ([CPUS, " 11: 1 2 3 GICv3 27 Level arch_timer", calls], "15 in", "cannot show"),
                ([CPUS, " 11: 1 2 3 RISC-V INTC 5 Edge riscv-timer", calls], "15 in", "SBI"),
                ([calls], "TLBI", "SBI"),
                ([CPUS, " 16: 1 2 3 XICS 2 Edge IPI", "DBL: 0 0 7 Doorbell interrupts"],
                 "7 in all", "6 in all", "tlbie")]:
            said = self.explain(lines)
            for fragment in fragments:
                self.assertIn(fragment, said)

    def test_vmstat(self):
        before = ["nr_free_pages 9", "pgsteal_kswapd 1000", "pswpout 0", "numa_pte_updates 50"]
        said = self.explain(before)
        self.assertRegex(said, r"(?s)/proc/vmstat.*CONFIG_DEBUG_TLBFLUSH.* 1,000 pgsteal_kswapd")
        self.assertNotIn("pswpout", said)
        said = self.explain([*before, "nr_tlb_remote_flush 7", "$ sleep 1; cat /proc/vmstat",
                             "pgsteal_kswapd 1200", "numa_pte_updates 50", "nr_tlb_remote_flush 9"])
        self.assertRegex(said, r"(?s) 2 nr_tlb_remote_flush: shootdowns sent.* 200 pgsteal_kswapd")
        self.assertNotRegex(said, "CONFIG|numa_pte")

    def test_counts_of_calls(self):
        for lines in [["% time     seconds  usecs/call     calls    errors syscall",
                       " 70.00    0.700000          70     10000        12 futex",
                       " 20.00    0.200000          50      4000           madvise",
                       " 10.00    0.100000         500       200         3 munmap"],
                      ["   madvise  4000  0  200.000  0.001  0.050  0.900  1.20%",
                       "   munmap    200  3  100.000  0.001  0.500  0.900  1.20%"]]:
            self.assertIn(" 4,000 madvise\n 200 munmap\n 4,200 in all", self.explain(lines))

    def test_other_tables_are_refused(self):
        for lines in [[CPUS, "   HI:  1  2  3", "  RCU:  4  5  6"], ["MemFree:  12 kB"],
                      [" 50% done", " 12.5% of the work"], ["perf record -e tlb:tlb_flush -a"]]:
            self.refused(["import", self.write("post", "\n".join(lines))], "not a log")


class Profiles(Statistics):
    def test_self_is_added_and_children_is_not(self):
        said = self.explain([
            "# Samples: 9K of event 'cycles'", "# Children  Self  Command  Shared Object  Symbol",
            row("tlb_finish_mmu", 60, 0.5), row("flush_tlb_mm_range", 40, 1),
            row("native_flush_tlb_multi", 39, 0.5), row("smp_call_function_many_cond", 38, 30),
            row("flush_tlb_func", 5, 5, command="a"), row("flush_tlb_func", 3, 3, command="b"),
            row("clear_page_erms", 2, 2), "  1.00%  1.00%  qemu  qemu  [.] tlb_flush_page"])
        for fragment in ["event 'cycles'", " 8.00% 8.00% flush_tlb_func", " 40.00% of the samples",
                         "at least 40.00%, the share of flush_tlb_mm_range", "other than TLB"]:
            self.assertIn(fragment, said)

    def test_callers_in_each_kind_of_graph(self):
        def upward(madvise, munmap):
            return [row("smp_call_function_many_cond", 40), "       |",
                    "       ---smp_call_function_many_cond", "          flush_tlb_mm_range",
                    f"          |--{madvise}%--zap_page_range", "          |          do_madvise",
                    "          |          __x64_sys_madvise",
                    f"           --{munmap}%--unmap_region", "                     __vm_munmap"]

        screen = ["-   45.00%   1.00%  app  libc.so.6  [.] __madvise             \u2592",
                  "   - 44.00% do_madvise", "      - 30.00% tlb_finish_mmu",
                  "           flush_tlb_mm_range", "      + 9.00% asm_sysvec_call_function",
                  "-   44.00%   0.00%  app  [kernel]  [k] do_madvise",
                  "   + 30.00% flush_tlb_mm_range", "   - 9.00% sysvec_call_function",
                  "        flush_tlb_func",
                  "-   12.00%   0.00%  app  [kernel]  [k] __vm_munmap",
                  "   + 10.00% flush_tlb_mm_range"]
        folded = [row("smp_call_function_many_cond", 40),
                  "30.00% smp_call_function_many_cond;flush_tlb_mm_range;do_madvise",
                  "10.00% smp_call_function_many_cond;flush_tlb_mm_range;__vm_munmap"]
        for lines in [upward("30.00", "10.00"), upward("75.00", "25.00"), screen, folded]:
            self.assertIn("them\n 30.00% madvise\n 10.00% munmap\n\n", self.explain(lines))
        self.assertIn("them\n 30.00% madvise\n\n", self.explain(screen[1:5]))

    def test_a_cross_call_that_is_no_flush(self):
        self.assertIn(" 9.00% membarrier, which is no TLB flush", self.explain(
            [row("smp_call_function_many", 9), "     ---smp_call_function_many",
             "        membarrier_private_expedited"]))

    def test_two_profiles_are_not_added(self):
        top = ["  12,50%  [kernel]  [k] __sbi_rfence_v02_call.isra.0", row("memset", 3)]
        said = self.explain(["Before:", *top, "After:", *top])
        self.assertEqual(said.count(" 12.50% of the samples"), 2)

    def test_a_profile_without_flushes(self):
        self.assertIn("None of its rows", self.explain([row("memset", 3)]))

    def test_a_report_of_the_tracepoint(self):
        self.assertIn(" 70.00% 70.00% reason:remote shootdown", self.explain(
            [f"  {share}.00%  {share}.00%  pages:{share} reason:remote shootdown (1)"
             for share in [40, 30]]))


PERF = ["syscalls:sys_enter_mmap: addr: 0x0, len: 0x2000, prot: 0x3, flags: 0x22, fd: 0, off: 0",
        f"syscalls:sys_exit_mmap: {BASE:#x}",
        f"syscalls:sys_enter_munmap: addr: {BASE:#x}, len: 0x2000", "syscalls:sys_exit_munmap: 0x0"]
FTRACE = ["sys_mmap(addr: 0, len: 2000, prot: 3, flags: 22, fd: ffffffff, off: 0)",
          f"sys_mmap -> {BASE:#x}", f"sys_munmap(addr: {BASE:x}, len: 2000)", "sys_munmap -> 0x0"]
PERF_TRACE = [f"mmap(len: 8192, prot: READ|WRITE, flags: PRIVATE|ANONYMOUS) = {BASE:#x}",
              f"munmap(addr: {BASE:#x}, len: 8192) = 0"]


class Columns(Import):
    def assert_read(self, columns, events, source):
        trace = self.convert([columns.format(index) + event for index, event in enumerate(events)])
        self.assertRegex(trace, r"(?s)mmap m.0. 8KiB private rw.*munmap m.0. 0KiB 8KiB", columns)
        self.assertIn(f"from {source}: processes: 1, threads: 1, calls: 2", self.summary, columns)
        self.assertNotIn("skipped", self.summary)
        return trace

    def test_without_the_task(self):
        for columns, events, source in [
                ("  5.00000{}: ", PERF, "perf"), ("[002]  5.00000{}: ", PERF, "perf"),
                ("[002] ", PERF, "perf"), ("", PERF, "perf"), ("", FTRACE, "ftrace"),
                (" pool-1 [002] 5.00000{}: ", PERF, "perf"),
                (" kworker/0:1  5.00000{}: ", PERF, "perf")]:
            self.assert_read(columns, events, source)
            self.assertRegex(self.summary, "assumed .*no task.*column.*: 4")

    def test_with_the_task(self):
        for columns, events, source in [
                ("app 7 ", PERF, "perf"), ("7/7 [001] ", PERF, "perf"),
                ("app 7 [-01] 5.00000{}: ", PERF, "perf"),
                ("> app-7 [001] ...1. 5.00000{}: ", FTRACE, "ftrace"),
                ("app-7 [001] ...1. 81234567890{}: ", FTRACE, "ftrace"),
                ("app-7 [001] 5.00000{}: (+1)   ", FTRACE, "trace-cmd"),
                ("app-7   1...1. 5.00000{}: ", FTRACE, "ftrace"),
                ("# tracer: function_graph\n 1)  app-7  |     |  /* ", FTRACE, "ftrace"),
                ("app/7 ", PERF_TRACE, "perf trace"), ("0.{} app/7 ", PERF_TRACE, "perf trace"),
                ("( 0.001 ms): 7 ", PERF_TRACE, "perf trace")]:
            self.assert_read(columns, events, source)
            self.assertNotIn("no task", self.summary)
        self.assertIn("compute 200000cycles\n",
                      self.assert_read("app-7   1d..2. {}00us+: ", FTRACE, "ftrace"))

    def test_without_times_the_gaps_are_a_parameter(self):
        self.assertIn("compute gap", self.assert_read("app 7 ", PERF, "perf"))
        self.assertIn("time: the log has none", self.summary)

    def test_calls_are_paired_on_each_cpu(self):
        self.convert([f"[00{cpu}] 5.1: {event.replace('0x7f0', f'0x7f{cpu}')}"
                      for event in PERF for cpu in range(2)])
        self.assertIn("threads: 2, calls: 4", self.summary)

    def test_flushes_by_cpu(self):
        for event in ["tlb:tlb_flush: ", ""]:
            done = self.mmusim("import", self.write("log", "".join(
                f"[00{cpu}] 5.1: {event}pages:1 reason:{reason}\n" for cpu, reason in [
                    (0, "remote IPI send (4)"), *[(3, "remote shootdown (1)")] * 2])))
            self.assertRegex(done.stdout,
                             r"Senders.*\n +1  unknown tasks on CPU 0\n\nVictims.*\n +2 .*CPU 3\n")

    def test_the_rest_of_a_wrapped_line_is_no_thread(self):
        self.convert([*(f"app-7 [001] 5.1: {event}" for event in FTRACE), "app-7 [001] 5.2:",
                      FTRACE[2]])
        self.assertIn("threads: 1", self.summary)

    def test_ftraces_other_tracers_are_refused_by_name(self):
        for text in ["app-7 [001] ..... 5.1: sys_munmap <-do_syscall_64",
                     "# tracer: function_graph\n 1)   0.5 us    |  flush_tlb_mm_range();"]:
            self.refused(["import", self.write("log", text + "\n")], "ftrace has no memory calls")

    def test_what_grep_cat_and_mail_do_to_a_line(self):
        lines = [f"7 mmap(NULL, 8192, {ANONYMOUS}) = {BASE:#x}", f"8 munmap({BASE:#x}, 8192) = 0"]
        for origin in ["12:", "app.log:", "> ", "    12\t"]:
            self.assertEqual(self.convert([origin + line for line in lines]), self.convert(lines))
        for wrapped in [")\n= ", ") =\n"]:
            self.assertEqual(self.convert([line.replace(") = ", wrapped) for line in lines]),
                             self.convert(lines))


class Resumed(Import):
    def shootdowns(self, lines):
        self.convert(lines)
        self.assertIn("processes: 1, threads: 2", self.summary)
        return self.replay("milan", "--set=machine.clock=2GHz")["shootdowns"]

    def test_a_thread_is_a_victim_only_once_it_has_resumed(self):
        def strace(pid, step, text):
            return f"[pid {pid}] 10:00:00.{step:02}0000 {text}"

        purges = [strace(7, 2 * step, f"madvise({BASE:#x}, 4096, MADV_DONTNEED) = 0")
                  for step in range(5)]
        resumed = strace(8, 5, "<... read resumed>\"a\", 1) = 1")
        self.assertEqual(self.shootdowns([*purges[:3], resumed, *purges[3:]]), 2)
        clone = strace(7, 0, f"clone({THREAD}) = 8")
        self.assertEqual(self.shootdowns([clone, *purges[:3], resumed, *purges[3:],
                                          strace(7, 9, "getpid() = 7")]), 2)
        self.assertEqual(self.shootdowns([*purges, strace(8, 9, "<... futex resumed>) = ?")]), 0)

        purges = [f"{20 * step}.000 ( 0.001 ms): app/7 madvise(start: {BASE:#x}, len_in: 4096, "
                  "behavior: DONTNEED) = 0" for step in range(5)]
        tick = "50.000 ( 0.001 ms): app/7 getpid() = 7"
        for start in ["? (         )", "0.000 (50.000 ms)"]:
            resumed = f"{start}: app/8  ... [continued]: read()) = 1"
            self.assertEqual(self.shootdowns([*purges[:3], resumed, tick, *purges[3:]]), 2)

    def test_a_thread_that_its_process_took_along_is_not_born_again(self):
        self.convert([f"7 clone({THREAD}) = 8", f"7 mmap(NULL, 8192, {ANONYMOUS}) = {BASE:#x}",
                      "7 exit_group(0) = ?", "8 <... futex resumed>) = ?"])
        self.assertIn("processes: 1, threads: 2", self.summary)


def ftrace(tid, cpu, second, rounds=1):
    return [f"app-{tid} [00{cpu}] ..... {second}.{index:06}: {event}"
            for index, event in enumerate(FTRACE * rounds)]


class Ring(Import):
    HEADER = ["# tracer: nop", "#", "# entries-in-buffer/entries-written: 12/90   #P:4"]

    def test_the_stretch_that_lacks_a_cpu_is_left_out(self):
        complete = ftrace(8, 1, 6) + ftrace(7, 0, 7)
        expected = body(self.convert(complete))
        for header, mark in [(self.HEADER, "##### CPU 1 buffer started ####"),
                             ([], "##### CPU 1 buffer started ####"),
                             (["cpus=4", "CPU 3 is empty"], "CPU:1 [78 EVENTS DROPPED]"),
                             ([], "CPU:1 [LOST 78 EVENTS]")]:
            self.assertEqual(body(self.convert([*header, *ftrace(7, 0, 1), mark, *complete])),
                             expected)
            self.assertRegex(self.summary, r"(?s)buffer starts: 4\n.*warning: .*was overwritten")
            self.assertNotRegex(self.summary, "not part of the log|lost events")

    def test_faults_decide_the_touches_after_a_cut_too(self):
        fault = ("app-8 [001] ..... 9.0: page_fault_user: "
                 f"address={BASE + (1 << 30):#x} ip=0x1 error_code=0x6")
        complete = [*ftrace(8, 1, 6), *ftrace(7, 0, 7), fault]
        cut = [*ftrace(7, 0, 1), "##### CPU 1 buffer started ####"]
        self.assertEqual(body(self.convert(cut + complete)), body(self.convert(complete)))

    def test_a_full_buffer_needs_no_mark_and_an_idle_cpu_cuts_nothing(self):
        self.convert([*self.HEADER, *ftrace(7, 0, 1, 100), *ftrace(8, 1, 2, 100),
                      "##### CPU 2 buffer started ####", *ftrace(8, 2, 3)])
        self.assertRegex(self.summary, r"(?s)calls: 202,.*buffer starts: 400\n")

    def test_a_whole_buffer_and_a_later_gap(self):
        self.convert(["# entries-in-buffer/entries-written: 8/8   #P:4", *ftrace(7, 0, 1),
                      "CPU:0 [5 EVENTS DROPPED]", *ftrace(7, 0, 2)])
        self.assertRegex(self.summary, "(?s)calls: 4,.*warning: the recorder lost events")
        self.assertNotIn("overwritten", self.summary)

    def test_flushes_are_all_counted_with_a_warning(self):
        flush = "app-7 [00{}] ..... 5.1: tlb_flush: pages:1 reason:remote shootdown (1)"
        lines = [flush.format(0), "##### CPU 1 buffer started ####", flush.format(1), ""]
        self.assertRegex(self.mmusim("import", self.write("log", "\n".join(lines))).stderr,
                         "(?s)events: 2.*warning: .*overwritten")

    def test_a_refusal_says_that_the_calls_were_cut(self):
        lines = [*ftrace(7, 0, 1), "##### CPU 1 buffer started ####", ftrace(8, 1, 2)[1]]
        self.refused(["import", self.write("log", "\n".join(lines))], "overwritten")
