"""Every shipped workload with its defaults, on every shipped machine of up to 192 CPUs."""

import json
from collections.abc import Iterator

from measure import MMUSIM, ROOT, Figure, cost_of, output_of, shipped


def cpus_of(machine: str) -> int:
    result = output_of(MMUSIM, "run", "mprotect-loop", "--machine", machine, "--format=json")
    return int(json.loads(result)["runs"][0]["config"]["machine"]["cpus"])


def figures() -> Iterator[Figure]:
    machines = [machine for machine in shipped("machines") if cpus_of(machine) <= 192]
    for workload in sorted(path.stem for path in (ROOT / "workloads").glob("*.trace")):
        seconds, machine = max(
            (cost_of("run", "--workload", workload, "--machine", machine, runs=1).seconds, machine)
            for machine in machines)
        yield Figure(f"{workload}, slowest on {machine}", seconds, "s", at_most=3)
