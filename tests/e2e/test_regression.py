"""The experiments of tests/regression meet their expectations and match their saved results."""

import harness


class Regression(harness.Case):
    def test_nothing_has_moved(self):
        experiments = sorted((harness.SOURCE / "tests" / "regression").glob("*.yaml"))
        self.assertTrue(experiments)
        for experiment in experiments:
            with self.subTest(f"{experiment.name}; if a change is meant, run tools/refresh"):
                done = self.mmusim("run", experiment, "--expect", experiment.with_suffix(".json"))
                self.assertIn("expectations met", done.stderr)
