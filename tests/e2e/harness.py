"""What the end-to-end tests share: a scratch directory and ways to run the binary in it."""

import json
import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
MMUSIM = str(Path(os.environ.get("MMUSIM", SOURCE / "build" / "mmusim")).resolve())
CC = shlex.split(os.environ.get("MMUSIM_CC", "cc"))
SANITIZED = any("-fsanitize" in word for word in CC)


def manual_blocks(page, language):
    """The code blocks in that language on a page of docs/."""
    text = (SOURCE / "docs" / f"{page}.md").read_text(encoding="utf-8")
    return re.findall(f"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def prose(path):
    """A Markdown page without its code blocks."""
    return re.sub(r"^```.*?^```", "", path.read_text(encoding="utf-8"),
                  flags=re.MULTILINE | re.DOTALL)


def links(page):
    """The file and the anchor, which may be empty, of each local link on a page."""
    return [((page.parent / path if path else page).resolve(), anchor)
            for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page))]


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


class Case(unittest.TestCase):
    """Each test runs in its own empty directory, `self.dir`."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="mmusim-test-")
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)

    @classmethod
    def class_folder(cls):
        """An empty directory that lasts for all the tests of the class."""
        scratch = tempfile.TemporaryDirectory(prefix="mmusim-test-")
        cls.addClassCleanup(scratch.cleanup)
        return Path(scratch.name)

    def write(self, name, content):
        """Writes text or bytes to a file of the scratch directory, and returns its name."""
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def read(self, name):
        return (self.dir / name).read_bytes().decode()

    def mmusim(self, *arguments, status=0, **options):
        """Runs the binary, checks its exit status, and returns the finished process."""
        options.setdefault("stdout", subprocess.PIPE)
        done = subprocess.run(
            [MMUSIM, *map(str, arguments)], cwd=self.dir, stderr=subprocess.PIPE,
            encoding="utf-8", errors="replace", timeout=240, **options)
        self.assertEqual(done.returncode, status, f"{arguments}\n{done.stderr}")
        return done

    def runs(self, *arguments, status=0):
        """The runs of `mmusim run ARGUMENTS --format json`, one for each variant."""
        done = self.mmusim("run", *arguments, "--format", "json", status=status)
        return json.loads(done.stdout)["runs"]

    def metrics_by_variant(self, *arguments):
        return {run["variant"]: run["metrics"] for run in self.runs(*arguments)}

    def metrics(self, *arguments, status=0):
        """The metrics of a run that has one variant."""
        (run,) = self.runs(*arguments, status=status)
        return run["metrics"]

    def refused(self, arguments, *fragments, status=2):
        """Checks that a command fails with a message that holds each fragment, and no output."""
        done = self.mmusim(*arguments, status=status)
        self.assertEqual(done.stdout, "")
        for fragment in fragments:
            self.assertIn(fragment, done.stderr)
