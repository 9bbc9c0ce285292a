"""The manual is true: its `sh` blocks work, page by page and in order, and its links lead on."""

import os
import re
import subprocess
from pathlib import Path

import harness
from harness import SOURCE, manual_blocks

BUILD = Path(harness.MMUSIM).parent
PAGES = ["../README", *sorted(path.stem for path in (SOURCE / "docs").glob("*.md"))]


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(encoding="utf-8"),
                  flags=re.MULTILINE | re.DOTALL)


class Docs(harness.Case):
    def follow(self, page, script):
        """Runs the script in a folder that looks like a checkout, and returns what it printed."""
        folder = self.dir / Path(page).name
        folder.mkdir()
        for name, target in (("build", BUILD), ("examples", SOURCE / "examples"),
                             ("include", SOURCE / "include")):
            (folder / name).symlink_to(target)
        script = re.sub(r"# exits (\d)$", r"&& exit 99 || (($? == \1))", script, flags=re.MULTILINE)
        done = subprocess.run(
            ["bash", "-exc", script], cwd=folder, capture_output=True, text=True,
            env=os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}", "HOME": str(self.dir)})
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertNotIn("mmusim: warning", done.stderr)
        return done.stdout

    def test_commands_and_what_they_print(self):
        scripts = {page: "".join(manual_blocks(page, "sh")) for page in PAGES}
        self.assertTrue(scripts["first-experiment"])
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
            for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
                with self.subTest(f"{page.name}: {path}#{anchor}"):
                    target = (page.parent / path if path else page).resolve()
                    self.assertTrue(target.exists())
                    if anchor:
                        titles = re.findall(r"^#+ (.*)", prose(target).lower(), re.MULTILINE)
                        self.assertIn(anchor, [re.sub(r"[^\w -]", "", title).replace(" ", "-")
                                               for title in titles])
