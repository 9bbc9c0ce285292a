"""An installed copy: the program, the library, and what comes with them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import fixtures
from harness import MMUSIM, SOURCE

BUILD = Path(MMUSIM).parent


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


class Installed(fixtures.Case):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="mmusim-install-")
        cls.addClassCleanup(scratch.cleanup)
        cls.root = Path(scratch.name)
        output("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", cls.root)

    def installed(self, pattern):
        (path,) = self.root.glob(f"**/{pattern}")
        return path

    def test_the_program_finds_its_shipped_files(self):
        self.assertEqual(output(self.installed("bin/mmusim"), "run", "e.yaml", cwd=self.dir),
                         self.mmusim("run", "e.yaml").stdout)

    def build_outside(self, source):
        """Builds a.out against the installed library, and returns the environment to run it in."""
        environment = os.environ | {"PKG_CONFIG_LIBDIR": str(self.installed("pkgconfig")),
                                    "PKG_CONFIG_SYSROOT_DIR": str(self.root),
                                    "LD_LIBRARY_PATH": str(self.installed("libmmusim.so").parent)}
        flags = output("pkg-config", "--cflags", "--libs", "mmusim", env=environment)
        shutil.copy(SOURCE / "tests" / "library" / source, self.dir)
        output(*shlex.split(os.environ.get("MMUSIM_CC", "cc")), "-std=c99", "-Wall", "-Werror",
               "-pthread", source, *shlex.split(flags), cwd=self.dir)
        return environment

    def test_an_outside_program_brings_its_own_policy(self):
        environment = self.build_outside("own_policy.c")
        # Four rounds on four CPUs.
        self.assertEqual(output("./a.out", "e.yaml", cwd=self.dir, env=environment), "16\n")

    def test_an_outside_program_runs_two_simulations_on_two_threads(self):
        environment = self.build_outside("two_threads.c")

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
        header = self.installed("mmusim.h").read_text() + self.installed("policy.h").read_text()
        self.assertEqual(set(re.findall(r" [TDBR] ([a-z]\w*)", symbols)),
                         set(re.findall(r"^MMUSIM_API .*?(\w+)\(", header, re.MULTILINE)))

    def test_the_man_page_has_the_options(self):
        page = self.installed("mmusim.1").read_text()
        for fragment in (".SS sweep", r"\-\-vary=KEY=VALUES", "EXIT STATUS"):
            self.assertIn(fragment, page)

    def test_bash_completion(self):
        script = ('source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
                  '_mmusim "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"')
        for words, expected in [(["sw"], "sweep"), (["run", "--work"], "--workload"),
                                (["run", "riscv-batched-u"], "riscv-batched-unmap"),
                                (["run", "--machine", "=", "qemu-x"], "qemu-x86-64"),
                                (["sweep", "--vary", "machine.cpu"], "machine.cpus=")]:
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
        self.assertFalse(accepts("experiment", {"machine": {"cpus": 5000}}))
        self.assertFalse(accepts("kernel", {"batched_unmpa": True}))


class ReferenceDocs(fixtures.Case):
    def test_they_are_current(self):
        output(sys.executable, SOURCE / "tools" / "reference_docs.py", MMUSIM, self.dir)
        for name in ("parameters.md", "metrics.md"):
            self.assertTrue(self.read(name) == (SOURCE / "docs" / name).read_text(encoding="utf-8"),
                            f"docs/{name} is out of date; run tools/reference_docs.py")
