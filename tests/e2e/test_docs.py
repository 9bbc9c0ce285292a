"""The commands that the manual shows in `sh` blocks work, page by page and in order."""

import os
import re
import subprocess
from pathlib import Path

import harness

PAGES = ["calibration", "commands", "plots", "regression-tests", "sweeps", "workloads"]


def blocks(page, language):
    text = (harness.SOURCE / "docs" / f"{page}.md").read_text(encoding="utf-8")
    return re.findall(f"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


class Docs(harness.Case):
    def test_commands(self):
        path = f"{Path(harness.MMUSIM).parent}:{os.environ['PATH']}"
        for page in PAGES:
            with self.subTest(page):
                self.assertTrue(blocks(page, "sh"))
                (self.dir / page).mkdir()
                done = subprocess.run(["bash", "-exc", "".join(blocks(page, "sh"))],
                                      cwd=self.dir / page, capture_output=True, text=True,
                                      env=os.environ | {"PATH": path, "HOME": str(self.dir)})
                self.assertEqual(done.returncode, 0, done.stderr)

    def test_files(self):
        experiment, machine = blocks("configuration", "yaml")[:2]
        self.mmusim("run", self.write("e.yaml", experiment), "--set", "machine.cpus=8")
        self.mmusim("run", "--workload=mprotect-loop", "--machine", self.write("m.yaml", machine))
        self.mmusim("run", self.write("x.yaml", blocks("regression-tests", "yaml")[0]))
