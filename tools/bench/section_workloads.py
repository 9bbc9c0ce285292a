"""Every shipped workload with its defaults, on a large machine of each architecture."""

from collections.abc import Iterator

from measure import ROOT, Figure, cost_of

MACHINES = ("icelake", "kunpeng920", "power9", "sg2042")


def figures() -> Iterator[Figure]:
    for workload in sorted(path.stem for path in (ROOT / "workloads").glob("*.trace")):
        if not workload.startswith("race-"):
            seconds, machine = max(
                (cost_of("run", "--workload", workload, "--machine", machine, runs=1).seconds,
                 machine) for machine in MACHINES)
            yield Figure(f"{workload}, slowest on {machine}", seconds, "s", at_most=3)
