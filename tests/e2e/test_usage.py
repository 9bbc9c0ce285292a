"""Help, version and mistakes in the command line itself."""

import re

import harness


class Usage(harness.Case):
    def test_each_command_has_help(self):
        commands = re.findall(r"^  (\w+)  ", self.mmusim("--help").stdout, re.MULTILINE)
        self.assertIn("run", commands)
        for command in commands:
            self.assertIn(f"mmusim {command} ", self.mmusim(command, "--help").stdout)
            self.refused([command, "--no-such-option"], f"mmusim {command} --help")

    def test_version(self):
        self.assertRegex(self.mmusim("--version").stdout, r"^mmusim \d+\.\d+\.\d+\n$")

    def test_unknown_command(self):
        self.refused(["frobnicate"], "frobnicate", "--help")
        self.refused(["lsit"], "did you mean 'list'")

    def test_no_command_is_bad_usage(self):
        self.refused([], "Usage:")
