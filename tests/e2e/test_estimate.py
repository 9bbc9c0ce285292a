"""`estimate`, the ranges of sweeps and plots, and what seeds and short windows do."""

import csv
import json
import shlex
import subprocess

import fixtures
import harness
from harness import CC, SOURCE

SMALL = ["riscv-batched-unmap", "--set=workload.rounds=3", "--set=workload.pages=32"]
CONTENDED = ["dontneed", "--machine=milan", "--set=workload.threads=8",
             "--set=workload.size=64KiB"]


def sentence(text):
    return " ".join(text.split())


class Estimate(harness.Case):
    def estimate(self, *arguments, status=0):
        return json.loads(
            self.mmusim("estimate", *arguments, "--format=json", status=status).stdout)

    def text(self, *arguments, status=0):
        return sentence(self.mmusim("estimate", *arguments, status=status).stdout)

    def two_variants(self, before, after, trace="compute 1us\nmmap a 1 private\n"):
        self.write("t.trace", trace)
        return self.write("e.yaml", f"workload: t.trace\nvariants:\n  a: {before}\n  b: {after}\n")

    def test_json_surrounds_the_figures_of_run(self):
        result = self.estimate(*SMALL)
        before, after = (run["metrics"] for run in self.runs(*SMALL))
        (change,) = result["changes"]
        self.assertEqual(list(result), ["format", "estimates", "changes"])
        self.assertEqual(list(change), ["from", "to", "metrics", "drivers"])
        time = result["estimates"][1]["metrics"]["time_ns"]
        self.assertTrue(time["low"] < time["value"] == after["time_ns"] < time["high"])
        self.assertEqual(set(result["estimates"][0]["metrics"]["ipis"].values()), {before["ipis"]})
        self.assertAlmostEqual(change["metrics"]["time_ns"]["value"],
                               100 * (after["time_ns"] / before["time_ns"] - 1), places=2)
        self.assertTrue(change["drivers"])

    def test_jobs_do_not_matter_and_the_seed_does(self):
        one, three = (self.estimate(*SMALL, "--samples=9", f"--jobs={jobs}") for jobs in (1, 3))
        self.assertEqual(one, three)
        self.assertNotEqual(one, self.estimate(*SMALL, "--samples=9", "--seed=2"))

    def test_variants_get_the_same_draws(self):
        self.assertIn("'b' takes the same time as 'a', in every draw",
                      self.text(self.two_variants("{}", "{}")))

    def test_what_no_cost_moves_is_exact(self):
        trace = self.write("t.trace", "measure_begin\ncompute 5us\nmeasure_end\n")
        self.assertIn("takes 5.000 us, whatever the costs", self.text(trace))

    def test_sign_and_driver(self):
        # One variant pays a system call of 1 us, and the other computes for 1.1 us.
        costs = "machine.cost.syscall: 1us, machine.cost.vma_change: 0, machine.cost.vma_visit: 0"
        text = self.text(self.two_variants(
            f"{{workload.calls: 0, {costs}}}", f"{{workload.calls: 1, {costs}}}",
            "param calls = 0\nmeasure_begin\nif calls\nmmap a 1 private\nelse\ncompute 1100ns\n"
            "end\nmeasure_end\n"))
        self.assertIn("The sign can flip", text)
        self.assertIn("The cost that matters most is syscall", text)
        self.assertIn("It is faster in every draw.", self.text(*SMALL))

    def test_many_rounds_are_scaled(self):
        many = ["riscv-batched-unmap", "--set=workload.rounds=600", "--set=workload.pages=2"]
        metrics = self.estimate(*many, "--samples=9")["estimates"][0]["metrics"]
        self.assertEqual(set(metrics["shootdowns"].values()), {1200})
        self.assertGreater(metrics["time_ns"]["low"], metrics["time_ns"]["value"] / 2.5)

    def test_scope(self):
        self.assertNotIn("validate", self.text(*SMALL, "--samples=9"))
        text = self.text(*SMALL, "--samples=9", "--set=machine.cpus=8",
                         "--set=machine.remote_fence=ipi")
        self.assertIn("validated with up to 4 CPUs, not 8", text)
        self.assertIn("not validated with machine.remote_fence=ipi", text)
        self.assertIn("no published measurement validates mine", self.text(
            *SMALL, "--samples=9", "--machine", self.write("mine.yaml", "arch: riscv\n")))

    def test_commit_fits_and_repeats(self):
        text = self.mmusim("estimate", *SMALL, "--metric=time_ns,time.flush_handling_ns,ipis",
                           "--format=commit").stdout
        self.assertLessEqual(max(map(len, text.splitlines())), 72)
        self.assertIn("simulated", text)
        command = shlex.split(text[text.index("  mmusim estimate"):].replace("\\\n", ""))
        self.assertEqual(self.mmusim(*command[1:]).stdout, text)

    def test_commit_fits_long_names(self):
        names = ["it's the kernel as it is shipped today", 'the same, but with "batched" unmaps']
        path = self.write("the board's " + "é" * 70 + ".yaml", json.dumps({
            "machine": "visionfive2", "workload": {"extends": "pageout", "rounds": 1},
            "variants": {name: {"kernel.batched_unmap": name != names[0]} for name in names}}))
        text = self.mmusim("estimate", path, "--samples=9", "--format=commit").stdout
        self.assertLessEqual(max(map(len, text.splitlines())), 72)
        self.assertRegex(text, rf"\nipis\n +768 +exact  {names[0]}\n")
        command = shlex.split(text[text.index("  mmusim estimate"):].replace("\\\n", ""))
        self.assertEqual(self.mmusim(*command[1:]).stdout, text)

    def test_a_change_from_zero_is_given_in_figures(self):
        self.assertIn("'after' has 96 batch.deferred, and 'before' has 0 batch.deferred.",
                      self.text(*SMALL, "--samples=9", "--metric=batch.deferred"))

    def test_violations_show_whatever_the_metrics(self):
        trace = self.write("t.trace", fixtures.RACY_TRACE)
        unsafe = [trace, "--set=kernel.omit_flush=munmap", "--metric=ipis", "--samples=9"]
        self.assertIn("UNSAFE", self.text(*unsafe, "--format=commit", status=1))
        metrics = self.estimate(*unsafe, status=1)["estimates"][0]["metrics"]
        self.assertEqual(list(metrics), ["ipis", "violations"])

    def test_late_hits_show(self):
        subprocess.run([*CC, "-shared", "-fPIC", f"-I{SOURCE}/include", "-o",
                        self.dir / "p.so", SOURCE / "examples/lazy-unmap.c"], check=True)
        text = self.text(*CONTENDED, "--set=workload.duration=200us", "--load-policy=./p.so",
                         "--set=kernel.flush_policy=lazy-unmap", "--samples=9", "--metric=ops")
        self.assertIn("a finished call had revoked", text)
        self.assertIn("tlb.late_hits", text)

    def test_bad_options(self):
        self.refused(["estimate", *SMALL, "--metric=ipi"], "unknown metric")
        self.refused(["estimate", *SMALL, "--samples=0"], "--samples")
        self.refused(["estimate", *SMALL, "--format=csv"], "commit")
        self.refused(["sweep", *SMALL, "--samples=9"], "--ranges")
        self.refused(["sweep", *SMALL, "--ranges=ipis", "--format=json"], "csv")

    def test_sweep_has_the_same_ranges_and_merges(self):
        sweep = ["sweep", *SMALL, "--vary=machine.cpus=2,4", "--ranges=time_ns", "--samples=9"]
        self.mmusim(*sweep, "-o", "all.csv", "--plot=p.svg", "--y=time_ns", "--script=p.gp")
        row = list(csv.DictReader(self.read("all.csv").splitlines()))[-1]
        time = self.estimate(*SMALL, "--samples=9")["estimates"][1]["metrics"]["time_ns"]
        self.assertAlmostEqual(float(row["time_ns.low"]), time["low"], places=2)
        self.assertAlmostEqual(float(row["time_ns.high"]), time["high"], places=2)
        self.assertIn("filledcurves", self.read("p.gp"))
        for shard in range(2):
            self.mmusim(*sweep, f"--shard={shard}/2", "-o", f"{shard}.csv")
        self.assertEqual(self.mmusim("merge", "0.csv", "1.csv").stdout, self.read("all.csv"))

    def test_best_says_when_it_cannot_tell(self):
        def best(trace, *options):
            return self.mmusim("sweep", self.write("t.trace", "param way = 0\n" + trace),
                               "--vary=workload.way=0,1", "--best=time_ns", *options).stderr

        call = "measure_begin\nif way\nmmap a 1 private\nelse\ncompute {}\nend\nmeasure_end\n"
        costs = ["--ranges=time_ns", "--set=machine.cost.syscall=100us"]
        self.assertIn("cannot be told from the runner-up", best(call.format("105us"), *costs))
        self.assertNotIn("runner-up", best(call.format("1ms"), *costs))
        noisy = "compute 1us * (1 + way * {}) * random(1, 100) + way * 1ns\n"
        self.assertIn("the seeds differ by more", best(noisy.format(0), "--vary=seed=1..9"))
        self.assertNotIn("runner-up", best(noisy.format(100), "--vary=seed=1..9"))

    def test_seeds_move_only_contended_runs(self):
        short = [*CONTENDED, "--set=workload.duration=1ms"]
        self.assertNotEqual(self.metrics(*short), self.metrics(*short, "--seed=2"))
        self.assertEqual(self.metrics("mprotect-loop"), self.metrics("mprotect-loop", "--seed=2"))

    def test_short_window(self):
        trace = self.write("t.trace", "param pause = 100us\nparam span = 350us\nmeasure_begin\n"
                           "repeat for span\ncompute pause\nop\nend\nmeasure_end\n")
        self.assertIn("raise workload.span", sentence(self.mmusim("run", trace).stdout))
        self.assertIn("raise workload.span", self.mmusim("sweep", trace).stderr)
        self.assertNotIn("settle", self.mmusim("run", trace, "--set=workload.span=50ms").stdout)
        self.assertNotIn("settle", self.mmusim("run", "migrate", "--set=workload.rounds=2").stdout)
