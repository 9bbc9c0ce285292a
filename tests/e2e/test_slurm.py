"""The job array under a real one-node Slurm on loopback, which the test starts and stops.

It is optional. As root, with Debian's slurmctld, slurmd and slurm-client installed:
MMUSIM_TEST_SLURM=1 tools/test slurm
"""

import os
import socket
import subprocess
import time
import unittest

import fixtures

CONFIGURATION = """\
ClusterName=mmusim
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=localhost Default=YES State=UP
"""


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]


@unittest.skipUnless(os.environ.get("MMUSIM_TEST_SLURM"), "set MMUSIM_TEST_SLURM=1 to run it")
class Slurm(fixtures.Case):
    def command(self, *words):
        return subprocess.run(words, cwd=self.dir, env=self.environment, check=True, timeout=120,
                              stdout=subprocess.PIPE, text=True).stdout

    def start(self, *words):
        daemon = subprocess.Popen(words, cwd=self.dir, env=self.environment)
        self.addCleanup(daemon.wait)
        self.addCleanup(daemon.terminate)

    def setUp(self):
        super().setUp()
        # The daemons trust anyone, and listen on the address of the host's own name.
        if not socket.gethostbyname(socket.gethostname()).startswith("127."):
            self.skipTest("the host's name is not a loopback address")
        controller_port, node_port = free_ports()
        self.write("slurm.conf", CONFIGURATION.format(
            controller_port=controller_port, node_port=node_port, folder=self.dir))
        for folder in ("state", "spool"):
            (self.dir / folder).mkdir()
        self.environment = os.environ | {"SLURM_CONF": str(self.dir / "slurm.conf")}
        self.start("slurmctld", "-D")
        self.start("slurmd", "-D", "-N", "localhost")
        deadline = time.monotonic() + 60
        while self.command("sinfo", "--noheader", "--format=%t").strip() != "idle":
            self.assertLess(time.monotonic(), deadline, "the node did not come up")
            time.sleep(0.5)

    def test_the_array_gives_the_table_of_one_sweep(self):
        name = self.write("it's `a` \"test\"\n#SBATCH --array=9.yaml", "extends: e.yaml\n")
        sweep = ["sweep", name, "--vary", "machine.cpus=2..8"]
        self.mmusim(*sweep, "--slurm", "job.sh", "--shards", 3, "-o", "s.csv")
        self.command("sbatch", "--wait", "job.sh")
        self.command("sh", "job.sh", "merge")
        self.assertEqual(self.read("s.csv"), self.mmusim(*sweep).stdout)
