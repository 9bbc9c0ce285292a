"""Sweeps: their values, their table, and every way to share out the points."""

import fcntl
import json
import os
import resource
import shutil
import signal
import subprocess
import time
import unittest

import fixtures
from harness import MMUSIM

SWEEP = ["sweep", "e.yaml", "--vary", "machine.cpus=2..8:x2", "--vary", "workload.pages=1..3"]
AWKWARD = "=a 'b' \"c\" `touch pwned` $(touch pwned)\n<d,e;%s"


class Values(fixtures.Case):
    def column(self, key, values, *arguments):
        done = self.mmusim("sweep", "drop.trace", "--vary", f"{key}={values}", *arguments)
        return [row[key] for row in fixtures.rows(done.stdout)]

    def test_lists_and_ranges(self):
        for key, values, expected in [
            ("workload.pages", "3, 1,3", "3 1"),
            ("workload.pages", "1..4", "1 2 3 4"),
            ("workload.pages", "1..10:4,33", "1 5 9 33"),
            ("workload.pages", "5..7,1..8:3", "5 6 7 1 4"),
            ("workload.pages", "1..9:x1.5", "1 2 3 5 8"),
            ("workload.pages", "256KiB..1MiB:x2", "256KiB 512KiB 1MiB"),
            ("workload.pages", "min(2, cpus),3", "min(2, cpus) 3"),
            ("kernel.flush_ceiling", "auto,1e2", "auto 100"),
            ("kernel.per_vma_lock", "No,YES", "false true"),
            ("machine.cost.sbi_call", "0..1us:500ns", "0ns 500ns 1us"),
            ("machine.cost.sbi_call", "1cycles..2cycles:0.5cycles", "1cycles 1.5cycles 2cycles"),
            ("machine", "qemu-arm64,qemu-x86-64", "qemu-arm64 qemu-x86-64"),
            ("kernel", "linux-6.1,linux-6.12", "linux-6.1 linux-6.12"),
            ("workload", f"drop.trace,../{self.dir.name}/drop.trace",
             f"drop.trace ../{self.dir.name}/drop.trace"),
        ]:
            with self.subTest(values):
                self.assertEqual(" ".join(self.column(key, values)), expected)

    def test_bad_values_are_refused_before_anything_runs(self):
        for axis, fragment in [
            ("machine.cpus=4,5000", "out of range"), ("machine.cpus=", "empty"),
            ("machine.cpus=1..8:0", "above 0"), ("machine.cpus=0..8:x2", "above 0"),
            ("machine.cpus=1..8:x1", "above 1"), ("machine.cpus=1...8", "not a range"),
            ("machine.clock=1GHz..2GHz", "needs a step"), ("workload.pages=1..1MiB:x2", "unit"),
            ("machine.cpsu=1", "did you mean"), ("variant=full", "--variant"),
            ("seed=0..1000000", "1,000,000"), ("seed=0..9e15", "1,000,000"),
            ("workload.pages=-9223372036854775808..9223372036854775807", "1,000,000"),
            ("kernel=linux-6.12,linux-6.1", "(at kernel=linux-6.1 variant=ranged)"),
        ]:
            with self.subTest(axis):
                self.refused(["sweep", "e.yaml", "--vary", axis, "-o", "s.csv"], fragment)
        self.refused([*SWEEP, "--vary", "seed=1..200000", "-o", "s.csv"], "1,000,000")
        self.refused([*SWEEP, "--set", "machine.cpus=2", "-o", "s.csv"], "also fixed")
        self.refused([*SWEEP, "--shard", "3/3", "-o", "s.csv"], "0 to N-1")
        self.refused([*SWEEP, "--best", "ipsi", "-o", "s.csv"], "'ipis'")
        self.refused([*SWEEP, "--plot", "p.svg", "--y", "ipsi", "-o", "s.csv"], "'ipis'")
        self.refused(["sweep", "--vary", "workload=drop.trace", "--set", "workload.x=1"], "unknown")
        self.assertEqual(sorted(os.listdir(self.dir)), ["drop.trace", "e.yaml"])

    def test_the_sweep_section(self):
        self.write("x.yaml", "extends: e.yaml\n"
                   "sweep: {machine: {cpus: [2, 4, 8]}, workload.pages: 1..3}\n")
        self.assertEqual(self.mmusim("sweep", "x.yaml").stdout, self.mmusim(*SWEEP).stdout)
        table = self.mmusim("sweep", "x.yaml", "--set", "machine.cpus=2", "--vary", "seed=7",
                            "--vary", "workload.pages=5").stdout
        self.assertRegex(table, r"^workload.pages,seed,variant,.*\n5,7,ranged,.*\n5,7,full,.*\n$")


class Table(fixtures.Case):
    def test_each_row_is_its_run(self):
        table = fixtures.rows(self.mmusim(*SWEEP).stdout)
        self.assertEqual(
            [(row["machine.cpus"], row["workload.pages"], row["variant"], row["ipis"],
              row["fences"]) for row in table],
            [(str(cpus), str(pages), variant, str(4 * (cpus - 1)), str(4 * cpus * fences))
             for cpus in (2, 4, 8) for pages in (1, 2, 3)
             for variant, fences in (("ranged", pages), ("full", 1))])

    def test_a_failing_point_loses_no_other(self):
        arguments = ["sweep", "drop.trace", "--vary", "workload.spinners=1,9,2", "-o", "s.csv"]
        self.assertIn("workload.spinners=9", self.mmusim(*arguments, status=2).stderr)
        table = fixtures.rows(self.read("s.csv"))
        self.assertEqual([(row["status"], row["shootdowns"]) for row in table],
                         [("ok", "4"), ("failed", ""), ("ok", "4")])
        self.assertIn("drop.trace:7:", table[1]["error"])
        self.mmusim(*arguments, status=2)
        self.assertEqual(fixtures.rows(self.read("s.csv")), table)

    def test_points_that_stop_at_a_bound_are_reported(self):
        done = self.mmusim("sweep", "drop.trace", "--vary", "run.max_events=5,0")
        self.assertIn("1 of 2 points have the status 'bounded'", done.stderr)

    def test_an_unsafe_point_is_never_the_best(self):
        done = self.mmusim("sweep", self.write("racy.trace", fixtures.RACY_TRACE), "-o", "s.csv",
                           "--vary", "kernel.omit_flush=munmap,none", "--best", "fences", status=1)
        self.assertIn("at kernel.omit_flush=none", done.stdout)
        self.assertIn("violation at kernel.omit_flush=munmap", done.stderr)

    def test_best(self):
        done = self.mmusim(*SWEEP, "-o", "s.csv", "--best", "max:fences")
        self.assertEqual(done.stdout.splitlines(), [
            "Best (highest) fences for ranged: 96 at machine.cpus=8, workload.pages=3",
            "Best (highest) fences for full: 32 at machine.cpus=8, workload.pages=1, "
            "tied with 2 more"])

    def test_a_window_with_no_flush_is_not_the_best(self):
        sweep = ["sweep", "allocator", "--set=workload.duration=1ms", "--best=ops_per_s", "-o",
                 "s.csv", "--overwrite"]
        self.assertRegex(self.mmusim(*sweep, "--vary=workload.decay=0us,1s").stdout,
                         "at workload.decay=0us. Left out, .* no flush: .* at workload.decay=1s")
        self.assertIn("but no point's window held a flush",
                      self.mmusim(*sweep, "--vary=workload.decay=1s,2s").stdout)

    def test_seeds_give_a_mean_and_an_interval(self):
        done = self.mmusim("sweep", "drop.trace", "--set", "workload.jitter=100", "--vary",
                           "seed=1,2", "-o", "s.csv", "--summary", "mean.csv", "--y", "ops")
        a, b = (int(row["ops"]) for row in fixtures.rows(self.read("s.csv")))
        (mean,) = fixtures.rows(self.read("mean.csv"))
        self.assertNotEqual(a, b)
        self.assertEqual((float(mean["ops"]), mean["seeds"]), ((a + b) / 2, "2"))
        self.assertAlmostEqual(float(mean["ops.ci95"]), 12.706 * abs(a - b) / 2, places=2)
        self.assertIn("+/-", done.stdout)

    def test_json_serves_as_a_baseline(self):
        self.mmusim(*SWEEP, "-o", "s.json")
        runs = json.loads(self.read("s.json"))["runs"]
        self.assertEqual(runs[17]["point"], {"machine.cpus": "8", "workload.pages": "3"})
        self.mmusim(*SWEEP, "--expect", "s.json", "--shard", "1/2")
        for run in runs:
            run["point"] = dict(reversed(run["point"].items()))
        self.mmusim(*SWEEP, "--expect", self.write("reversed.json", json.dumps({"runs": runs})))
        done = self.mmusim(*SWEEP, "--expect", "s.json", "--set", "workload.rounds=5", status=1)
        self.assertIn("ranged at machine.cpus=2 workload.pages=1: ops moved from 4 to 5",
                      done.stderr)


class Sharing(fixtures.Case):
    def shards(self, *sweep):
        for shard in range(3):
            self.mmusim(*sweep, "--shard", f"{shard}/3", "-o", f"{shard}.csv")

    def test_jobs_and_shards_give_the_same_bytes(self):
        whole = self.mmusim(*SWEEP, "--jobs", 1).stdout
        self.mmusim(*SWEEP, "--jobs", 2, "-o", "s.csv")
        self.shards(*SWEEP)
        self.assertEqual(self.read("s.csv"), whole)
        self.assertEqual(self.mmusim("merge", "2.csv", "0.csv", "1.csv", "0.csv").stdout, whole)
        self.assertFalse(list(self.dir.glob("*.partial")))

    def test_more_shards_than_points(self):
        self.shards("sweep", "e.yaml")
        self.assertEqual(self.mmusim("merge", "2.csv", "1.csv", "0.csv").stdout,
                         self.mmusim("sweep", "e.yaml").stdout)

    def test_merge_names_missing_points(self):
        self.shards(*SWEEP)
        self.refused(["merge", "0.csv", "2.csv"], "6 of 18 points are missing",
                     "point 2: machine.cpus=2 workload.pages=2 variant=ranged")
        partial = self.mmusim("merge", "0.csv", "2.csv", "--partial").stdout
        self.assertEqual(len(fixtures.rows(partial)), 12)

    def test_merge_names_the_points_of_a_long_axis(self):
        self.mmusim("sweep", self.write("t.trace", "op\n"), "--vary", "seed=1000..1100:2",
                    "--shard", "0/50", "-o", "0.csv")
        self.refused(["merge", "0.csv"], "point 3: seed=1006 ")

    def test_merge_names_failed_points(self):
        self.write("t.trace", "param n = 1\nmmap a 2 private\ntouch a 0 n write\n")
        for shard in range(2):
            self.mmusim("sweep", "t.trace", "--vary=workload.n=1..10", f"--shard={shard}/2",
                        "-o", f"{shard}.csv", status=2)
        done = self.mmusim("merge", "0.csv", "1.csv")
        self.assertEqual(len(fixtures.rows(done.stdout)), 10)
        for n in range(3, 11):
            self.assertIn(f"failed at workload.n={n},", done.stderr)
        self.refused(["merge", "0.csv"], "failed at workload.n=9,", "missing point 1")

    def test_a_second_sweep_on_one_file_is_refused_before_its_points_are_checked(self):
        impossible = [*SWEEP, "--kernel=linux-6.1", "--overwrite", "-o", "s.csv"]
        with open(self.dir / "s.csv.partial", "w") as journal:
            fcntl.flock(journal, fcntl.LOCK_EX)
            self.refused(impossible, "s.csv: another sweep", status=3)
            self.assertTrue(os.path.exists(journal.name))
        self.refused(impossible, "no IPI route")
        self.assertFalse(os.path.exists(journal.name))

    def test_a_slurm_array_past_the_usual_limit(self):
        for shards, warns in ((1001, False), (1002, True)):
            done = self.mmusim(*SWEEP, "--slurm", "job.sh", "--shards", shards)
            self.assertEqual("MaxArraySize" in done.stderr, warns)

    def test_merge_reads_each_cell(self):
        whole = self.mmusim("sweep", "drop.trace").stdout

        def edited(column, cell):
            (row,) = fixtures.rows(whole)
            row[column] = cell
            return self.write("x.csv", ",".join(row) + "\n" + ",".join(row.values()) + "\n")

        for column, cell in (("ipis", "12.00"), ("status", "OK"), ("point", "0.0")):
            self.assertEqual(self.mmusim("merge", edited(column, cell)).stdout, whole)
        for column, cell in (("time_ns", '"25,825"'), ("ipis", "n/a"), ("status", "unsafe")):
            self.refused(["merge", edited(column, cell)], "x.csv:2:", column)
        self.mmusim("merge", edited("status", "Violation"), status=1)

    def test_files_of_other_inputs_are_refused(self):
        self.shards(*SWEEP)
        before = self.read("1.csv")
        self.write("drop.trace", fixtures.TRACE + "op\n")
        self.refused([*SWEEP, "-o", "1.csv"], "different inputs", "--overwrite")
        self.refused([*SWEEP, "-o", self.write("notes.csv", "my,notes\n")], "--overwrite")
        self.assertEqual((self.read("1.csv"), self.read("notes.csv")), (before, "my,notes\n"))
        self.mmusim(*SWEEP, "--shard", "1/3", "-o", "1.csv", "--overwrite")
        self.refused(["merge", "0.csv", "1.csv", "2.csv"], "1.csv:2:", "different inputs")

    def kill_after_a_point(self, sweep, number):
        journal = self.dir / "s.csv.partial"
        lines = journal.read_bytes().count(b"\n") if journal.exists() else 1
        with subprocess.Popen([MMUSIM, *sweep, "-j1", "-o", "s.csv"], cwd=self.dir,
                              stderr=subprocess.PIPE, text=True,
                              preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
                              ) as process:
            while not journal.exists() or journal.read_bytes().count(b"\n") <= lines:
                self.assertIsNone(process.poll())
                time.sleep(0.001)
            process.send_signal(number)
            message = process.stderr.read()
        self.assertEqual(process.returncode, -number)
        return message

    def test_a_killed_sweep_resumes(self):
        sweep = ["sweep", "drop.trace", "--set", "workload.rounds=500", "--vary", "seed=1..100"]
        self.kill_after_a_point(sweep, signal.SIGKILL)
        self.assertIn("the same command resumes", self.kill_after_a_point(sweep, signal.SIGINT))
        self.assertFalse((self.dir / "s.csv").exists())
        self.refused([*sweep, "--set", "workload.pages=9", "-o", "s.csv"], "different inputs")
        self.assertIn("resuming", self.mmusim(*sweep, "-o", "s.csv").stderr)
        self.assertEqual(self.read("s.csv"), self.mmusim(*sweep).stdout)

    def test_an_interrupted_overwrite_says_how_to_resume(self):
        sweep = ["sweep", "drop.trace", "--set", "workload.rounds=500", "--vary", "seed=1..100"]
        self.write("s.csv", "old")
        self.assertIn("leave out --overwrite",
                      self.kill_after_a_point([*sweep, "--overwrite"], signal.SIGINT))
        self.assertEqual(self.read("s.csv"), "old")
        (self.dir / "s.csv").unlink()
        self.assertIn("resuming", self.mmusim(*sweep, "-o", "s.csv").stderr)

    def test_a_row_cut_short_by_a_full_disk_is_run_again(self):
        whole = self.mmusim(*SWEEP).stdout
        size = len(whole) - 2000
        self.mmusim(*SWEEP, "-o", "s.csv", status=3,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
        self.assertFalse((self.dir / "s.csv").exists())
        self.assertRegex(self.mmusim(*SWEEP, "-o", "s.csv").stderr, r"resuming: 1\d of 18")
        self.assertEqual(self.read("s.csv"), whole)

    @unittest.skipUnless(shutil.which("parallel"), "needs GNU parallel")
    def test_shards_under_gnu_parallel(self):
        subprocess.run(["parallel", "--quote", MMUSIM, *SWEEP, "--shard", "{}/3", "-o", "{}.csv",
                        ":::", "0", "1", "2"], cwd=self.dir, check=True, capture_output=True,
                       env=os.environ | {"HOME": str(self.dir)})
        self.assertEqual(self.mmusim("merge", "0.csv", "1.csv", "2.csv").stdout,
                         self.mmusim(*SWEEP).stdout)

    def test_awkward_text_survives_the_slurm_script_and_the_csv(self):
        self.write(f"{AWKWARD}.yaml", json.dumps({"extends": "e.yaml", "variants": {AWKWARD: {}}}))
        sweep = ["sweep", f"{AWKWARD}.yaml", "--variant", AWKWARD, "--vary", "machine.cpus=2,3,4"]
        self.mmusim(*sweep, "--slurm", "job.sh", "--shards", 2, "-o", f"{AWKWARD}.csv")
        for arguments, task in (([], "0"), ([], "1"), (["merge"], "")):
            subprocess.run(["sh", self.dir / "job.sh", *arguments], cwd="/", check=True,
                           env=os.environ | {"SLURM_ARRAY_TASK_ID": task})
        self.assertEqual(self.read(f"{AWKWARD}.csv"), self.mmusim(*sweep).stdout)
        self.assertEqual(fixtures.rows(self.read(f"{AWKWARD}.csv"))[0]["variant"], "'" + AWKWARD)
        self.assertFalse((self.dir / "pwned").exists())
