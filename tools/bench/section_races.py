"""The search for each historical race, and ten times as long once it is fixed; and the suite."""

import json
import subprocess
import time
from collections.abc import Iterator

from measure import MMUSIM, Figure, shipped


def search(*arguments: str) -> tuple[bool, int, float]:
    """Whether it found something, the schedules that it tried, and the seconds that it took."""
    start = time.perf_counter()
    done = subprocess.run([MMUSIM, "race", *arguments, "--format=json"], capture_output=True,
                          text=True, check=False)
    if done.returncode > 1 or done.returncode < 0:
        raise subprocess.CalledProcessError(done.returncode, done.args, stderr=done.stderr)
    race = json.loads(done.stdout)["runs"][0]["race"]
    return race["found"], race["schedules"], time.perf_counter() - start


def figures() -> Iterator[Figure]:
    found_in_time = found_by_chance = 0
    for experiment in shipped("experiments", "race-*"):
        found, schedules, seconds = search(experiment, "--variant=broken")
        false_alarm, _, _ = search(experiment, "--variant=fixed", f"--schedules={10 * schedules}")
        found_in_time += found and seconds <= 10 and not false_alarm
        yield Figure(f"{experiment}: {'found' if found else 'missed'} after {schedules}",
                     seconds, "s", at_most=10)
        found, schedules, seconds = search(experiment, "--variant=broken", "--workload=random")
        found_by_chance += found
        yield Figure(f"  random workload: {'found' if found else 'missed'} after {schedules}",
                     seconds, "s")
    yield Figure("found within 10 s, and clean when fixed", found_in_time, "bugs", at_least=18)
    yield Figure("found with the random workload", found_by_chance, "bugs", at_least=4)
    for machine in "qemu-x86-64", "qemu-arm64-64k", "power8-192":
        _, schedules, seconds = search(f"--machine={machine}")
        yield Figure(f"the suite on {machine}: {schedules} schedules", seconds, "s", at_most=30)
