"""mmusim record on real programs. A test is skipped where the host does not let it trace."""

import os
import re
import signal
import subprocess
from pathlib import Path

import privileges
from harness import MMUSIM, SANITIZED
from test_import import RECORDINGS, Import

THP = Path("/sys/kernel/mm/transparent_hugepage/enabled")
# A replay has the machine to itself, so other programs must not take the recorded threads' CPUs.
UNDISTURBED = ["chrt", "--rr", "1"] if os.system("chrt --rr 1 true 2>/dev/null") == 0 else []


class Programs(Import):
    @classmethod
    def setUpClass(cls):
        cls.programs = cls.class_folder()
        for name in ["calls", "cases", "daemon", "huge", "pool"]:
            subprocess.run(["cc", "-O1", "-pthread", RECORDINGS / f"{name}.c", "-o",
                            cls.programs / name], check=True)

    def start(self, *command, **options):
        process = self.enterContext(subprocess.Popen(command, cwd=self.dir, text=True, **options))
        self.addCleanup(process.kill)
        return process

    def start_recording(self, *arguments, wrapper=()):
        return self.start(*wrapper, MMUSIM, "record", "--log=log", "-o", "t.trace",
                          *map(str, arguments), stderr=subprocess.PIPE)

    def finish(self, recording, said=""):
        self.summary = said + recording.stderr.read()
        self.assertEqual(recording.wait(), 0, self.summary)
        return self.replay("milan", "--kernel=linux-7.3")

    def record(self, tool, name, *arguments):
        privileges.need(tool)
        command = [*(UNDISTURBED if tool == "perf" else []), self.programs / name, *arguments]
        return self.finish(self.start_recording("--tool", tool, "--", *command))

    def need_huge_pages(self):
        if not THP.exists() or "[never]" in THP.read_text():
            self.skipTest("the host has no transparent huge pages")

    def test_each_kind_of_call_flushes_as_often_as_the_kernel_says(self):
        privileges.need("perf")
        kinds = ["msync", "vector", "pkey", "dontunmap", "exec", "truncate", "punch"]
        for kind in kinds[:2] if SANITIZED else kinds:
            with self.subTest(kind):
                if privileges.flush_ipis(*UNDISTURBED, self.programs / "calls", kind, "100") < 50:
                    self.skipTest("the host sends no IPIs for it")
                metrics = self.record("perf", "calls", kind, 100)
                sends = self.read("log").count("remote IPI send")
                self.assertGreaterEqual(sends, 50)
                self.assertAlmostEqual(metrics["shootdowns"], sends, delta=sends / 4)
                self.assertNotRegex(self.summary, "warning.* in (page faults|flushes|peak)")

    def test_strace_gives_the_ranges_of_process_madvise(self):
        if not privileges.succeeds(self.programs / "calls", "vector", "1"):
            self.skipTest("the host does not take this advice")
        metrics = self.record("strace", "calls", "vector", 100)
        self.assertNotIn("assumed ranges", self.summary)
        self.assertAlmostEqual(metrics["shootdowns"], 100, delta=10)
        self.assertRegex(self.summary, r"self-check.*\n +page faults +1,\d{3} +1,6\d\d")

    def test_huge_pages(self):
        self.need_huge_pages()
        for tool in ["perf", "strace"]:
            metrics = self.record(tool, "huge")
            self.assertEqual(metrics["vmstat.thp_split_pmd"], 32)
            self.assertAlmostEqual(metrics["memory.peak_bytes"] / 2**20, 65, delta=2)
            self.assertNotRegex(self.summary, "warning.*peak")

    def test_a_daemon_is_followed(self):
        self.record("perf", "daemon")
        # The loader's calls, whose number varies, come before the daemon's fork.
        daemon = self.read("t.trace").rpartition("processes 1")[2]
        self.assertEqual(len(re.findall(r"munmap \S+ \S+ 64KiB", daemon)), 200)

    def test_forks_inside_a_pid_namespace(self):
        privileges.need("perf")
        unshare = ["unshare", "--pid", "--fork"]
        if not privileges.succeeds(*unshare, "--mount-proc", "true"):
            self.skipTest("the host gives no PID namespace")
        arguments = ["--tool=perf", "--", self.programs / "cases", "forks"]
        metrics = self.finish(self.start_recording(*arguments, wrapper=[*unshare, "--mount-proc"]))
        self.assertIn("processes: 4, threads: 4", self.summary)
        self.assertAlmostEqual(metrics["shootdowns"] + metrics["local_flushes"], 3110, delta=30)
        self.assertNotIn("warning", self.summary)
        refused = self.start_recording(*arguments, wrapper=unshare)
        self.assertIn("--mount-proc", refused.stderr.read())

    def test_attaching_takes_the_children(self):
        privileges.need("perf", "strace", attach=True)
        server = self.start(self.programs / "cases", "has-children", stdout=subprocess.PIPE)
        server.stdout.readline()
        for tool in ["perf", "strace"]:
            metrics = self.finish(self.start_recording("--tool", tool, "-p", server.pid,
                                                       "--duration=300ms"))
            self.assertIn("processes: 2, threads: 2", self.summary)
            unmapped = self.read("t.trace").count("munmap")
            self.assertGreater(unmapped, 10)
            self.assertAlmostEqual(metrics["shootdowns"] + metrics["local_flushes"], unmapped,
                                   delta=1)

    def test_attaching_to_a_server_whose_children_come_and_go(self):
        privileges.need("perf")
        server = self.start(self.programs / "cases", "serves")
        self.finish(self.start_recording("-p", server.pid, "--duration=100ms"))
        self.assertGreater(int(re.search(r"processes: (\d+)", self.summary)[1]), 3)

    def test_a_file_that_grows(self):
        metrics = self.record("perf", "cases", "growing-file")
        # The heap takes 1,024 faults, and the program's start about 60.
        self.assertAlmostEqual(metrics["vmstat.pgfault"], 2000 + 1024 + 60, delta=100)
        self.assertNotRegex(self.summary, "warning.* in (page faults|flushes|peak)")

    def test_each_membarrier_interrupts_the_spinner(self):
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("it needs two CPUs")
        for tool, rounds in [("perf", 5000), ("strace", 100)]:
            self.assertEqual(self.record(tool, "calls", "membarrier", rounds)["ipi.membarrier"],
                             rounds)

    def test_an_ordinary_program_gets_no_warning(self):
        self.record("perf", "cases", "own-faults")
        self.assertNotRegex(self.summary, "warning.* in (page faults|flushes|peak)")

    def test_userfaultfd_is_named(self):
        if not privileges.succeeds(self.programs / "cases", "write-protects"):
            self.skipTest("the host has no write protection by userfaultfd")
        self.record("perf", "cases", "write-protects")
        self.assertIn("not replayed: UFFDIO_WRITEPROTECT (1024), userfaultfd (1)", self.summary)

    def test_an_estimate_cannot_tell_what_huge_pages_save(self):
        self.record("perf", "cases", "chase")
        self.write("t.trace", re.sub(r" misses \d+", "", self.read("t.trace")))
        self.write("e.yaml", "machine: milan\nworkload: t.trace\nvariants:\n"
                             "  small: {kernel.thp: never}\n  huge: {kernel.thp: always}\n")
        self.assertIn("cannot tell", self.mmusim("estimate", "e.yaml").stdout)

    def test_a_signal_ends_the_recording_of_a_command_that_ignores_it(self):
        privileges.need("perf", "strace")
        recordings = [self.start(MMUSIM, "record", "--tool", tool, "-o", f"{tool}.trace", "--",
                                 "sh", "-c", "trap '' INT; echo; read line", stdin=subprocess.PIPE,
                                 stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
                      for tool in ["perf", "strace"]]
        for recording in recordings:
            recording.stdout.readline()
            recording.send_signal(signal.SIGINT)
        for tool, recording in zip(["perf", "strace"], recordings):
            self.assertEqual(recording.wait(), 0)
            self.assertIn("mmap", self.read(f"{tool}.trace"))

    def test_idle_threads_under_a_filter(self):
        privileges.need("strace")
        for calls in ["memory,process", "memory,process,desc,network,signal,futex,clock_nanosleep"]:
            subprocess.run(["strace", "-fttT", "-o", self.dir / "pool", f"-etrace={calls}",
                            self.programs / "pool"], check=True)
            self.convert((self.dir / "pool").read_bytes())
            self.assertEqual("warning" in self.summary, "desc" not in calls)
            # Spinning, they would take 200 each. As they end together, they interrupt each other.
            self.assertLess(self.replay("milan")["ipis"], 16 * 16)

    def test_attaching_finds_the_victim_and_leaves_the_process_running(self):
        privileges.need("perf", "strace", attach=True)
        process = self.start(self.programs / "calls", "purge", "1000000")
        for tool in ["auto", "strace"]:
            metrics = self.finish(self.start_recording("--tool", tool, "-p", process.pid, "--names",
                                                       "--duration=300ms"))
            self.assertRegex(Path(f"/proc/{process.pid}/status").read_text(), r"State:\s[RS]")
            self.assertIn("processes: 1, threads: 2", self.summary)
            self.assertNotIn("does not show", self.summary)
            self.assertIn('name "poller"', self.read("t.trace"))
            purges = self.read("t.trace").count("dontneed")
            self.assertGreater(purges, 5)
            self.assertAlmostEqual(metrics["ipis"], purges, delta=2)
            self.assertAlmostEqual(metrics["vmstat.pgfault"], 16 * purges, delta=32)
            clock = re.search(r"work at (\S+)", self.summary)[1]
            self.assertEqual(self.read("t.trace"), self.convert(
                (self.dir / "log").read_bytes(), "--names", "--clock", clock))

    def test_attaching_starts_from_the_resident_huge_pages(self):
        privileges.need("perf")
        self.need_huge_pages()
        process = self.start(self.programs / "huge", "wait", stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE)
        process.stdout.readline()
        recording = self.start_recording("-p", process.pid)
        said = recording.stderr.readline()
        process.stdin.close()
        metrics = self.finish(recording, said)
        self.assertEqual(metrics["vmstat.thp_split_pmd"], 32)
        self.assertLess(metrics["vmstat.pgfault"], 20)
        self.assertNotRegex(self.summary, "warning")

    def test_a_signal_ends_the_recording_and_not_the_process(self):
        privileges.need("perf")
        process = self.start("sleep", "100")
        recording = self.start_recording("-p", process.pid)
        said = recording.stderr.readline()
        recording.send_signal(signal.SIGTERM)
        self.assertEqual(self.finish(recording, said)["shootdowns"], 0)
        self.assertIsNone(process.poll())
        self.assertRegex(self.summary, "warning: the recording is empty.*idle")

    def test_without_the_right_to_trace(self):
        self.write("bin/perf", "#!/bin/sh\necho 'No permission to enable the event' >&2; exit 1\n")
        (self.dir / "bin/perf").chmod(0o755)
        process = self.start("sleep", "100")
        done = self.mmusim("record", "-o", "t.trace", "-p", process.pid, status=3,
                           env={"PATH": f"{self.dir / 'bin'}:{os.environ['PATH']}"})
        self.assertRegex(done.stderr, "not permitted.*root.*CAP_PERFMON")

    def test_bad_usage(self):
        for arguments, fragment in [(["-p", 2**31 - 1], "no process"), ([], "either"),
                                    (["-p", 1, "--", "true"], "either"),
                                    (["--duration=1s", "--", "true"], "is for -p")]:
            self.refused(["record", "-o", "t.trace", *arguments], fragment)
