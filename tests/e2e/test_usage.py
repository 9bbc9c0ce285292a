"""Help, version and mistakes in the command line itself."""

import harness


class Usage(harness.Case):
    def test_version(self):
        self.assertRegex(self.mmusim("--version").stdout, r"^mmusim \d+\.\d+\.\d+\n$")

    def test_unknown_command(self):
        self.refused(["frobnicate"], "frobnicate", "--help")
        self.refused(["lsit"], "did you mean 'list'")

    def test_no_command_is_bad_usage(self):
        self.refused([], "Usage:")
