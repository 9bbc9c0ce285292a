"""`estimate` on each shipped experiment, with its defaults; whole process, one run."""

from collections.abc import Iterator

from measure import Figure, cost_of, shipped


def figures() -> Iterator[Figure]:
    # A race's experiment may exit 1, and takes milliseconds.
    for experiment in sorted(set(shipped("experiments")) - set(shipped("experiments", "race-*"))):
        yield Figure(experiment, cost_of("estimate", experiment, runs=1).seconds, "s", at_most=20)
