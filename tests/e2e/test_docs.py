"""The manual is true: its commands work, page by page and in order, and its links lead on."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import harness
from harness import CC, SOURCE, links, manual_blocks, prose

BUILD = Path(harness.MMUSIM).parent
PAGES = ["../README", *sorted(path.stem for path in (SOURCE / "docs").glob("*.md"))]

# What the reader would bring: a compiler, the library, a program of their own, and Slurm.
PRELUDE = f"""\
cc() {{ command {shlex.join(CC)} "$@"; }}
pkg-config() {{ echo -Iinclude -Lbuild/src/api -lmmusim; }}
sbatch() {{
    for task in $(seq 0 "$(sed -n 's/^#SBATCH --array=0-//p' "$2")"); do
        SLURM_ARRAY_TASK_ID=$task sh "$2"
    done
}}
ln -s /bin/true app
"""

# The test is itself run by tools/test on a finished build, and must be quick.
REWRITES = [(r"# exits (\d)$", r"&& exit 99 || (($? == \1))"),
            (r"^tools/test\b", "#"),
            (r"^tools/run\b(?= +#)", "mmusim run riscv-batched-unmap --set workload.rounds=10"),
            (r"^tools/run\b", "mmusim"),
            (r"calibrate --host", "calibrate --host --duration=0 --free=syscall")]
if harness.SANITIZED:
    # The whole suite of `race` is too slow there.
    REWRITES.append((r"race (?=--load-policy|--kernel)", "race --workload=random --schedules=20 "))

# What these print depends on the host, warnings too.
USES_HOST = r"mmusim (record|measure|calibrate --host)"


def commands(page):
    """The page's `sh` blocks, and its plain blocks that hold a command."""
    text = (SOURCE / "docs" / f"{page}.md").read_text(encoding="utf-8")
    return "".join(
        block for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.DOTALL)
        if language == "sh"
        or not language and re.search(r"^((build/)?mmusim|tools/run|cc) ", block, re.M))


class Docs(harness.Case):
    def follow(self, page, script):
        """Runs the script in a folder that looks like a checkout, and returns what it printed."""
        folder = self.dir / Path(page).name
        for name, text in (("my.trace", "param pages = 8\nmmap a pages private\nop\n"),
                           ("my.yaml", "workload: my.trace\n"),
                           ("example.c", manual_blocks("library", "c")[0])):
            self.write(folder / name, text)
        for name, target in (("build", BUILD), ("examples", SOURCE / "examples"),
                             ("include", SOURCE / "include")):
            (folder / name).symlink_to(target)
        for pattern, replacement in REWRITES:
            script = re.sub(pattern, replacement, script, flags=re.MULTILINE)
        done = subprocess.run(
            ["bash", "-exc", PRELUDE + script], cwd=folder, capture_output=True, text=True,
            env=os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}", "HOME": str(self.dir)})
        self.assertEqual(done.returncode, 0, done.stderr)
        if not re.search(USES_HOST, script):
            self.assertNotIn("mmusim: warning", done.stderr)
        return done.stdout

    def test_commands_and_what_they_print(self):
        scripts = {page: commands(page) for page in PAGES}
        self.assertTrue(scripts["first-experiment"] and scripts["measure"])
        for page in filter(scripts.get, PAGES):
            with self.subTest(page):
                printed = self.follow(page, scripts[page])
                for shown in manual_blocks(page, "text"):
                    self.assertIn(shown, printed)

    def test_files(self):
        experiment, machine = manual_blocks("configuration", "yaml")[:2]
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
