"""mmusim validate: the published measurements, its arithmetic, and mistakes in a table."""

import csv
import io
import json
import os
import re
import statistics
import unittest

import harness

HEADER = "study,machine,set,variant,metric,compare,value,role,tolerance_pct\n"

# (study, machine, set, variant), with the most that the error may grow to. See docs/validation.md.
KNOWN_MISSES = {
    ("riscv-batched-unmap", "unmatched", "workload.sleepers=0", "before"): 10,
    ("riscv-vma-lock", "th1520", "workload.threads=8", ""): 30,
    ("x86-dontneed-scaling", "milan", "workload.threads=64", ""): 30,
    ("x86-fault-scaling", "icelake", "workload.threads=12", "before"): 40,
    ("x86-fault-scaling", "icelake", "workload.threads=12", "after"): 45,
}
LEFT_OUT_MEDIAN = 33  # the most that it may grow to; the aim is 30

# A round takes 8 us before and 2 us after.
TRACE = """\
param work = 8us
param rounds = 10
param warmup = 0
repeat warmup
  compute 1s
end
measure_begin
repeat rounds
  compute work
  op
end
measure_end
"""
STUDY = """\
workload: ./work.trace
variants:
  before: {}
  after: {workload.work: 2us}
"""


class Published(harness.Case):
    @unittest.skipIf("-fsanitize" in os.environ.get("MMUSIM_CC", ""),
                     "the figures are the same in every build, and the plain one checks them")
    def test_every_row(self):
        done = self.mmusim("validate", "--format", "json", status=1 if KNOWN_MISSES else 0)
        result = json.loads(done.stdout)
        rows = result["rows"]
        table = harness.SOURCE / "configs" / "measurements" / "hardware.csv"
        self.assertEqual(len(rows), len(table.read_text().splitlines()) - 1)

        misses = {(row["study"], row["machine"], row["set"], row["variant"]): row
                  for row in rows if row["verdict"] not in ("ok", "")}
        self.assertEqual(set(misses), set(KNOWN_MISSES), "after a change to the model: tools/refit")
        for key, row in misses.items():
            self.assertEqual(row["verdict"], "miss")
            self.assertLess(abs(row["error_pct"]), KNOWN_MISSES[key])

        for on_power9, limit in ((True, 5), (False, 15)):
            errors = [abs(row["error_pct"]) for row in rows
                      if row["role"] == "predict" and (row["machine"] == "power9") == on_power9]
            self.assertLessEqual(statistics.median(errors), limit)

        page = (harness.SOURCE / "docs" / "validation.md").read_text(encoding="utf-8")
        for role, name in (("fit", "fitted"), ("predict", "predicted")):
            (shown,) = re.findall(rf"^{name} +(\d+) of (\d+) +([\d.]+)% +([\d.]+)%", page,
                                  re.MULTILINE)
            keys = ("within_tolerance", "rows", "median_error_pct", "worst_error_pct")
            for old, key in zip(shown, keys, strict=True):
                self.assertAlmostEqual(float(old), result["summary"][role][key], delta=0.06,
                                       msg="run tools/refresh validation")

        for study in result["left_out"]["studies"]:
            (shown,) = re.findall(rf"^{study['study']} +[ABC]? +\d+ +(\d+)%", page, re.MULTILINE)
            self.assertAlmostEqual(int(shown), study["error_pct"], delta=0.6, msg=study["study"])
        self.assertLessEqual(result["left_out"]["median_error_pct"], LEFT_OUT_MEDIAN)

        listed = {machine["name"]: machine for machine in json.loads(
            self.mmusim("list", "machines", "--format=json").stdout) if machine["left_out_studies"]}
        for machine in result["left_out"]["machines"]:
            shown = listed.pop(machine["machine"])
            self.assertEqual(shown["left_out_studies"], machine["studies"])
            self.assertAlmostEqual(shown["left_out_error_pct"], machine["error_pct"], delta=0.6,
                                   msg="run tools/refresh validation")
        self.assertEqual(listed, {})

    def test_leaving_out_forgets_the_fit(self):
        shipped, left_out = (json.loads(self.mmusim("validate", "--only=power-local-ceiling",
                                                    "--format=json", *more).stdout)
                             for more in ([], ["--left-out"]))
        self.assertNotIn("left_out", shipped)
        ratios = [row["simulated"] / row["value"] for row in left_out["rows"]]
        (study,) = left_out["left_out"]["studies"]
        self.assertAlmostEqual(study["error_pct"],
                               statistics.median(100 * max(r, 1 / r) - 100 for r in ratios), 0)
        self.assertGreater(study["error_pct"], 5 * shipped["summary"]["fit"]["median_error_pct"])
        # Of the six sizes, only 34 and 64 pages changed by 5%.
        self.assertEqual(left_out["left_out"]["changes"], 2)
        self.assertEqual(left_out["left_out"]["machines"],
                         [{"machine": "power9", "studies": 1, "error_pct": study["error_pct"]}])
        self.mmusim("validate", "--only=power-local-ceiling", "--left-out", "--plot=v.svg")
        self.assertIn(f"the median study is off by {study['error_pct']:.0f}%", self.read("v.svg"))
        self.assertNotIn("tolerance", self.read("v.svg"))
        self.assertEqual(left_out["left_out"]["architecture_error_pct"],
                         {"power": study["error_pct"]})
        errors = [100 * max(a / b, b / a) - 100 for a, b in zip(ratios[::2], ratios[1::2])]
        self.assertAlmostEqual(left_out["left_out"]["change_error_pct"],
                               statistics.median(errors), 0)
        self.refused(["validate", "--left-out", "m.csv"], "leave out FILE")

    def test_leaving_out_forgets_costs_from_the_scored_source(self):
        """Graviton3's page_clear is published, but in the mail of huge-fault."""
        row = "huge-fault,graviton3,ops_per_s,1,report"
        table = self.write("m.csv", "study,machine,metric,value,role,priors\n"
                           f"{row},page_clear=640ns\n{row},page_clear=auto page_clear=640ns\n")
        kept, forgotten = json.loads(self.mmusim("validate", table, "--format=json").stdout)["rows"]
        self.assertGreater(kept["simulated"], 5 * forgotten["simulated"])
        fits = (harness.SOURCE / "configs" / "measurements" / "left-out.csv").read_text()
        self.assertRegex(fits, r"\ngraviton3,page_clear=auto ")

    def test_steady_rounds_stand_for_all(self):
        study = ("validate", "--machine=snapdragon888", "--set=workload.rounds=1000",
                 "--format=json")
        short, full = (json.loads(self.mmusim(*study, *more, status=1).stdout)["rows"]
                       for more in ([], ["--every-round"]))
        for scaled, exact in zip(short, full, strict=True):
            self.assertEqual((scaled["scaled_from_rounds"], exact["scaled_from_rounds"]),
                             (200, None))
            self.assertAlmostEqual(scaled["simulated"] / exact["simulated"], 1, delta=0.002)


class Tables(harness.Case):
    def setUp(self):
        super().setUp()
        self.write("lab/work.trace", TRACE)
        self.write("lab/study.yaml", STUDY)

    def table(self, *rows):
        return self.write("lab/m.csv", HEADER + "".join(f"study.yaml,{row}\n" for row in rows))

    def result(self, table, *options, status=0):
        done = self.mmusim("validate", table, "--format=json", *options, status=status)
        return json.loads(done.stdout)

    def test_comparisons(self):
        table = self.table(",,before,time_ns,value,100000,fit,25",
                           ",,after,ns_per_op,value,2us,fit,1",
                           ",,after,time.user_ns,share,100,fit,1",
                           ",,,time_ns,saved,75%,predict,1",
                           ",,,ops_per_s,gain,250,predict,25",
                           ",,,time_ns,extra,-50000,predict,25",
                           ",,,ipis,saved,0,report,")
        result = self.result(table)
        self.assertEqual([(row["simulated"], row["error_pct"]) for row in result["rows"]],
                         [(80000, -20), (2000, 0), (100, 0), (75, 0), (300, 20), (-60000, -20),
                          (None, None)])
        self.assertEqual(result["summary"], {
            "fit": {"rows": 3, "within_tolerance": 3, "median_error_pct": 0, "worst_error_pct": 20},
            "predict": {"rows": 3, "within_tolerance": 3, "median_error_pct": 20,
                        "worst_error_pct": 20}})

    def test_a_miss_is_a_finding_unless_only_reported(self):
        self.mmusim("validate", self.table(",,before,ops,value,20,report,"))
        for role in ("fit", "predict"):
            done = self.mmusim("validate", self.table(f",,before,ops,value,20,{role},49"), status=1)
            self.assertRegex(done.stdout, rf"20 +10 +-50\.0% +49% +{role} +MISS")

    def test_a_violation_is_a_miss(self):
        table = self.write("m.csv", HEADER + "mprotect.trace,,kernel.omit_flush=mprotect,,ops,,1,,")
        self.write("mprotect.trace", "mmap a 1 private\ntouch a 0 1 write\nmprotect a 0 1 none\n"
                                     "touch a 0 1 write try\nop\n")
        self.assertEqual(self.result(table, status=1)["rows"][0]["verdict"], "unsound")

    def test_totals_are_scaled_and_rates_are_not(self):
        table = self.table(",workload.rounds=1000,before,time_ns,value,8ms,fit,0.001",
                           ",workload.rounds=1000,before,ns_per_op,value,8us,fit,0.001")
        self.assertIn("Scaled up from 200 steady rounds", self.mmusim("validate", table).stdout)
        self.assertNotIn("Scaled", self.mmusim("validate", table, "--every-round").stdout)

    def test_priors_replace_fitted_costs_and_not_published_ones(self):
        self.write("lab/call.trace", "mmap a 1 private\nmeasure_begin\npost p\nmeasure_end\n")
        self.write("lab/board.yaml", "arch: x86\ncost: {syscall: {value: 1us, origin: fitted}, "
                                     "pipe: {value: 20ns, origin: published}}\n")
        head = "study,machine,metric,value,priors\ncall.trace,board.yaml,time_ns,320,"
        (row,) = self.result(self.write("lab/m.csv", head + "syscall=300ns pipe=9us"))["rows"]
        self.assertEqual(row["simulated"], 320)
        self.refused(["validate", self.write("lab/m.csv", head + "syscal=1ns")], "m.csv:2", "COST=")

    def test_choosing_rows(self):
        table = self.table("milan,,before,ops,value,10,fit,1", "power9,,before,ops,value,99,fit,1")
        self.assertEqual(len(self.result(table, "--machine=milan")["rows"]), 1)
        self.assertEqual(len(self.result(table, "--only=MILAN", "--machine=rk3399")["rows"]), 1)
        self.refused(["validate", table, "--machine=rk3399"], "no rows for 'rk3399'", "--only")
        self.refused(["validate", table, "--only=milam"], "did you mean 'milan'")

    def test_csv_output_is_a_table_again(self):
        self.mmusim("validate", self.table(",,,time_ns,extra,-60000,fit,1"), "-o", "lab/out.csv")
        (row,) = csv.DictReader(io.StringIO(self.read("lab/out.csv")))
        self.assertEqual((row["simulated"], row["verdict"]), ("-60000", "ok"))
        self.mmusim("validate", "lab/out.csv")

    def test_a_table_as_a_spreadsheet_saves_it(self):
        text = "\ufeffValue;Study;Metric;Variant;Note\r\n\r\n8000,0;study.yaml;NS_PER_OP;Before;"
        (row,) = self.result(self.write("lab/m.csv", text))["rows"]
        self.assertEqual((row["error_pct"], row["role"], row["tolerance_pct"]), (0, "fit", 10))
        self.refused(["validate", self.write("lab/m.csv", text.replace("8000,0", "8.000"))],
                     "m.csv:3", "two readings")

    def test_a_comma_between_tabs(self):
        text = "study\tvariant\tmetric\tvalue\nstudy.yaml\tbefore\tns_per_op\t"
        self.refused(["validate", self.write("lab/m.csv", text + "8,000")],
                     "m.csv:2", "two readings")
        (row,) = self.result(self.write("lab/m.csv", text + "8000,000"))["rows"]
        self.assertEqual(row["error_pct"], 0)

    def test_a_column_that_looks_like_a_missing_one(self):
        for header, name in [("variance", "variant"), ("Comparison", "compare"),
                             ("tol", "tolerance_pct")]:
            table = self.write("lab/m.csv", f"study,metric,value,{header}\nwork.trace,ops,10,1\n")
            self.refused(["validate", table], f"'{header}' looks like '{name}'", "rename")
            self.write(table, f"study,metric,value,{header},{name}\nwork.trace,ops,10,1,\n")
            self.mmusim("validate", table)

    def test_a_run_that_stops_at_its_bound_is_refused(self):
        for bound in ["run.max_time=40us", "run.max_events=8"]:
            table = self.table(f",{bound},before,ns_per_op,value,8us,fit,50")
            for command in [["validate"], ["calibrate", "--free=syscall", "-o", "out.yaml"]]:
                self.refused([*command, table], "m.csv:2", "stopped at its bound")

    def test_plot(self):
        self.write("lab/`touch x`'.yaml", "arch: x86\n")
        table = self.table("`touch x`'.yaml,,before,ops,value,10,fit,1")
        self.mmusim("validate", table, "--plot", "v.svg")
        self.assertIn("`touch x`", self.read("v.svg"))
        self.assertFalse((self.dir / "x").exists())
        self.mmusim("validate", self.table(",,before,ops,value,0,report,"), "--plot", "v.svg")

    def test_mistakes_name_their_line(self):
        for row, fragment in [(",,before,time_sn,value,1,fit,5", "did you mean 'time_ns'"),
                              (",,before,ops,ratio,1,fit,5", "compare"),
                              (",,before,ops,value,1,train,5", "role"),
                              (",,before,ops,value,many,fit,5", "not a number"),
                              (",,before,ops,value,0,fit,5", "report"),
                              (",,before,ops,value,1,fit,-5", "tolerance_pct"),
                              (",,before,ops,saved,1,fit,5", "leave variant empty"),
                              (",,,ops,value,1,fit,5", "before, after"),
                              (",work,before,ops,value,1,fit,5", "KEY=VALUE"),
                              (",workload.wrok=1us,before,ops,value,1,fit,5", "'work'"),
                              ("milam,,before,ops,value,1,fit,5", "did you mean 'milan'")]:
            with self.subTest(row):
                self.refused(["validate", self.table(row)], "lab/m.csv:2: ", fragment)
        self.refused(["validate", self.write("m.csv", HEADER)], "no measurements")
        self.refused(["validate", self.write("m.csv", "study,metric,value,rolle\na,ops,1,fit\n")],
                     "rolle")

    def test_inputs_are_not_overwritten(self):
        table = self.table(",,before,ops,value,10,fit,1")
        for path in (table, "lab/study.yaml", "lab/work.trace"):
            self.refused(["validate", table, "-o", path], path)
