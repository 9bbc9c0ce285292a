"""How far 1% more of one cost moves `ops_per_s` of `dontneed`, at worst, with default lengths."""

import json
import re
from collections.abc import Iterator

from measure import MMUSIM, Figure, metrics_of, output_of

# Those that threads pay while they contend, or while they hold what others wait for.
CONTENDED = ("line_", "ipi_", "broadcast_", "atomic", "wakeup", "context_switch", "idle_", "fault",
             "flush_page", "zone_page", "lru_page", "vma_change")


def raised(cost: str) -> str:
    return re.sub(r"[\d.]+", lambda number: f"{float(number[0]) * 1.01:.3f}", cost)


def figures() -> Iterator[Figure]:
    for machine in "milan", "icelake", "kunpeng920":
        for threads in 24, 32, 48, 72:
            command = ["run", "dontneed", f"--machine={machine}",
                       f"--set=workload.threads={threads}"]
            (run,) = json.loads(output_of(MMUSIM, *command, "--format=json"))["runs"]
            costs = run["config"]["machine"]["cost"]
            change, name = max(
                (abs(metrics_of(*command, f"--set=machine.cost.{name}={raised(cost['value'])}")
                     ["ops_per_s"] / run["metrics"]["ops_per_s"] - 1), name)
                for name, cost in costs.items() if name.startswith(CONTENDED))
            yield Figure(f"{machine}, {threads} threads: {name}", 100 * change, "%", at_most=5)
