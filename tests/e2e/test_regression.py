"""Saved results as tests: those of tests/regression, and the pinning of some metrics."""

import json

import fixtures
import harness


class Regression(harness.Case):
    def test_nothing_has_moved(self):
        experiments = sorted((harness.SOURCE / "tests" / "regression").glob("*.yaml"))
        self.assertTrue(experiments)
        for experiment in experiments:
            with self.subTest(f"{experiment.name}; if a change is meant, run tools/refresh"):
                done = self.mmusim("run", experiment, "--expect", experiment.with_suffix(".json"))
                self.assertIn("expectations met", done.stderr)


class Pins(fixtures.Case):
    RUN = ["run", "drop.trace", "--expect", "b.json"]

    def setUp(self):
        super().setUp()
        self.saved = self.metrics("drop.trace")

    def save(self, metrics):
        self.write("b.json", json.dumps({"runs": [{"variant": "default", "metrics": metrics}]}))

    def moved(self, pins):
        done = self.mmusim(*self.RUN, "--pin", pins, status=1)
        return {line.split()[3] for line in done.stderr.splitlines() if " MISS " in line}

    def test_counts_hold_while_times_move(self):
        self.save(self.saved)
        slower = ["--set", "machine.clock=500MHz"]
        self.assertIn("time_ns moved", self.mmusim(*self.RUN, *slower, status=1).stderr)
        self.assertIn("in the pinned metrics (2)",
                      self.mmusim(*self.RUN, *slower, "--pin", "ipis,fences").stderr)
        self.mmusim("sweep", *self.RUN[1:], *slower, "--pin", "counts,-tlb.*,-lock.*")

    def test_names_patterns_and_exceptions(self):
        changed = {"time_ns", "ipis", "tlb.misses", "tlb.l1_hits", "memory.peak_bytes"}
        self.save(self.saved | {name: 2 * self.saved[name] + 1 for name in changed})
        for pins, expected in [("counts", {"ipis", "tlb.misses", "tlb.l1_hits"}),
                               ("fences, TIME_NS", {"time_ns"}),
                               ("tlb.*", {"tlb.misses", "tlb.l1_hits"}),
                               ("counts,-tlb.*,tlb.l?_hits", {"ipis", "tlb.l1_hits"}),
                               ("-counts", {"time_ns", "memory.peak_bytes"})]:
            with self.subTest(pins):
                self.assertEqual(self.moved(pins), expected)

    def test_pins_add_up(self):
        self.save(self.saved | {"ipis": -1})
        self.mmusim(*self.RUN, "--pin=ipis", "--pin=fences", status=1)
        self.mmusim(*self.RUN, "--pin=ipis,fences", "--pin=-ipis")

    def test_each_run_must_have_a_pinned_metric(self):
        self.write("b.json", json.dumps({"runs": [
            {"variant": "default", "point": {"seed": seed}, "metrics": {name: self.saved[name]}}
            for seed, name in (("1", "ipis"), ("2", "fences"))]}))
        sweep = ["sweep", *self.RUN[1:], "--vary=seed=1..2", "--pin=ipis"]
        self.assertIn("seed=2: it was saved with no pinned", self.mmusim(*sweep, status=1).stderr)
        self.assertIn("nothing was compared", self.mmusim(*sweep, "--shard=3/4").stderr)

    def test_a_pin_that_would_check_nothing_is_refused(self):
        self.save({"ipis": self.saved["ipis"]})
        for pins, fragment in [("ipi", "did you mean 'ipis'"), ("x*", "matches no metric"),
                               ("ipis,fences", "has no 'fences'"), ("-ipis", "no metric is left"),
                               ("", "no metric is left")]:
            with self.subTest(pins):
                self.refused([*self.RUN, "--pin", pins], "--pin: ", fragment)
        self.refused(["run", "drop.trace", "--pin", "counts"], "--expect")
