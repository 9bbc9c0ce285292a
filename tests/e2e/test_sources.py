"""The ranking of the sources of shootdowns."""

from harness import Case

LOOP = """\
spawn 1 spin
spawn 2 spin
mmap a 64 private
repeat 10
  touch a 0 1 write
  dontneed a 0 1
  touch a 0 20 write
  dontneed a 0 20
end
"""


class Sources(Case):
    def run_trace(self, text, machine="qemu-riscv64-sbi"):
        (run,) = self.runs("--machine", machine, "--workload", self.write("t.trace", text))
        return run

    def test_the_larger_call_comes_first_and_the_times_add_up(self):
        for machine in ["qemu-riscv64-ipi", "qemu-riscv64-sbi", "qemu-x86-64", "qemu-arm64",
                        "qemu-ppc64-radix"]:
            with self.subTest(machine):
                run = self.run_trace(LOOP, machine)
                sources = [each for each in run["sources"] if each["call"] == "dontneed"]
                self.assertEqual(
                    sorted((each["thread"], each["line"], each["most_bytes"], each["shootdowns"])
                           for each in sources), [(1, 6, 4096, 10), (1, 8, 81920, 10)])
                self.assertGreaterEqual(sources[0]["time_ns"], sources[1]["time_ns"])
                self.assertGreater(sources[1]["time_ns"], 0)
                self.assertEqual(sum(each["shootdowns"] for each in run["sources"]),
                                 run["metrics"]["shootdowns"])

    def test_the_time_is_what_the_other_cpus_lost(self):
        busy = "threads 2 on thread + 1\ncompute 10ms\nend\nsleep 1ms\n" + LOOP.split("\n", 2)[2]
        for machine in ["qemu-riscv64-ipi", "qemu-riscv64-sbi", "qemu-x86-64", "qemu-arm64"]:
            with self.subTest(machine):
                run = self.run_trace(busy, machine)
                lost = sum(cpu["time.flush_handling_ns"] for cpu in run["cpus"][1:])
                self.assertAlmostEqual(sum(each["time_ns"] for each in run["sources"]), lost,
                                       delta=lost / 50)

    def test_lines_that_run_once_go_by_call_and_size(self):
        calls = "".join(f"touch a 0 {size} write\ndontneed a 0 {size}\n" for size in [4, 7, 5, 1])
        run = self.run_trace("spawn 1 spin\nmmap a 8 private\n" + calls, "qemu-riscv64-ipi")
        first, second = run["sources"]
        self.assertEqual((first["least_bytes"], first["most_bytes"]), (4 * 4096, 7 * 4096))
        self.assertEqual((first["line"], first["other_lines"], first["shootdowns"]), (6, True, 3))
        self.assertEqual((second["line"], second["other_lines"]), (10, False))

    def test_threads_that_run_one_line_are_one_source(self):
        self.write("t.trace", "spawn 1 spin\nthreads 20 on 0\nmmap a[thread] 1 private\nrepeat 3\n"
                   "touch a[thread] 0 1 write\ndontneed a[thread] 0 1\nend\nend\njoin\n")
        (source,) = [each for each in self.runs("t.trace")[0]["sources"]
                     if each["call"] == "dontneed"]
        self.assertEqual((source["thread"], source["line"], source["shootdowns"]), (0, 6, 20 * 3))
        self.assertRegex(self.mmusim("run", "t.trace").stdout, "dontneed +several +4KiB +6 +60 ")

    def test_only_the_windows_count(self):
        run = self.run_trace(LOOP + "touch a 0 1 write\nmeasure_begin\nmunmap a 0 1\nmeasure_end")
        self.assertEqual([each["call"] for each in run["sources"]], ["munmap"])

    def test_background_reclaim_is_a_source(self):
        run = self.run_trace("spawn 1 spin\nmemory_limit 512\nmmap a 2048 private\n"
                             "repeat 2048 as i\ntouch a i 1 write\ncompute 50us\nend")
        self.assertIn(("kswapd", 0), [(each["call"], each["thread"]) for each in run["sources"]])

    def test_the_text_report_has_the_table(self):
        text = self.mmusim("run", "--workload", self.write("t.trace", LOOP)).stdout
        self.assertRegex(text, r"from other CPUs +share\n +dontneed +1 +80KiB +8 +10 ")
