"""Files that mmusim 0.1.0 made still open whole. Never make those in tests/compat again.

They come from the experiment in fixtures.py, a fit to two rows, and recordings/demo.strace. Later
versions add keys and metrics and correct times, so only stated values and exact counts are held.
"""

import json
import re
import subprocess

import fixtures
from harness import CC, SOURCE

RELEASED = SOURCE / "tests" / "compat" / "0.1.0"
RESULT = RELEASED / "result.json"
SHARDS = [RELEASED / f"shard-{shard}.csv" for shard in range(2)]
# Four calls drop eight pages each on four CPUs.
COUNTS = {"ops": 4, "shootdowns": 4, "ipis": 4 * 3, "fences": 4 * 4 * 8}


class Released(fixtures.Case):
    def assert_holds(self, new, old, path=""):
        if not isinstance(old, dict):
            self.assertEqual(new, old, path)
            return
        for key, value in old.items():
            self.assertIn(key, new, path)
            self.assert_holds(new[key], value, f"{path}.{key}")

    def test_a_result_runs_again_and_plots(self):
        (old,) = json.loads(RESULT.read_text())["runs"]
        (new,) = self.runs(RESULT)
        self.assert_holds(new["config"], old["config"])
        self.assert_holds(new["metrics"], COUNTS)
        self.assertLessEqual(set(old["metrics"]), set(new["metrics"]))
        self.assertIn("Machine: qemu-riscv64-ipi. Kernel: linux-6.12. Workload: drop.",
                      self.mmusim("plot", RESULT, "--x", "cpu").stdout)

    def test_a_baseline_is_compared(self):
        done = self.mmusim("run", "e.yaml", "--variant=ranged", "--set=workload.pages=9",
                           "--expect", RESULT, status=1)
        moved = set(re.findall(r"ranged: (\S+) moved", done.stderr))
        self.assertEqual(moved & set(COUNTS), {"fences"})
        self.assertIn("fences moved from 128 to 144", done.stderr)
        self.assertLessEqual(moved, set(json.loads(RESULT.read_text())["runs"][0]["metrics"]))

    def test_shards_merge_and_plot(self):
        done = self.mmusim("merge", *reversed(SHARDS), "-o", "s.csv", "--best", "max:fences")
        self.assertEqual(fixtures.rows(self.read("s.csv")),
                         [row for shard in SHARDS for row in fixtures.rows(shard.read_text())])
        self.assertIn("for ranged: 128 at machine.cpus=4", done.stdout)
        self.assertIn("CPUs (machine.cpus)", self.mmusim("plot", "s.csv").stdout)

    def test_a_calibrated_machine_keeps_its_costs(self):
        board = RELEASED / "board.yaml"
        costs = re.findall(r"^  (\w+): {value: (\S+), origin: (\w+)", board.read_text(), re.M)
        machine = self.config("drop.trace", "--machine", board)["machine"]
        self.assertEqual(len(costs), 50)
        self.assert_holds(machine["cost"], {name: {"value": value, "origin": origin}
                                            for name, value, origin in costs})
        self.assert_holds(machine, {"cpus": 4, "asid_bits": 0, "clock": "1.5GHz"})

    def test_an_imported_trace_makes_its_calls(self):
        trace = RELEASED / "imported.trace"
        metrics = self.metrics(trace, "--machine=milan")
        for call in ("munmap", "mprotect", "mremap"):
            lines = re.findall(rf"^ *{call} ", trace.read_text(), re.M)
            self.assertEqual(metrics[f"stall.{call}.count"], len(lines))
        self.assertEqual(metrics["refused"], 0)

    def test_a_policy_built_against_the_released_header(self):
        subprocess.run([*CC, "-shared", "-fPIC", f"-I{RELEASED / 'include'}", RELEASED / "policy.c",
                        "-o", self.dir / "p.so"], check=True)
        metrics = self.metrics("e.yaml", "--variant=ranged", "--load-policy=p.so",
                               "--set=kernel.flush_policy=released")
        # Each of the four flushes is full, and leaves out one of the four CPUs.
        self.assert_holds(metrics, {"ipis": 4 * 2, "fences": 4 * 3, "policy.cpus_skipped": 4})

    def test_a_released_policy_is_not_asked_about_batched_reclaim(self):
        trace = self.write("t.trace", "mmap a 8 private\ntouch a 0 8 write\nmeasure_begin\n"
                           "migrate a 0 8\nmeasure_end\n")
        for headers in (RELEASED / "include", SOURCE / "include"):
            subprocess.run([*CC, "-shared", "-fPIC", f"-I{headers}", RELEASED / "policy.c",
                            "-o", self.dir / "p.so"], check=True)
            metrics = self.metrics(trace, "--machine=qemu-riscv64-ipi", "--load-policy=p.so",
                                   "--set=kernel.flush_policy=released")
            self.assert_holds(metrics, {"batch.deferred": 8, "policy.asked": 0})
