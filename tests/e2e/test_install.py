"""An installed copy: the program, the library, and what comes with them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

import fixtures
from harness import CC, MMUSIM, SOURCE, links, manual_blocks

BUILD = Path(MMUSIM).parent
LIBRARY = SOURCE / "tests" / "library"


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


class Installed(fixtures.Case):
    @classmethod
    def setUpClass(cls):
        cls.root = cls.class_folder()
        output("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", cls.root)

    def installed(self, pattern):
        (path,) = self.root.glob(f"**/{pattern}")
        return path

    def test_the_program_finds_its_shipped_files(self):
        self.assertEqual(output(self.installed("bin/mmusim"), "run", "e.yaml", cwd=self.dir),
                         self.mmusim("run", "e.yaml").stdout)

    def test_the_manual_has_all_that_it_links_to(self):
        pages = list(self.installed("doc/mmusim").glob("**/*.md"))
        self.assertGreater(len(pages), 20)
        self.assertEqual([(page.name, target) for page in pages for target, _ in links(page)
                          if not target.exists()], [])

    def test_an_example_policy_runs(self):
        self.assertIn("skip-idle left a CPU out", self.mmusim(
            "run", self.installed("examples/skip-idle.yaml"),
            "--load-policy", self.installed("mmusim/skip-idle.so")).stdout)

    def build_outside(self, source):
        """Builds a.out against the installed library, and returns the environment to run it in."""
        environment = os.environ | {"PKG_CONFIG_LIBDIR": str(self.installed("pkgconfig")),
                                    "PKG_CONFIG_SYSROOT_DIR": str(self.root),
                                    "LD_LIBRARY_PATH": str(self.installed("libmmusim.so").parent)}
        flags = output("pkg-config", "--cflags", "--libs", "mmusim", env=environment)
        output(*CC, "-std=c99", "-Wall", "-Werror", "-pthread", self.write("main.c", source),
               *shlex.split(flags), cwd=self.dir)
        return environment

    def test_an_outside_program_brings_its_own_policy(self):
        environment = self.build_outside((LIBRARY / "own_policy.c").read_text())
        # Four rounds on four CPUs.
        self.assertEqual(output("./a.out", "e.yaml", cwd=self.dir, env=environment), "16\n")

    def test_the_manuals_program(self):
        environment = self.build_outside(manual_blocks("library", "c")[0])
        ipis = self.metrics("riscv-batched-unmap", "--set=workload.rounds=100",
                            "--variant=after")["ipis"]
        self.assertEqual(output("./a.out", cwd=self.dir, env=environment), f"{ipis} IPIs\n")

    def test_an_outside_program_runs_two_simulations_on_two_threads(self):
        environment = self.build_outside((LIBRARY / "two_threads.c").read_text())

        def run(*arguments):
            done = subprocess.run(["./a.out", *arguments], cwd=self.dir, env=environment,
                                  capture_output=True, text=True)
            return done.returncode, done.stdout, done.stderr

        self.write("x.yaml", "workload: drop.trace\n"
                   "variants: {few: {workload.rounds: 200}, many: {workload.rounds: 300}}\n")
        self.assertEqual(run("x.yaml", "machine", "qemu-arm64"), (0, "few 200\nmany 300\n", ""))
        self.assertRegex(str(run("x.yaml", "machine.cpus", "0")), r"^\(2, .*out of range")
        self.assertRegex(str(run("e.yaml", "workload", self.write("t.trace", "wait x\n"))),
                         r"^\(1, .*DEADLOCK")

    def test_the_library_exports_only_its_header(self):
        symbols = output("nm", "--dynamic", "--defined-only", self.installed("libmmusim.so"))
        header = "".join(path.read_text() for path in (SOURCE / "include").glob("mmusim/*.h"))
        self.assertEqual(set(re.findall(r" [TDBR] ([a-z]\w*)", symbols)),
                         set(re.findall(r"^MMUSIM_API .*?(\w+)\(", header, re.MULTILINE)))

    def test_the_man_page_has_the_options(self):
        page = self.installed("mmusim.1").read_text()
        overview = self.mmusim("--help").stdout
        sections = dict(re.findall(r"^\.SS (\w+)\n(.*?)(?=^\.S)", page, re.MULTILINE | re.DOTALL))
        self.assertEqual(list(sections), re.findall(r"^  (\w+)  ", overview, re.MULTILINE))
        for command, section in sections.items():
            self.assertEqual(
                re.findall(r"^\.TP\n.*?--([\w-]+)", section.replace("\\", ""), re.MULTILINE),
                re.findall(r"^  (?:-., )?--([\w-]+)", self.mmusim(command, "--help").stdout,
                           re.MULTILINE))
        for fragment in (r"\-\-version", "EXIT STATUS", self.mmusim("--version").stdout.strip()):
            self.assertIn(fragment, page)

    def test_the_package_has_the_programs_version(self):
        version = self.mmusim("--version").stdout.split()[1]
        self.assertIn(f"Version: {version}\n", self.installed("mmusim.pc").read_text())
        self.assertEqual((SOURCE / "debian" / "changelog").read_text().split()[1], f"({version})")

    def test_bash_completion(self):
        script = ('source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
                  '_mmusim "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"')
        for words, expected in [(["sw"], "sweep"), (["run", "--work"], "--workload"),
                                (["run", "riscv-batched-u"], "riscv-batched-unmap"),
                                (["run", "--machine", "=", "qemu-x"], "qemu-x86-64"),
                                (["sweep", "--vary", "machine.cpu"], "machine.cpus="),
                                (["run", "--set", "machine.cpus", "=", ""], ""),
                                (["run", "--full", "race-wr"], "race-writeout"),
                                (["run", "-o", "r"], ""), (["run", "--format", "j"], "json"),
                                (["record", "--tool", "s"], "strace"),
                                (["validate", "-m", "vis"], "visionfive2"),
                                (["calibrate", "--free", "sbi_t"], "sbi_trap"),
                                (["measure", "ebi"], "ebizzy"), (["list", "metrics", ""], ""),
                                (["list", "schema", "k"], "kernel")]:
            self.assertEqual(output("bash", "-c", script, "-", self.installed("completions/mmusim"),
                                    MMUSIM, *words).strip(), expected)

    @unittest.skipUnless(shutil.which("jsonschema"), "needs python3-jsonschema")
    def test_the_schemas_take_resolved_configs_and_refuse_mistakes(self):
        def accepts(kind, document):
            self.write("d.json", json.dumps(document))
            schema = self.installed(f"{kind}.schema.json")
            return subprocess.run(["jsonschema", "-i", "d.json", schema],
                                  cwd=self.dir, capture_output=True).returncode == 0

        config = self.config("e.yaml", "--set", "machine.clusters=[{cpus: 4, clock: 1GHz}]")
        self.assertTrue(accepts("experiment", config | {
            "variants": {"a": {"kernel.version": 6.1, "workload.pages": "1MiB"}, "b": None},
            "expect": ["ipis < 1"], "sweep": {"seed": "1..3"}}))
        self.assertTrue(accepts("machine", config["machine"] | {"extends": "qemu-arm64"}))
        self.assertTrue(accepts("experiment", dict.fromkeys(["variants", "sweep", "expect"])))
        keys = [row["name"] for row in fixtures.rows(
            self.mmusim("list", "params", "--format=csv").stdout) if row["name"][:7] == "kernel."]
        self.mmusim("run", "drop.trace", *(f"--set={key}=auto" for key in keys))
        self.assertTrue(accepts("experiment", dict.fromkeys(keys, "auto")))
        self.assertFalse(accepts("experiment", {"machine": {"cpus": 5000}}))
        self.assertFalse(accepts("kernel", {"batched_unmpa": True}))


class ReferenceDocs(fixtures.Case):
    def test_they_are_current(self):
        output(sys.executable, SOURCE / "tools" / "reference_docs.py", MMUSIM, self.dir)
        for name in ("parameters.md", "metrics.md"):
            self.assertTrue(self.read(name) == (SOURCE / "docs" / name).read_text(encoding="utf-8"),
                            f"docs/{name} is out of date; run tools/reference_docs.py")
