"""Plots, through the real gnuplot."""

import csv
import io
import json
import os
import random
import re
import subprocess
from xml.etree import ElementTree

import fixtures

TABLE = """\
machine.cpus,seed,variant,ipis,ns_per_op,time.user_ns,time.fault_ns
8,1,before,0,1500.5,1,2
8,2,before,0,2500.5,1,2
4,1,before,30,1000,3,4
4,1,after,3000,500.25,5,6
"""


class Drawing(fixtures.Case):
    def texts(self, *arguments):
        """Draws an SVG and returns its texts. The script stays in p.gp."""
        self.mmusim("plot", *arguments, "-o", "p.svg", "--script", "p.gp")
        svg = ElementTree.parse(self.dir / "p.svg")
        return ["".join(text.itertext()).strip() for text in svg.iterfind(".//{*}text")]


class Plot(Drawing):
    def setUp(self):
        super().setUp()
        self.write("t.csv", TABLE)

    def blocks(self):
        """The data of the last script, as rows of numbers."""
        return [[[float(word) for word in line.split()] for line in block.splitlines()]
                for block in re.findall(r"<< END\n(.*?)END", self.read("p.gp"), re.DOTALL)]

    def test_lines_are_sorted_scaled_and_averaged(self):
        texts = self.texts("t.csv", "--x", "machine.cpus", "--y", "ns_per_op")
        self.assertLessEqual({"CPUs (machine.cpus)", "ns_per_op", "before", "after",
                              "time per operation (\u00b5s)"}, set(texts))
        before, after = self.blocks()
        self.assertEqual([row[:2] for row in before + after], [[4, 1], [8, 2.0005], [4, 0.50025]])
        self.assertAlmostEqual(before[1][5], 2.0005 + 12.706 * 0.5)

    def test_changes_are_paired_by_seed(self):
        self.write("c.csv", "machine.cpus,seed,variant,ipis\n2,1,a,100\n2,2,a,1000\n2,2,b,700\n"
                   "2,1,b,50\n4,1,a,0\n4,1,b,5\n8,1,a,0\n8,1,b,0\n16,1,b,3\n")
        texts = self.texts("c.csv", "--y", "ipis", "--relative-to", "A")
        self.assertIn("IPIs (% change)", texts)
        # There is no change from zero, nor from a point that is missing.
        (changes,) = self.blocks()
        self.assertEqual([row[:2] for row in changes], [[2, -40], [8, 0]])
        self.assertAlmostEqual(changes[0][5], -40 + 12.706 * 10)

    def test_changes_that_cannot_be_drawn(self):
        plot = ["plot", "t.csv", "--y=ipis", "--relative-to=before"]
        self.refused([*plot, "--where=variant=after"], "no finished run has the variant 'before'")
        self.refused([*plot, "--where=variant=before"], "no variant but 'before'")
        self.refused([*plot, "--logy"], "drop --logy")
        self.refused([*plot, "--kind=stack"], "drop --kind stack")

    def test_long_durations_go_across_in_milliseconds(self):
        self.write("d.csv", "workload.pause,ipis\n500us,1\n20ms,2\n")
        self.assertIn("pause in ms (workload.pause)", self.texts("d.csv", "--y", "ipis"))
        self.assertEqual([row[:2] for row in self.blocks()[0]], [[0.5, 1], [20, 2]])

    def test_a_plot_names_what_was_run(self):
        self.mmusim("sweep", "drop.trace", "--vary", "kernel=linux-6.1,linux-6.12", "-o", "s.csv",
                    "--summary", "means.csv")
        machine = "Machine: qemu-riscv64-sbi."
        for table in ("s.csv", "means.csv"):
            self.assertIn(f"{machine} Kernels: linux-6.1, linux-6.12. Workload: drop.",
                          self.texts(table, "--title", "Mine"))
        self.assertIn(f"{machine} Kernel: linux-6.1. Workload: drop.",
                      self.texts("s.csv", "--where", "kernel=linux-6.1"))

    def test_a_log_axis_shows_zero(self):
        self.assertIn("0", self.texts("t.csv", "--y", "ipis", "--logy", "--logx"))
        self.assertEqual([row[:2] for row in self.blocks()[0]], [[4, 30], [8, 1]])
        self.texts("t.csv", "--y", "ipis", "--logy", "--where", "machine.cpus=8")
        self.texts("t.csv", "--x", "ipis", "--y", "ns_per_op", "--logx")

    def test_a_stack_adds_up(self):
        texts = self.texts("t.csv", "--kind", "stack", "--y", "time.user_ns,time.fault_ns")
        self.assertIn("4, after", texts)
        self.assertEqual([row[4:] for row in self.blocks()[1]], [[1, 3], [3, 7], [5, 11]])

    def test_bars_stand_side_by_side(self):
        self.texts("t.csv", "--kind", "bars", "--y", "ipis")
        before, after = self.blocks()
        self.assertEqual((before[1][2:4], after[0][2:4]), ([0.6, 1], [1, 1.4]))

    def test_a_heat_map(self):
        texts = self.texts("t.csv", "--kind", "heatmap", "--x", "machine.cpus", "--by", "variant",
                           "--y", "time.fault_ns")
        self.assertIn("variant", texts)
        self.assertEqual([(row[0], row[1], row[6]) for row in self.blocks()[0]],
                         [(0, 0, 2), (1, 0, 4), (1, 1, 6)])

    def test_counts_of_each_cpu(self):
        self.mmusim("run", "e.yaml", "-o", "r.json")
        self.texts("r.json", "--x", "cpu", "--y", "fences")
        self.assertEqual([[row[1] for row in block] for block in self.blocks()],
                         [[32] * 4, [4] * 4])

    def test_a_metric_that_a_result_lacks_is_not_zero(self):
        self.write("r.json", '{"runs": [{"variant": "a", "metrics": {"ipis": 5, "ops": "few"}},'
                             ' {"variant": "b", "metrics": {"ops": 1}}]}')
        self.texts("r.json", "--y", "ipis")
        self.assertEqual([row[1] for row in self.blocks()[0]], [5])
        self.refused(["plot", "r.json", "--y", "fences"], "no column is named 'fences'")
        self.refused(["plot", "r.json", "--y", "ops"], "few", "not a number")

    def test_a_sweep_plots_itself_in_each_format(self):
        sweep = ["sweep", "e.yaml", "--vary", "machine.cpus=2,3", "--plot"]
        for name, start in (("p.svg", b"<?xml"), ("p.PNG", b"\x89PNG"), ("p.pdf", b"%PDF")):
            self.mmusim(*sweep, name)
            self.assertTrue((self.dir / name).read_bytes().startswith(start))
        self.assertRegex(self.mmusim(*sweep, "-").stdout, "(?s)ipis, IPIs.*fences, fence.*ranged")

    def test_the_kept_script_draws_the_same(self):
        self.texts("t.csv", "--y", "ipis")
        again = subprocess.run(["gnuplot", "-d", "p.gp"], cwd=self.dir, capture_output=True)
        self.assertEqual((again.stdout.decode(), again.stderr), (self.read("p.svg"), b""))

    def test_a_spreadsheets_copy_plots_the_same(self):
        arguments = ["t.csv", "--y", "ns_per_op"]
        self.mmusim("sweep", "drop.trace", "--vary", "kernel.version=6.1,6.12", "--vary",
                    "kernel.per_vma_lock=true,false", "--set", "workload.rounds=7", "-o", "s.csv")
        self.write("t.csv", self.read("s.csv"))
        self.texts(*arguments)
        clean = self.read("p.svg")
        saved = io.StringIO()
        csv.writer(saved, delimiter=";").writerows(
            [cell.upper() if cell in ("true", "false")
             else re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", cell)
             for cell in row] for row in csv.reader(io.StringIO(self.read("s.csv"))))
        self.write("t.csv", saved.getvalue().encode("utf-8-sig"))
        self.texts(*arguments)
        self.assertEqual(self.read("p.svg"), clean)
        self.assertEqual(self.mmusim("merge", "t.csv").stdout, self.read("s.csv"))

    def test_column_order_and_number_format_do_not_matter(self):
        self.texts(self.write("a.csv", "machine.cpus,variant,ipis\n4,a,1\n8,a,2\n4,b,3\n"),
                   "--y", "ipis")
        clean = self.read("p.gp")
        self.texts(self.write("b.csv", "ipis;variant;machine.cpus\n1;a;4,00\n2;a;8,0\n3;b;4\n"),
                   "--y", "ipis")
        self.assertEqual(self.read("p.gp"), clean)

    def test_mistakes(self):
        self.refused(["plot", "t.csv", "--y", "ipsi"], "did you mean 'ipis'")
        self.refused(["plot", "t.csv", "--y", "variant"], "t.csv:2:", "not a number")
        self.refused(["plot", "t.csv", "--y", "ipis", "-o", "t.csv"], ".svg")
        self.refused(["plot", "t.csv", "--y", "ipis", "--script", "t.csv"], "is an input")
        self.refused(["plot", "t.csv", "--y", "ipis", "--where", "seed=3"], "no row has seed=3")
        self.refused(["plot", self.write("h.csv", "variant,ipis\n"), "--y", "ipis"],
                     "no finished run")

    def test_without_gnuplot(self):
        bare = os.environ | {"PATH": str(self.dir)}
        done = self.mmusim("plot", "t.csv", "--y", "ipis", "-o", "p.svg", env=bare, status=3)
        self.assertIn("apt install gnuplot", done.stderr)
        self.assertFalse((self.dir / "p.svg").exists())
        self.mmusim("sweep", "e.yaml", env=bare)


class AnyText(Drawing):
    """Whatever a user writes is shown as it is, and runs nothing."""

    SEED = int(os.environ.get("MMUSIM_SEED", 1))
    PIECES = [*"'\"\"\\\\`@$#%&;!<>|{}[]^_~*.,:=-+ \n\ta1", "\u00b5", "\u4e2d", "''", "%s", "%h",
              "\\n", "\\140", "\\U+41", "&#x", "&amp;", "]]>", "{/:Bold", "@x", "$1", "`>p`",
              ";!>p;", "system('>p')", "\nEND\n", "a\u200db", "\U0001f3a8"]
    KNOWN = ["''b'' or 'a'", "'", "a''b", "'';system('>p');'", "a\\", "&#x41;", "]]>", "%" * 30]

    def samples(self, count):
        """Each is short enough for a tick, and reads unlike the others."""
        rng = random.Random(self.SEED)
        found = {self.shown(text): text for text in self.KNOWN}
        while len(found) < count:
            text = "".join(rng.choices(self.PIECES, k=rng.randint(1, 7)))
            size = len(text.encode()) + 5 * len(re.findall("&#x|]]>", text))
            if size < 42 and re.search(r"[^\s\d.,+-]", text):
                found.setdefault(self.shown(text), text)
        return list(found.values())

    @staticmethod
    def shown(text):
        """A line end or a tab becomes a space, and SVG joins spaces."""
        return " ".join(text.split())

    def drawn(self, *arguments):
        texts = [self.shown(text) for text in self.texts(*arguments)]
        self.assertFalse((self.dir / "p").exists(), "a command ran")
        return texts

    def test_titles_and_labels(self):
        samples = self.samples(120)
        for first in range(0, len(samples), 8):
            labels = samples[first:first + 8]
            runs = [{"variant": label, "point": {"workload": label}, "metrics": {"ipis": 1},
                     "config": {"machine": {"name": labels[1]}}} for label in labels]
            kind = ("bars", "lines", "heatmap")[first // 8 % 3]
            with self.subTest(labels=labels, kind=kind):
                texts = self.drawn(self.write("r.json", json.dumps({"runs": runs})), "-y", "ipis",
                                   "-x", "workload", "--kind", kind, f"--title={labels[0]}")
                # Each is a tick, and a series or a row.
                self.assertEqual([texts.count(self.shown(label)) for label in labels],
                                 [3] + [2] * 7)
                self.assertIn(self.shown(f"Machine: {labels[1]}."), texts)

    def test_columns_and_paths(self):
        for text in self.samples(24):
            column = f"c{text}c".replace(",", "")
            name = "./" + text.replace("/", "")
            table = io.StringIO()
            csv.writer(table, quoting=csv.QUOTE_ALL).writerows([["variant", column], ["v", 1]])
            with self.subTest(text=text):
                self.write(name + ".csv", table.getvalue())
                self.assertEqual(self.drawn(name + ".csv", "-y", column).count(self.shown(column)),
                                 2)
                self.mmusim("plot", name + ".csv", "-y", column, "-o", name + ".txt",
                            "--script", name + ".gp", f"--title={text}")
                # On the terminal, gnuplot 5.4 prints twice what follows a character of four bytes.
                self.assertIn(self.shown("".join(text.partition("\U0001f3a8")[:2])),
                              self.shown(self.read(name + ".txt")))
                self.assertFalse((self.dir / "p").exists(), "a command ran")

    def test_a_long_variant_stays_in_the_legend(self):
        for variant in ("word " * 50 + "end", "\u4e2d" * 90):
            self.write("t.csv", f"machine.cpus,variant,ipis\n1,a,1\n2,{variant},2\n")
            self.assertLessEqual({"a", variant}, set(self.drawn("t.csv", "-y", "ipis")))

    def test_a_long_title_or_caption_stays_on_the_page(self):
        for text in (" ".join(map(str, range(100, 160))), "x" * 150, "\u4e2d" * 60):
            self.write("t.csv", f"variant,ipis,machine_name\na,1,{text}\n")
            shown = self.mmusim("plot", "t.csv", "-y", "ipis", "--title", text).stdout
            self.assertEqual("".join(shown.split()).count(text.replace(" ", "")), 2)

    def test_each_format(self):
        self.write("t.csv", TABLE)
        for picture in ("p.png", "p.pdf"):
            self.mmusim("plot", "t.csv", "-y", "ipis", "--title", "".join(self.samples(20)),
                        "-o", picture)
            self.assertEqual((self.dir / picture).read_bytes()[1:4], picture[2:].upper().encode())
        self.assertFalse((self.dir / "p").exists(), "a command ran")
