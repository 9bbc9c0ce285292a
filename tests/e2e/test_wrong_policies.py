"""The built-in race suite against policies that are each wrong under one condition."""

import subprocess

import harness
from harness import CC, SANITIZED, SOURCE

# Tagged entries and no generations, so that every CPU that is left out is a fault; and all places.
WIDE = ["--machine=qemu-riscv64-ipi", "--set=machine.smt=2", "--set=machine.socket_cpus=36",
        "--set=machine.clusters=[{cpus: 12, repeat: 6}]"]

# Of tests/library/wrong_policies.c. The first ones suit both ways to go wrong.
CONDITIONS, CONDITIONS_OF_A_FLUSH = 43, 31


class WrongPolicies(harness.Case):
    def test_every_wrong_policy_is_caught(self):
        subprocess.run([*CC, "-shared", "-fPIC", f"-I{SOURCE / 'include'}", "-o", "wrong.so",
                        SOURCE / "tests" / "library" / "wrong_policies.c"],
                       cwd=self.dir, check=True)
        arguments = [*range(0, 2 * CONDITIONS, 2), *range(1, 2 * CONDITIONS_OF_A_FLUSH, 2)]
        self.assertGreaterEqual(len(arguments), 60)
        for argument in arguments[::16 if SANITIZED else 1]:
            with self.subTest(argument):
                done = self.mmusim("race", *WIDE, "--load-policy=wrong.so",
                                   "--set=kernel.flush_policy=wrong",
                                   f"--set=kernel.flush_policy_argument={argument}", status=1)
                self.assertIn("UNSAFE", done.stdout)
