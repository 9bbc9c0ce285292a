"""The manual is true: its commands work, page by page and in order, and its links lead on."""

import json
import os
import platform
import re
import shlex
import subprocess
import sys
import unittest
from pathlib import Path

import harness
import privileges
import test_boot
from harness import CC, SOURCE, links, manual_blocks, prose

BUILD = Path(harness.MMUSIM).parent
RECORDINGS = SOURCE / "tests" / "recordings"
PAGES = ["../README", "../CHANGELOG",
         *sorted(path.stem for path in (SOURCE / "docs").glob("*.md"))]

# What the reader would bring: a compiler, the library, programs of their own, Slurm, and the
# minutes to build Linux.
PRELUDE = f"""\
cc() {{ command {shlex.join(CC)} "$@"; }}
pkg-config() {{ echo -Iinclude -Lbuild/src/api -lmmusim; }}
sbatch() {{
    for task in $(seq 0 "$(sed -n 's/^#SBATCH --array=0-//p' "$2")"); do
        SLURM_ARRAY_TASK_ID=$task sh "$2"
    done
}}
make() {{ test -d "$2"; }}
ln -s /bin/true app
pidof() {{ echo "$CALLS_PID"; }}
"""

# The test is itself run by tools/test on a finished build, and must be quick. Installing has a test
# of its own.
REWRITES = [(r"# exits (\d)$", r"&& exit 99 || (($? == \1))"),
            (r"^(tools/test|meson|sudo) .*", ":"),
            (r"^tools/run\b", "mmusim"),
            (r"^mmusim COMMAND", "mmusim run"),
            (r"calibrate --host", "calibrate --host --duration=0 --free=syscall"),
            # Whether a second fit to the host's figures meets every tolerance is up to the host.
            (r"^mmusim calibrate board.csv --machine .*", r"\g<0> --free=syscall || (($? == 1))")]
if not privileges.perf_records_calls():
    # Attaching takes perf, so such a host imports a recording that was made in that way.
    REWRITES.append((r"^mmusim record .* -p .*", "mmusim import -o app.trace "
                     + shlex.quote(str(RECORDINGS / "logs" / "attached.log"))))
if privileges.perf_records_calls() and all(
        Path("/sys/kernel/tracing/events", event).exists()
        for event in ("tlb/tlb_flush", "ipi/ipi_send_cpu")):
    # Only perf's own child is recorded, and not the whole host.
    REWRITES.append((r"^perf record -a (.*) sleep 10$",
                     r"perf record --no-buildid --no-bpf-event \1 true"))
else:
    REWRITES.append((r"^perf .*", ":"))
if test_boot.kernel_to_boot() and not harness.SANITIZED:
    # That kernel is unpacked already.
    REWRITES.append((r"^for deb .*\n(.* --boot) debian",
                     rf"\1 {shlex.quote(str(test_boot.kernel_to_boot()))} --repeats=1"))
else:
    REWRITES.append((r"^for deb .*\n.* --boot debian.*", ":"))
if harness.SANITIZED:
    # The whole suite of `race`, and a hundred draws, are too slow there.
    REWRITES.append((r"\brace (?=--load-policy|--kernel|ceiling)",
                     "race --workload=random --schedules=20 "))
    REWRITES.append((r"mmusim estimate", r"\g<0> --samples=1"))
else:
    # Every case, but few of the histories. `tools/bench races` searches in full.
    REWRITES.append((r"race (?=--load-policy|ceiling)", r"\g<0>--schedules=10 "))

# What these print depends on the host, warnings too.
USES_HOST = r"mmusim (record|measure|calibrate --host)"

COMMAND = r"^(\$|(build/)?mmusim|tools/\w+|cc) "

# A call in a sentence that only names a command, or that has a placeholder other than COMMAND.
NOT_A_CALL = r"^mmusim \w+$|\b(?!COMMAND)[A-Z]{2,}\b"

PATH_IN_TREE = r"[` ]((?:tools|tests|src|configs|plots|\.ci)/[a-z0-9_./-]+)(?<!\.)[` ]"

# Those of perf and of tests/rig/generate.py.
OPTIONS_OF_OTHERS = ["--show-switch-events", "--show-task-events", "--show-mmap-events", "--batch",
                     "--walkers"]

# What two real kernels counted for the worked example: the counter, its CPU and its value.
BEFORE = [("cr3_write", 0, 1), ("cr3_write", 1, 1), ("ipi.flush", 1, 1)]
AFTER = [("invlpg", 0, 48), ("invlpg", 1, 48), ("ipi.flush", 1, 1)]


def commands(page):
    """The page's `sh` blocks, its plain blocks that hold a command, and the calls of mmusim in its
    sentences that have arguments."""
    text = (SOURCE / "docs" / f"{page}.md").read_text(encoding="utf-8")
    script = ""
    for language, block, inline in re.findall(r"^```(\w*)\n(.*?)^```|`(mmusim [^`]+)`", text,
                                              re.MULTILINE | re.DOTALL):
        if inline and not re.search(NOT_A_CALL, inline):
            script += inline.replace("\n", " ") + "\n"
        elif language == "sh" or not language and re.search(COMMAND, block, re.MULTILINE):
            script += block
    return script


def boot_script(counts):
    """What a mock QEMU says for one boot with three runs."""
    run = [f"count {test_boot.COUNTERS.index(name)} {cpu} {value}" for name, cpu, value in counts]
    return ["release 7.3.8", "page_size 4096", "ready", *3 * [*run, "ran 1000"]], "", True


class Docs(test_boot.BootCase):
    def start_calls(self):
        """The program that the walk-through of replay attaches to."""
        subprocess.run(["cc", "-O1", "-pthread", RECORDINGS / "calls.c", "-o", self.dir / "calls"],
                       check=True)
        return subprocess.Popen([self.dir / "calls", "purge", "100000"])

    def follow(self, page, script, **variables):
        """Runs the script in a folder that looks like a checkout, and returns what it printed."""
        folder = self.dir / Path(page).name
        for name, text in (("my.trace", "param pages = 8\nmmap a pages private\nop\n"),
                           ("my.yaml", "workload: my.trace\n"),
                           ("example.c", manual_blocks("library", "c")[0])):
            self.write(folder / name, text)
        for name, target in (("build", BUILD), ("examples", SOURCE / "examples"),
                             ("include", SOURCE / "include"), ("configs", SOURCE / "configs")):
            (folder / name).symlink_to(target)
        for pattern, replacement in REWRITES:
            script = re.sub(pattern, replacement, script, flags=re.MULTILINE)
        done = subprocess.run(
            ["bash", "-exc", PRELUDE + script], cwd=folder, capture_output=True, text=True,
            env=os.environ | variables
            | {"PATH": f"{BUILD}:{self.dir / 'bin'}:{os.environ['PATH']}", "HOME": str(self.dir)})
        self.assertEqual(done.returncode, 0, done.stderr)
        if not re.search(USES_HOST, script):
            self.assertNotIn("mmusim: warning", done.stderr)
        return done.stdout

    def check_shown(self, page, printed):
        for shown in manual_blocks(page, "text"):
            if not (harness.SANITIZED and "80% range" in shown):
                self.assertIn(shown, printed)

    def test_commands_and_what_they_print(self):
        scripts = {page: commands(page) for page in PAGES}
        del scripts["replay"], scripts["check-a-patch"]
        if harness.SANITIZED:
            # These take two minutes there, and their commands have tests of their own.
            for page in "batched-writeout", "calibration", "interrupts", "policies", "reclaim":
                del scripts[page]
        self.assertTrue(scripts["first-experiment"] and scripts["measure"])
        for page in filter(scripts.get, scripts):
            with self.subTest(page):
                printed = self.follow(page, scripts[page])
                # test_validate.py runs the whole published table, and checks that page's report.
                if page != "validation":
                    self.check_shown(page, printed)

    @unittest.skipUnless(platform.machine() == "x86_64", "the guest needs a cross compiler")
    def test_the_worked_example(self):
        """Its kernels take minutes to build, so a mock QEMU repeats what they counted."""
        for tree in "before", "after":
            self.tree(f"check-a-patch/{tree}")
        qemu = self.write("bin/qemu-system-x86_64", f"#!{sys.executable}\n{test_boot.MOCK}")
        (self.dir / qemu).chmod(0o755)
        self.write("bin/script", json.dumps([boot_script(BEFORE), boot_script(AFTER)]))
        ceiling = "unsigned long tlb_single_page_flush_ceiling __read_mostly = {};"
        source = self.write("linux/arch/x86/mm/tlb.c", ceiling.format(33))
        self.check_shown("check-a-patch", self.follow("check-a-patch", commands("check-a-patch")))
        self.assertEqual(self.read(source), ceiling.format(64))

    def test_no_command_hides_in_a_block_that_does_not_run(self):
        for page in PAGES:
            text = (SOURCE / "docs" / f"{page}.md").read_text(encoding="utf-8")
            self.assertLessEqual(set(re.findall(r"^ *```(\w+)", text, re.MULTILINE)),
                                 {"sh", "text", "yaml", "trace", "c"}, page)
            self.assertNotRegex(prose(SOURCE / "docs" / f"{page}.md"), r"\n {4,}mmusim ", page)

    def test_the_options_keys_and_paths_in_sentences_exist(self):
        usage = self.mmusim("--help").stdout
        helps = "".join(self.mmusim(command, "--help").stdout
                        for command in re.findall(r"^  (?!mmusim)([a-z]+)  ", usage, re.MULTILINE))
        options = {*re.findall(r"--[a-z-]+", helps), *OPTIONS_OF_OTHERS}
        keys = {row["name"] for row in json.loads(
            self.mmusim("list", "params", "--format=json").stdout)}
        for page in set(PAGES) - {"../CHANGELOG"}:
            text = prose(SOURCE / "docs" / f"{page}.md")
            with self.subTest(page):
                self.assertEqual(set(re.findall(r"`(--[a-z-]+)", text)) - options, set())
                named = re.findall(r"`(?:--set )?((?:kernel|machine|run)\.[a-z_.]{2,})[`=]", text)
                self.assertEqual([key for key in named if not any(
                    f"{known}.".startswith(f"{key}.") for known in keys)], [])
                paths = re.findall(PATH_IN_TREE, text)
                self.assertEqual([path for path in paths if not (SOURCE / path).exists()], [])

    def test_the_tools_that_are_too_slow_to_run_have_the_parts_that_the_manual_names(self):
        text = "".join(prose(SOURCE / "docs" / f"{page}.md") for page in PAGES)
        refresh = (SOURCE / "tools" / "refresh").read_text()
        exists = {"bench": lambda part: (SOURCE / f"tools/bench/section_{part}.py").exists(),
                  "test": lambda part: any(SOURCE.glob(f"tests/*/test_{part}.*")),
                  "refresh": lambda part: f"refresh_{part}()" in refresh}
        for tool, parts in re.findall(r"tools/(bench|test|refresh) ([a-z_ ]+)`", text):
            for part in parts.split():
                self.assertTrue(exists[tool](part), f"tools/{tool} {part}")

    def test_the_walk_through_of_replay_ends_with_an_estimate(self):
        with self.start_calls() as calls:
            try:
                printed = self.follow("replay", commands("replay"), CALLS_PID=str(calls.pid))
            finally:
                calls.kill()
        self.assertRegex(printed, r"(?s)Sources .* dontneed .*'keeps' has \d+% less cpu.system_ns")

    def test_each_guard_has_an_experiment(self):
        keys = [row["name"] for row in json.loads(
            self.mmusim("list", "params", "--format=json").stdout)]
        self.assertCountEqual(
            [key for path in (SOURCE / "configs" / "experiments").glob("race-*.yaml")
             for key in re.findall(r"broken: \{(.*): false", path.read_text())],
            [key for key in keys if key.startswith("kernel.guards.")])

    def test_files(self):
        for trace in manual_blocks("trace-language", "trace"):
            self.mmusim("run", self.write("t.trace", trace))
        experiment, per_machine, machine = manual_blocks("configuration", "yaml")[:3]
        self.mmusim("run", self.write("p.yaml", per_machine), "--workload=mprotect-loop",
                    "--machine=power9")
        self.mmusim("run", self.write("e.yaml", experiment), "--set", "machine.cpus=8")
        self.mmusim("run", "--workload=mprotect-loop", "--machine", self.write("m.yaml", machine))
        self.mmusim("run", self.write("x.yaml", manual_blocks("regression-tests", "yaml")[0]))

    def test_links(self):
        for page in (SOURCE / "docs" / f"{name}.md" for name in PAGES):
            for target, anchor in links(page):
                with self.subTest(f"{page.name}: {target.name}#{anchor}"):
                    self.assertTrue(target.exists())
                    if anchor:
                        titles = re.findall(r"^#+ (.*)", prose(target).lower(), re.MULTILINE)
                        self.assertIn(anchor, [re.sub(r"[^\w -]", "", title).replace(" ", "-")
                                               for title in titles])
