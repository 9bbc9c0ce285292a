"""Flush policies: the hook, the loader and the examples."""

import shlex

import fixtures
from fixtures import example
from harness import SOURCE

RANGED, FULL, DEFERRED, BY_CHANCE, ONLY_THIS_CPU, EVERY_THIRD_FULL, NO_SUCH_ACTION = range(1, 8)

# Another CPU reads the page again 100 us after it was unmapped.
LATE_READ = """\
mmap a 1 private
touch a 0 1 write
threads 1 on 1
  touch a 0 1 read
  compute 200us
  touch a 0 1 read try
end
compute 100us
munmap a 0 1
join
"""


class Policies(fixtures.PolicyCase):
    source = "policy.c"

    def using(self, argument, policy=None):
        return [f"--load-policy={policy or self.policy}", "--set=kernel.flush_policy=test",
                f"--set=kernel.flush_policy_argument={argument}"]

    def drop(self, machine, argument, *options):
        return self.metrics("drop.trace", f"--machine=qemu-{machine}", *self.using(argument),
                            *options)

    def test_a_policy_that_does_as_linux_changes_nothing(self):
        for machine in ("x86-64", "riscv64-sbi", "arm64", "ppc64-radix"):
            self.assertEqual(self.drop(machine, 0) | {"policy.asked": 0},
                             self.metrics("drop.trace", f"--machine=qemu-{machine}"))

    def test_ranged_and_full_override_the_ceiling(self):
        # Four rounds, on each of four CPUs or in one broadcast.
        for machine, ranged, full, cpus in [("x86-64", "invlpg", "cr3_flush", 4),
                                            ("riscv64-ipi", "sfence.va_asid", "sfence.asid", 4),
                                            ("arm64", "tlbi.vale1is", "tlbi.aside1is", 1)]:
            long = self.drop(machine, RANGED, "--set=workload.pages=600")
            short = self.drop(machine, FULL, "--set=workload.pages=1")
            self.assertEqual((long[ranged], long[full]), (4 * cpus * 600, 0))
            self.assertEqual((short[ranged], short[full]), (0, 4 * cpus))

    def test_a_flush_can_stay_on_its_cpu(self):
        for machine in ("x86-64", "riscv64-sbi", "arm64", "ppc64-radix"):
            metrics = self.drop(machine, ONLY_THIS_CPU)
            self.assertEqual([metrics[name] for name in
                              ("shootdowns", "local_flushes", "policy.cpus_skipped")], [0, 4, 12])

    def test_a_deferred_flush_holds_its_frame_and_table(self):
        trace = self.write("late.trace", LATE_READ)
        metrics = self.metrics(trace, *self.using(DEFERRED))
        self.assertEqual((metrics["tlb.late_hits"], metrics["shootdowns"]), (1, 0))

        strict = self.compile("strict", "-DACCEPTS_LATE=false")
        (run,) = self.runs(trace, *self.using(DEFERRED, strict), status=1)
        self.assertEqual([violation["kind"] for violation in run["violations"]],
                         ["late-revocation"])
        self.assertIn("defers the flush",
                      self.mmusim("race", trace, *self.using(DEFERRED, strict), status=1).stdout)

    def test_a_deferred_flush_is_done_in_time(self):
        trace = self.write("late.trace", LATE_READ.replace("200us", "2ms"))
        metrics = self.metrics(trace, *self.using(DEFERRED))
        self.assertEqual([metrics[name] for name in ("tlb.late_hits", "shootdowns", "refused")],
                         [0, 1, 1])

    def test_held_frames_are_given_back_when_memory_is_short(self):
        trace = self.write("t.trace", "memory_limit 64\nmmap a 160 private\nrepeat 4 as i\n"
                           "touch a 40*i 40 write\ndontneed a 40*i 40\nend\n")
        metrics = self.metrics(trace, "--set=kernel.swap=none", *self.using(DEFERRED))
        self.assertEqual(metrics["policy.deferred"], 4)

    def test_accepting_late_revocation_hides_no_other_harm(self):
        (run,) = self.runs(self.write("late.trace", LATE_READ), *self.using(ONLY_THIS_CPU),
                           status=1)
        self.assertIn("freed-frame", [violation["kind"] for violation in run["violations"]])

    def test_no_choice_of_extent_or_deferral_lets_a_frame_go_early(self):
        for machine in ("x86-64", "riscv64-sbi", "arm64", "ppc64-radix"):
            self.mmusim("race", "--workload=random", f"--machine=qemu-{machine}", "--schedules=20",
                        *self.using(BY_CHANCE))

    def sweep(self, *arguments):
        self.mmusim("sweep", *arguments, "-o", "s.csv")
        return fixtures.rows(self.read("s.csv"))

    def test_state_belongs_to_one_run(self):
        rows = self.sweep("drop.trace", "--machine=qemu-arm64", "--vary=seed=1..8", "--jobs=4",
                          *self.using(EVERY_THIRD_FULL))
        self.assertEqual([row["tlbi.aside1is"] for row in rows], ["1"] * 8)

    def test_validate_and_calibrate_load_policies(self):
        self.write("m.csv", "study,metric,value,tolerance_pct\nmemory-calls,ns_per_op,5000,1000\n")
        for command in (["validate"], ["calibrate", "--free=syscall"]):
            self.refused([*command, "m.csv", "--set=kernel.flush_policy=test"], "--load-policy")
            self.mmusim(*command, "m.csv", *self.using(0))

    def test_a_file_cannot_load_code(self):
        for name in ("test", self.policy):
            self.write("p.yaml", f"workload: drop.trace\nkernel:\n  flush_policy: {name}\n")
            self.refused(["run", "p.yaml"], "p.yaml:3", "--load-policy")

    def test_faulty_policies_are_refused(self):
        for path, fragment in [("missing.so", "not a file"), ("drop.trace", "-shared"),
                               (self.compile("old", "-DVERSION=0"), "version 0"),
                               (self.compile("nameless", "-DNAME=0"), ".name"),
                               (self.compile("empty", "-Dmmusim_exported_policy=x"), "no policy"),
                               (self.compile("twin"), "rename one")]:
            self.refused(["run", "drop.trace", *self.using(0), f"--load-policy={path}"], fragment)
        self.refused(["run", "drop.trace", *self.using(NO_SUCH_ACTION)], "chose the action 7")

    def test_a_policy_that_nothing_selects_gets_a_warning(self):
        self.assertIn("--set kernel.flush_policy=skip-idle",
                      self.mmusim("run", "drop.trace", example("skip-idle")).stderr)

    def test_race_catches_the_unsafe_example_and_run_does_not(self):
        arguments = [SOURCE / "examples" / "skip-idle.yaml", example("skip-idle"),
                     "--variant=skip-idle"]
        self.mmusim("run", *arguments)
        report = self.mmusim("race", *arguments, status=1).stdout
        self.assertIn("which the policy left out", report)
        self.assertIn("UNSAFE", self.mmusim(*shlex.split(report.splitlines()[-1])[1:],
                                            status=1).stdout)

    def test_the_adaptive_example_wins_and_loses(self):
        rows = self.sweep(SOURCE / "examples" / "adaptive-ceiling.yaml",
                          example("adaptive-ceiling"))
        linux, adaptive = ([float(row["ns_per_op"]) for row in rows if row["variant"] == variant]
                           for variant in ("linux", "adaptive"))
        ratios = [after / before for before, after in zip(linux, adaptive)]
        self.assertLess(min(ratios), 0.95)
        self.assertGreater(max(ratios), 1.02)

    def test_the_lazy_example_saves_shootdowns(self):
        options = [example("lazy-unmap"), "--set=kernel.flush_policy=lazy-unmap"]
        self.assertEqual(self.metrics("drop.trace", *options)["shootdowns"], 0)
