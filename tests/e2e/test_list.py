"""Finding one's way among the shipped files."""

import json
import os
import pty
import re
import subprocess

import fixtures
import harness

GROUPED = ("machines", "experiments", "workloads")


class List(fixtures.Case):
    def rows(self, *arguments):
        done = self.mmusim("list", *arguments, "--format=json")
        return {row["name"]: row for row in json.loads(done.stdout)}

    def on_terminal(self, *arguments):
        reader, writer = pty.openpty()
        self.addCleanup(os.close, reader)
        with subprocess.Popen([harness.MMUSIM, "list", *arguments], stdout=writer):
            os.close(writer)
            text = b""
            try:
                while chunk := os.read(reader, 1 << 16):
                    text += chunk
            except OSError:
                pass  # The program has closed its end.
        return text.decode().splitlines()

    def test_a_pipe_gets_one_line_for_each_name_by_group(self):
        for topic in GROUPED:
            rows = self.rows(topic)
            lines = self.mmusim("list", topic).stdout.splitlines()
            self.assertEqual([line.split(" ")[0] for line in lines],
                             sorted(rows, key=lambda name: rows[name]["group"].lower()))
            header = self.mmusim("list", topic, "--format=csv").stdout.splitlines()[0]
            self.assertRegex(header, "^name,description,group")

    def test_a_terminal_gets_headings(self):
        for topic in GROUPED:
            rows, seen, heading = self.rows(topic), {}, None
            for line in self.on_terminal(topic):
                heading = line[1:-1] if line.startswith("[") else heading
                seen[line.split(" ")[0]] = heading
            self.assertEqual({name: seen.get(name) for name in rows},
                             {name: row["group"] for name, row in rows.items()})

    def test_each_experiment_names_a_group_that_others_share(self):
        groups = [row["group"] for row in self.rows("experiments").values()]
        self.assertNotIn("Other", groups, "end the file with a line '# group: NAME'")
        self.assertEqual([group for group in groups if groups.count(group) == 1], [])

    def test_search(self):
        found = self.rows("experiments", "--search", "RISC-V  batch")
        self.assertIn("riscv-batched-unmap", found)
        self.assertFalse({"arm64-batched-unmap", "riscv-vma-lock"} & set(found))
        self.assertIn("ebizzy", self.rows("workloads", "--search", "allocators"))
        self.assertIn("kernel.flush_ceiling", self.rows("params", "--search", "ceiling"))
        overview = self.mmusim("list", "--search", "ebizzy").stdout
        self.assertEqual(re.findall(r"^(\w+):$", overview, re.MULTILINE),
                         ["Workloads", "Experiments"])
        done = self.mmusim("list", "machines", "--search", "abacus")
        self.assertEqual(done.stdout, "")
        self.assertIn("nothing matches", done.stderr)

    def test_architectures(self):
        power = self.rows("machines", "--arch", "power")
        self.assertEqual({self.config("drop.trace", "--machine", name)["machine"]["arch"]
                          for name in power}, {"power", "power-hash"})
        riscv = self.rows("experiments", "--arch", "riscv")
        self.assertIn("race-riscv-mask", riscv)
        self.assertNotIn("power-munmap", riscv)
        metrics = set(self.rows("metrics", "--arch", "arm64"))
        self.assertEqual(metrics & {"ipis", "dsb.ish", "invlpg"}, {"ipis", "dsb.ish"})
        self.assertEqual(self.rows("workloads", "--arch", "x86"), self.rows("workloads"))

    def test_trust_follows_the_origins_of_the_costs(self):
        rows = self.rows("machines")
        text = self.mmusim("list", "machines").stdout
        for name in ("th1520", "qemu-x86-64"):
            own = self.mmusim("list", "machines", name).stdout
            measured = len(re.findall("origin: (published|measured)", own))
            fitted = own.count("origin: fitted")
            self.assertRegex(text, rf"(?m)^{name} .* {measured} of {rows[name]['costs']} costs "
                                   rf"measured, {fitted} fitted ")
        error = rows["th1520"]["left_out_error_pct"]
        self.assertRegex(text, rf"(?m)^th1520 .* off by {error:.0f}%")
        self.assertRegex(text, r"(?m)^qemu-x86-64 .* no study ")
        self.assertIsNone(rows["qemu-x86-64"]["left_out_error_pct"])

    def test_mistakes(self):
        self.refused(["list", "machines", "--arch", "mips"], "--arch", "riscv")
        self.refused(["list", "machines", "sifive"], "--search")
        self.refused(["list", "machines", "genoa", "--search", "x"], "printed as it is")
