"""Tables and results are written and read a piece at a time, with the same outcome as if whole."""

import json
import os
import resource
import unittest

import fixtures
from harness import SANITIZED

# Its JSON is longer than the 4 MiB that a sweep holds in memory.
SWEEP = ["sweep", "drop.trace", "--vary=workload.pages=1..3", "--vary=seed=1..50"]
# So is the table of this one.
LONG_SWEEP = ["sweep", "op.trace", "--vary=seed=1..7000"]


def limit(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


class Writing(fixtures.Case):
    def test_json_has_each_run_in_order_whatever_the_jobs(self):
        self.mmusim(*SWEEP, "--jobs=3", "-o", "s.json")
        self.assertGreater(len(self.read("s.json")), 4 << 20)
        self.assertEqual(self.read("s.json"), self.mmusim(*SWEEP, "-j1", "--format=json").stdout)
        runs = json.loads(self.read("s.json"))["runs"]
        self.assertEqual([run.pop("point") for run in runs],
                         [{"workload.pages": str(pages), "seed": str(seed)}
                          for pages in (1, 2, 3) for seed in range(1, 51)])
        self.assertEqual(runs[51:52], self.runs("drop.trace", "--set=workload.pages=2", "--seed=2"))

    def test_json_without_some_points_is_whole(self):
        for spinners, kept in (("9,1,8,2,7", ["1", "2"]), ("8,9", [])):
            done = self.mmusim("sweep", "drop.trace", f"--vary=workload.spinners={spinners}",
                               "--format=json", status=2)
            self.assertEqual([run["point"]["workload.spinners"]
                              for run in json.loads(done.stdout)["runs"]], kept)

    def test_a_long_table_resumes_and_merges(self):
        self.write("op.trace", "op\n")
        whole = self.mmusim(*LONG_SWEEP).stdout
        self.assertGreater(len(whole), 4 << 20)
        header, *rows = whole.splitlines(keepends=True)
        self.write("s.csv.partial", header + "".join(rows[:0:-1]) + rows[0][:100])
        self.assertIn("6999 of 7000", self.mmusim(*LONG_SWEEP, "-o", "s.csv").stderr)
        self.assertEqual(self.read("s.csv"), whole)
        self.write("odd.csv", header + "".join(rows[::-2]))
        self.assertEqual(self.mmusim("merge", "odd.csv", "s.csv").stdout, whole)

    def test_the_output_may_be_named_by_its_descriptor(self):
        usual = {key: value for key, value in os.environ.items() if key != "TMPDIR"}
        with open(self.dir / "s.json", "w") as file:
            self.mmusim(*SWEEP, "--format=json", f"--output=/dev/fd/{file.fileno()}", env=usual,
                        pass_fds=[file.fileno()])
        self.assertEqual(len(json.loads(self.read("s.json"))["runs"]), 150)

    def test_a_failure_leaves_the_old_file_and_no_other(self):
        self.mmusim(*SWEEP, "-o", "s.json")
        size = len(self.read("s.json"))
        self.write("s.json", "old")
        before = sorted(os.listdir(self.dir))
        usual = {key: value for key, value in os.environ.items() if key != "TMPDIR"}
        for room, more, message in [(1 << 20, {}, f"a temporary file in {self.dir.resolve()}:"),
                                    (size - 1, {}, "s.json: cannot write it"),
                                    (size, {"TMPDIR": "gone"}, "a temporary file in gone:")]:
            with self.subTest(message):
                done = self.mmusim(*SWEEP, "-o", "s.json", status=3, env=usual | more,
                                   preexec_fn=limit(resource.RLIMIT_FSIZE, room))
                self.assertIn(message, done.stderr)
                self.assertEqual((self.read("s.json"), sorted(os.listdir(self.dir))),
                                 ("old", before))

    @unittest.skipIf(SANITIZED, "ASan reserves more address space than the cap")
    def test_a_result_may_be_larger_than_the_memory(self):
        sweep = [*SWEEP[:-1], "--vary=seed=1..400", "--jobs=1"]
        for command in ([*sweep, "-o", "s.json"], [*sweep, "--expect", "s.json"]):
            self.mmusim(*command, preexec_fn=limit(resource.RLIMIT_DATA, 40 << 20))
        self.assertGreater((self.dir / "s.json").stat().st_size, 40 << 20)
        self.write("cr.json", self.read("s.json").replace("\n", "\r"))
        self.mmusim("plot", "cr.json", "--script", "p.gp",
                    preexec_fn=limit(resource.RLIMIT_DATA, 40 << 20))

    @unittest.skipIf(SANITIZED, "ASan reserves more address space than the cap")
    def test_more_jobs_than_the_address_space_holds(self):
        done = self.mmusim(*SWEEP, "--jobs=64", preexec_fn=limit(resource.RLIMIT_AS, 256 << 20))
        self.assertEqual(done.stdout, self.mmusim(*SWEEP).stdout)


class Reading(fixtures.Case):
    SWEEP = [*SWEEP[:-1], "--vary=seed=1..20"]

    def script(self, content):
        self.mmusim("plot", self.write("table", content), "--script", "p.gp")
        return self.read("p.gp")

    def test_a_file_of_many_pieces_reads_the_same_however_it_was_saved(self):
        table = self.mmusim(*self.SWEEP).stdout
        result = self.mmusim(*self.SWEEP, "--format=json").stdout
        reordered = json.dumps(dict(reversed(json.loads(result).items())))
        expected = self.script(table)
        for text in (table, result):
            for saved in (text.replace("\n", "\r\n").encode("utf-8-sig"), text.replace("\n", "\r"),
                          text.encode("utf-16"), text.rstrip(), "\n" + text + "\n" * 50000):
                self.assertEqual(self.script(saved), expected)
        self.assertEqual(self.script(reordered), expected)
        annotated = json.dumps({"notes": ["a note"] * 9000} | json.loads(result), indent=1)
        self.assertEqual(self.script(annotated), expected)

    def test_a_cell_may_span_pieces(self):
        note = '"' + 'a ""µ"",\n' * 9000 + '"'
        self.assertEqual(self.script(f"variant,note,ipis,fences\na,{note},1,2\nb,{note},3,4\n"),
                         self.script("variant,note,ipis,fences\na,,1,2\nb,,3,4\n"))

    def test_a_late_fault_is_given_its_line(self):
        for form, fault in (("csv", b"\xff"), ("csv", b"a,b"), ("json", b"\xff"), ("json", b"?")):
            lines = self.mmusim(*self.SWEEP, f"--format={form}").stdout.encode().splitlines()
            for line in (len(lines) - 9, len(lines)):
                damaged = b"\r\n".join([*lines[:line - 1], fault, *lines[line:]])
                self.refused(["plot", self.write("f", damaged)], f"f:{line}: ")

    def test_a_result_that_is_cut_short_is_no_baseline(self):
        result = self.mmusim("run", "e.yaml", "--format=json").stdout
        after_a_run = result.index("\n    },") + 6
        for end in (after_a_run - 1, after_a_run, after_a_run + 1, result.rindex("]"), -2):
            self.refused(["run", "e.yaml", "--expect", self.write("b.json", result[:end])],
                         "b.json:", "end of file")

    def test_merge_says_that_it_joins_no_json(self):
        self.mmusim("sweep", "e.yaml", "-o", "s.json")
        self.refused(["merge", "s.json"], "s.json: it is JSON", "FILE.csv")
