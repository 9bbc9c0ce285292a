"""Files and options: what wins, what is refused, and what gets a warning."""

import csv
import json
import os
import re
import resource
import unittest

import fixtures

BASE = "workload: drop.trace\n"


class Layers(fixtures.Case):
    def test_defaults(self):
        config = self.config("--workload", "drop.trace")
        self.assertEqual(config["machine"]["name"], "qemu-riscv64-sbi")
        self.assertEqual(config["kernel"]["version"], "6.12")
        self.assertEqual(config["kernel"]["flush_ceiling"], 64)
        self.assertEqual(config["workload"]["spinners"], 3)

    def test_nested_and_dotted_keys_are_the_same(self):
        self.write("a.yaml", BASE + "machine: {arch: x86, tlb: {l1_entries: 16}}\n")
        self.write("b.yaml", BASE + "machine.tlb.l1_entries: 16\nmachine.arch: x86\n")
        self.assertEqual(self.config("a.yaml"), self.config("b.yaml"))
        self.assertEqual(self.config("a.yaml")["machine"]["name"], "custom")

    def test_paths_start_at_the_file_that_holds_them(self):
        self.write("deep/soc.yaml", "extends: parts/core.yaml\ncpus: 2\n")
        self.write("deep/parts/core.yaml", "extends: qemu-arm64\nclock: 3GHz\ncpus: 6\n")
        self.write("deep/x.yaml", "extends: ../e.yaml\nmachine: soc\nvariants: {more: }\n")
        runs = self.runs("deep/x.yaml")
        machine = runs[0]["config"]["machine"]
        self.assertEqual([run["variant"] for run in runs], ["ranged", "full", "more"])
        self.assertEqual((machine["arch"], machine["clock"], machine["cpus"]), ("arm64", "3GHz", 2))

    def test_options_beat_variants_which_beat_the_experiment(self):
        self.write("x.yaml", BASE + "machine.cpus: 2\nseed: 5\nvariants:\n"
                   "  a: {machine.cpus: 3, workload.rounds: 2}\n  b: {extends: a, seed: 6}\n")
        a, b = (run["config"] for run in self.runs("x.yaml", "--set", "workload.rounds=7"))
        self.assertEqual((a["machine"]["cpus"], a["workload"]["rounds"], a["seed"]), (3, 7, 5))
        self.assertEqual((b["machine"]["cpus"], b["seed"]), (3, 6))
        self.assertEqual(self.config("x.yaml", "--variant", "b", "--seed", 9)["seed"], 9)

    def test_overrides_outlive_a_new_base(self):
        self.write("x.yaml", "machine: {extends: qemu-riscv64-sbi, cpus: 2}\n"
                   "kernel: {version: 6.12, swap: none}\n"
                   "workload: {extends: drop.trace, pages: 3, rounds: 2}\n")
        self.write("other.trace", "param pages = 1\nop pages\n")
        arguments = ["x.yaml", "--machine", "qemu-x86-64", "--kernel", "linux-6.1",
                     "--workload", "other.trace"]
        config = self.config(*arguments)
        self.assertEqual((config["machine"]["arch"], config["machine"]["cpus"]), ("x86", 2))
        self.assertEqual((config["kernel"]["version"], config["kernel"]["swap"]), ("6.1", "none"))
        self.assertEqual(config["workload"]["pages"], 3)
        self.assertIn("workload.rounds had no effect", self.mmusim("run", *arguments).stderr)

    def test_a_cost_is_the_same_in_a_file_and_in_an_option(self):
        def costs(*options):
            return self.config("drop.trace", *options)["machine"]["cost"]

        self.write("m.yaml", "extends: qemu-arm64\ncost: {context_switch: 2us}\n")
        self.assertEqual(costs("--machine=m.yaml"),
                         costs("--machine=qemu-arm64", "--set=machine.cost.context_switch=2us"))
        self.assertEqual(costs("--machine=m.yaml")["idle_entry"],
                         costs("--machine=qemu-arm64")["idle_entry"])

    def test_per_machine_holds_only_on_that_machine(self):
        self.write("s.yaml", "workload: drop.trace\nper_machine: {Milan: {clock: 1GHz}}\n")
        self.write("t.yaml", "extends: s\n")
        for options, clock in ((["--machine=milan"], "1GHz"), (["--machine=icelake"], "3GHz"),
                               (["--machine=milan", "--set=machine.clock=2GHz"], "2GHz")):
            self.assertEqual(self.config("t.yaml", *options)["machine"]["clock"], clock)
        self.refused(["run", self.write("u.yaml", "per_machine:\n  milam: {cpus: 2}\n")],
                     "u.yaml:2", "milan")

    def test_no_shipped_machine_gives_the_cost_of_a_kernels_work(self):
        def derived(machine):
            costs = self.config("drop.trace", "--machine", machine)["machine"]["cost"]
            return {name for name, cost in costs.items() if cost["origin"] == "measured"}

        work = derived("qemu-x86-64")
        self.assertIn("pte_zap", work)
        for machine in json.loads(self.mmusim("list", "machines", "--format=json").stdout):
            self.assertEqual(derived(machine["name"]), work, machine["name"])

    def test_each_behaviour_has_a_release_and_can_be_turned(self):
        rows = [row for row in json.loads(self.mmusim("list", "params", "--format=json").stdout)
                if row["release"]]
        self.assertGreater(len(rows), 70)
        for row in rows:
            self.assertRegex(row["release"], r"\d\.\d")
            self.assertEqual(row["default"], "auto")
        self.write("t.trace", "mmap a 512 private huge\ntouch a 0 1 read\ntouch a 0 512 write\n")
        key = "--set=kernel.huge_zero_wp_allocates"
        self.assertEqual(self.metrics("t.trace", f"{key}=true")["vmstat.pgfault"], 2)
        self.assertEqual(self.metrics("t.trace", f"{key}=false")["vmstat.pgfault"], 513)
        self.refused(["run", "t.trace", "--set=kernel.uses_bbml3=true"], "other architectures")

    def test_a_machine_of_its_own_is_replaced_whole(self):
        self.write("x.yaml", BASE + "machine: {arch: power, page_size: 64KiB}\n")
        machine = self.config("x.yaml", "--machine", "qemu-arm64")["machine"]
        self.assertEqual((machine["arch"], machine["page_size"]), ("arm64", 4096))

    def test_clusters_and_costs(self):
        self.write("two.yaml", "arch: arm64\nclusters: [{cpus: 2, repeat: 2}, {cpus: 1}]\n"
                   "cost: {syscall: {value: 280.5cycles, origin: published, source: 'a, \"b\"'}}\n")
        self.write("one.yaml", "extends: two.yaml\nclusters: [{cpus: 3, clock: 1.8GHz}]\n")
        self.assertEqual(self.config("drop.trace", "--machine", "two.yaml")["machine"]["cpus"], 5)
        machine = self.config("drop.trace", "--machine", "one.yaml",
                              "--set", "machine.clusters.0.tlb.l1_entries=16")["machine"]
        self.assertEqual(machine["clusters"], [
            {"cpus": 3, "repeat": 1, "clock": "1.8GHz", "tlb": {"l1_entries": 16}}])
        self.assertEqual(machine["cost"]["syscall"],
                         {"value": "280.5cycles", "origin": "published", "source": 'a, "b"'})
        changed = self.config("drop.trace", "--machine", "one.yaml",
                              "--set", "machine.cost.syscall=1.5us")["machine"]
        self.assertEqual(changed["cost"]["syscall"], {"value": "1.5us", "origin": "assumed"})

    def test_the_order_of_keys_does_not_matter(self):
        self.write("a.yaml", BASE + "machine.clusters: [{cpus: 2, clock: 1GHz}]\n"
                   "machine.clusters.1.cpus: 1\nmachine.clusters.1.repeat: 2\n")
        self.write("b.yaml", "machine.clusters.1.repeat: 2\nmachine.clusters.1.cpus: 1\n"
                   "machine.clusters: [{clock: 1GHz, cpus: 2}]\n" + BASE)
        runs = self.runs("a.yaml")
        self.assertEqual(self.runs("b.yaml"), runs)
        self.write("sorted.json", json.dumps({"runs": runs}, sort_keys=True))
        self.assertEqual(self.runs("sorted.json"), runs)

    def test_files_as_people_type_them(self):
        clean = BASE + ("machine: {extends: qemu-riscv64-ipi, svvptc: true, clock: 1500MHz}\n"
                        "kernel: {fault_around: 65536, time_slice: 1500ns, flush_ceiling: 1000}\n"
                        "seed: 1000000\n")
        typed = ("---\nWorkload: 'drop.trace'\n\n"
                 "MACHINE: {Extends: QEMU-riscv64-IPI, svvptc: Yes, clock: 1.5 ghz}  # fast\n"
                 "kernel: {fault-around: 64KiB, time_slice: 1.5us, flush_ceiling: 1_000}\n"
                 "seed: 1e6").replace("\n", "\r\n")
        expected = self.runs(self.write("x.yaml", clean))
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            self.assertEqual(self.runs(self.write("x.yaml", typed.encode(encoding))), expected)

    def test_every_shipped_file_loads(self):
        for kind in ("machine", "kernel"):
            for row in fixtures.rows(self.mmusim("list", kind + "s", "--format", "csv").stdout):
                self.assertTrue(row["description"], row)
                self.write("copy.yaml", self.mmusim("list", kind + "s", row["name"]).stdout)
                shipped, copy = (self.config(self.write("t.trace", "op\n"), "--" + kind, name)
                                 for name in (row["name"], "copy.yaml"))
                self.assertEqual(shipped[kind] | {"name": "copy"}, copy[kind])


class BadInput(fixtures.Case):
    def test_mistakes_in_a_file(self):
        for text, *fragments in [
            ("machine:\n  cpsu: 4", "x.yaml:3:", "did you mean 'machine.cpus'"),
            ("varients: {a: }", "x.yaml:2:", "did you mean 'variants'"),
            ("seed: 1\nSeed: 2", "x.yaml:3:", "duplicate key", "x.yaml:2"),
            ("machine: {cpus: 2}\nmachine.cpus: 3", "x.yaml:3:", "duplicate key"),
            ("machine.cpus: many", "x.yaml:2:", "1 to 4096"),
            ("machine.cpus: 4097", "x.yaml:2:", "out of range"),
            ("machine.cpus: 2.5", "x.yaml:2:", "whole number"),
            ("machine.cpus: [2]", "x.yaml:2:", "a single value"),
            ("machine.cpus:", "x.yaml:2:", "a single value"),
            ("machine.tlb: 64", "x.yaml:2:", "a mapping"),
            ("machine.clock: 2000", "x.yaml:2:", "needs a unit"),
            ("machine.cost.fault: 900", "x.yaml:2:", "needs a unit"),
            ("machine.clusters: [{clock: 1GHz}]", "x.yaml:2:", "cpus: N"),
            ("machine.clusters.5.clock: 1GHz", "x.yaml:2:", "kinds of cluster"),
            ("kernel.swap: fast", "x.yaml:2:", "none, sync or async"),
            ("kernel.per_vma_lock: maybe", "x.yaml:2:", "true or false"),
            ("machine: qemu-x86-64\nkernel.mprotect_flush: pid", "x.yaml:3:", "POWER"),
            ("machine: qemu-arm46", "x.yaml:2:", "did you mean 'qemu-arm64'"),
            ("extends: gone.yaml", "x.yaml:2:", "gone.yaml"),
            ("extends: x.yaml", "x.yaml:2:", "cycle"),
            ("workload.pagse: 1", "x.yaml:2:", "did you mean 'pages'"),
            ("workload.pages: 3ms", "x.yaml:2:", "workload.pages"),
            ("format: 2", "x.yaml:2:", "format 1"),
            ("machine:\n\tcpus: 2", "x.yaml:3:", "tabs"),
            ("seed: *x", "x.yaml:2:", "&x"),
            ("---\nseed: 1", "x.yaml:3:", "second YAML document"),
            ("sweep: {machine.cpus: 8..4}", "x.yaml:2:", "backwards"),
            ("expect: [ipsi < 1]", "x.yaml:2:", "did you mean 'ipis'"),
            ("expect: [later.ipis < 1]", "x.yaml:2:", "no variant is named 'later'"),
            ("expect: [ipis]", "x.yaml:2:", "<="),
        ]:
            with self.subTest(text):
                self.refused(["run", self.write("x.yaml", BASE + text + "\n")], *fragments)

    def test_mistakes_in_options(self):
        self.refused(["run"], "no workload")
        self.refused(["run", "gone.yaml"], "gone.yaml")
        self.refused(["run", self.write("empty.yaml", "# nothing\n")], "empty.yaml:1:", "empty")
        self.refused(["run", self.write("md.yaml", f"```yaml\n{BASE}```\n")], "backquotes")
        self.refused(["run", "e.yaml", "--set", "machine.cpus"], "KEY=VALUE")
        self.refused(["run", "e.yaml", "--set", "machine.cpus="], "no value")
        self.refused(["run", "e.yaml", "--set", "cpus=2"], "did you mean 'machine.cpus'")
        self.refused(["run", "e.yaml", "--variant", "none"], "ranged, full")
        self.refused(["run", "e.yaml", "--format", "xml"], "text, json or csv")
        self.refused(["run", "e.yaml", "--seed", "-1"], "--seed")
        self.refused(["run", "e.yaml", "-o", "drop.trace"], "is an input")
        self.refused(["run", self.write("bad.trace", "op\nmunmap\n")], "bad.trace:2:")

    def test_a_cycle_of_machines(self):
        self.write("a.yaml", "extends: b.yaml\n")
        self.write("b.yaml", "cpus: 2\nextends: ./a.yaml\n")
        self.refused(["run", "e.yaml", "--machine", "a.yaml"], "b.yaml:2:", "cycle")

    @unittest.skipIf("-fsanitize" in os.environ.get("MMUSIM_CC", ""),
                     "ASan reserves more address space than the cap")
    def test_limits_under_a_memory_cap(self):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

        for text, fragment in [("threads 16385\nbarrier b 16385\nend\n", "16384"),
                               ("repeat 16385\nspawn 1 sleep\nend\n", "16384"),
                               ("mmap a 1TiB private\ntouch a 0 1TiB write\n", "more memory")]:
            done = self.mmusim("run", self.write("x.trace", text), status=2, preexec_fn=cap)
            self.assertIn(fragment, done.stderr)

        # The files are not read whole, and the values of the sweep are not built.
        for name in ("huge.yml", "huge.csv"):
            os.truncate(self.dir / self.write(name, ""), 3 << 30)
        for arguments, fragment in [(["run", "huge.yml"], "1024 KiB"),
                                    (["plot", "huge.csv"], "huge.csv:1: a NUL byte"),
                                    (["merge", "huge.csv"], "huge.csv:1: a NUL byte")]:
            self.assertIn(fragment, self.mmusim(*arguments, status=2, preexec_fn=cap).stderr)
        self.assertIn("2000000 points", self.mmusim(
            "sweep", "e.yaml", "--vary=seed=1..1000000", status=2,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (32 << 20, 32 << 20))
        ).stderr)

    def test_limits(self):
        def limit_time():
            resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

        doubling = "".join(f"k{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(28))
        for text, fragment in [("#" * (1 << 20) + "\n", "limit"), ("[" * 40000, "limit of 32"),
                               ("k: &a0 x\n" + doubling, "aliases")]:
            done = self.mmusim("run", self.write("x.yaml", text), status=2, preexec_fn=limit_time)
            self.assertIn(fragment, done.stderr)


class Warnings(fixtures.Case):
    def warnings(self, *arguments):
        return self.mmusim("run", *arguments).stderr

    def test_keys_that_took_effect_get_none(self):
        self.assertEqual(self.warnings("e.yaml"), "")

    def test_a_guard_that_was_never_reached(self):
        self.assertIn("no gathers overlapped",
                      self.warnings("e.yaml", "--set", "kernel.guards.nested_gather=false"))

    def test_a_guard_that_was_reached(self):
        self.assertEqual(self.warnings("--workload", "pageout", "--set", "workload.rounds=2",
                                       "--set", "kernel.guards.batched_pending=true"), "")

    def test_every_kernel_switch_takes_auto(self):
        (run,) = self.runs("--workload", "mprotect-loop", "--set", "kernel.swap=auto")
        self.assertEqual(run["config"]["kernel"]["swap"], "sync")

    def test_sbi_fences_ignore_the_ceiling(self):
        self.assertRegex(self.warnings("e.yaml", "--machine", "qemu-riscv64-sbi"),
                         r"^mmusim: warning: e.yaml:\d: kernel.flush_ceiling had no effect: .*SBI")

    def test_local_flushes_follow_the_ceiling(self):
        self.assertEqual(self.warnings("e.yaml", "--machine", "qemu-riscv64-sbi",
                                       "--set", "workload.spinners=0"), "")

    def test_one_variant_that_uses_a_key_is_enough(self):
        self.write("x.yaml", BASE + "kernel.flush_ceiling: 2\n"
                   "variants: {sbi: , ipi: {machine.remote_fence: ipi}}\n")
        self.assertEqual(self.warnings("x.yaml"), "")

    def test_a_key_of_another_architecture(self):
        self.assertIn("applies to x86", self.warnings("e.yaml", "--set", "machine.pcid=no"))

    def test_own_kernel_files_are_warned_about_but_not_machines_or_results(self):
        self.write("k.yaml", "batched_unmap: false\n")
        self.write("m.yaml", "pcid: false\n")
        self.assertIn("k.yaml:1:", self.warnings("drop.trace", "--kernel=k.yaml", "-o", "r.json"))
        self.assertEqual(self.warnings("drop.trace", "--machine", "m.yaml"), "")
        self.assertEqual(self.warnings("r.json"), "")

    def test_variants_made_equal(self):
        self.assertIn("'ranged' and 'full' are the same",
                      self.warnings("e.yaml", "--set", "kernel.flush_ceiling=8"))

    def test_windows_that_never_open(self):
        self.write("m.csv", "study,metric,value,role\ndrop.trace,ops,4,report\n")
        for command in (["run", "e.yaml"], ["sweep", "e.yaml"], ["validate", "m.csv"],
                        ["measure", "drop.trace", "--set=workload.spinners=0"]):
            self.assertIn("warning: drop.trace: a run measured nothing",
                          self.mmusim(*command, "--set=workload.rounds=0").stderr)
            self.assertNotIn("warning", self.mmusim(*command).stderr)
        self.assertEqual(self.warnings(self.write("t.trace", "measure_begin\nop\n")), "")

    def test_keys_of_a_table_of_measurements(self):
        self.write("m.csv", "study,set,metric,value,tolerance_pct\n"
                   "drop.trace,kernel.flush_ceiling=2 workload.pages=4,ns_per_op,5us,1000\n")
        for command in (["validate"], ["calibrate", "--free=syscall", "-o", "out.yaml"]):
            done = self.mmusim(*command, "m.csv", "--set=machine.pcid=no")
            self.assertEqual(re.findall(r"warning: (\S+ \S+) had no effect", done.stderr),
                             ["--set: machine.pcid", "m.csv:2: kernel.flush_ceiling"])


class LetterCase(fixtures.Case):
    def setUp(self):
        super().setUp()
        self.write("t.trace", "param n = 1\nparam N = 2\nparam Big = 0\nparam BIG = 0\n"
                              "param more = 0\nop 100 * N + n + more\n")

    def test_the_exact_name_of_a_parameter_wins(self):
        for sets, ops in [(["N=7"], 701), (["n=7"], 207), (["N=7", "n=3"], 703), (["MORE=5"], 206)]:
            self.assertEqual(
                self.metrics("t.trace", *(f"--set=Workload.{one}" for one in sets))["ops"], ops)
        self.write("e.yaml", "workload: {Extends: t.trace, N: 4}\n")
        self.assertEqual(self.metrics("e.yaml")["ops"], 401)
        self.write("r.json", self.mmusim("run", "e.yaml", "--format=json").stdout)
        self.assertEqual(self.metrics("r.json")["ops"], 401)
        table = self.mmusim("sweep", "--workload=t.trace", "--vary=workload.N=3,5").stdout
        self.assertEqual([row["ops"] for row in csv.DictReader(table.splitlines())], ["301", "501"])

    def test_one_parameter_does_not_displace_the_sweep_of_its_twin(self):
        def ops(*arguments):
            table = self.mmusim("sweep", *arguments).stdout
            return [row["ops"] for row in csv.DictReader(table.splitlines())]

        self.write("e.yaml", "workload: t.trace\nsweep: {workload.N: '3,5', workload.more: 1..1}\n")
        self.assertEqual(ops("e.yaml", "--set=workload.n=7"), ["308", "508"])
        self.assertEqual(ops("e.yaml", "--set=workload.N=7", "--set=workload.MORE=2"), ["703"])
        self.assertEqual(ops("--workload=t.trace", "--set=workload.n=7", "--vary=workload.N=3,5"),
                         ["307", "507"])
        self.write("f.yaml", "extends: e.yaml\nsweep: {workload.n: '3,5'}\n")
        for arguments in (["e.yaml", "--vary=workload.n=1,2"], ["f.yaml"]):
            self.assertIn("cannot both be varied",
                          self.mmusim("sweep", *arguments, status=2).stderr)

    def test_what_has_two_readings_is_refused(self):
        self.refused(["run", "t.trace", "--set=workload.big=1"], "did you mean")
        self.write("e.yaml", "workload: {extends: t.trace, more: 1}\nworkload.More: 2\n")
        self.refused(["run", "e.yaml"], "duplicate key")
