"""How many published points lie in the 80% range, each with its machine left out of the fit."""

import csv
import json
import re
import shlex
import statistics
from collections import defaultdict
from collections.abc import Iterator

from measure import MMUSIM, ROOT, Figure, output_of

Row = dict[str, str]
Point = tuple[float, float, float]  # the range's bottom, the published figure, the range's top

DRAWS = 9


def table(name: str) -> list[Row]:
    text = (ROOT / "configs" / "measurements" / f"{name}.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


def left_out_options(study: str, machine: str) -> list[str]:
    """They forget what was fitted to the machine, and give the priors that were fitted without."""
    priors = {row["machine"]: row["priors"] for row in table("left-out")}[machine or study].split()
    text = output_of(MMUSIM, "list", "machines", machine) if machine else ""
    fitted = re.findall(r"^  (\w+): .*origin: fitted", text, re.MULTILINE)
    return ([f"--machine={machine}"] if machine else []) + [
        f"--set=machine.cost.{cost}" for cost in [f"{name}=auto" for name in fitted] + priors]


def points_of(rows: list[Row], seed: int) -> Iterator[Point]:
    """The rows differ only in variant and metric. A gain or saving counts as a ratio."""
    first = rows[0]
    variants = {variant for row in rows for variant in
                ([row["variant"]] if row["compare"] == "value" else ["before", "after"]) if variant}
    result = json.loads(output_of(
        MMUSIM, "estimate", first["study"], *left_out_options(first["study"], first["machine"]),
        *(f"--set={key}" for key in shlex.split(first["set"])),
        *(f"--variant={variant}" for variant in variants),
        *(f"--metric={row['metric']}" for row in rows), f"--samples={DRAWS}", f"--seed={seed}",
        "--format=json"))
    for row in rows:
        published = float(row["value"])
        if row["compare"] == "value":
            (ends,) = [each["metrics"][row["metric"]] for each in result["estimates"]
                       if row["variant"] in ("", each["variant"])]
            yield ends["low"], published, ends["high"]
        else:
            (ends,) = [each["metrics"][row["metric"]] for each in result["changes"]
                       if (each["from"], each["to"]) == ("before", "after")]
            change = published if row["compare"] == "gain" else -published
            yield 100 + ends["low"], 100 + change, 100 + ends["high"]


def figures() -> Iterator[Figure]:
    setups = defaultdict(list)
    for row in table("hardware") + table("studies"):
        # `estimate` gives no range for a share of the time, or for a difference.
        if row["role"] != "report" and row["compare"] in ("value", "gain", "saved"):
            setups[row["study"], row["machine"], row["set"]].append(row)
    # With one seed, all ranges would share the luck of the same few draws.
    points = [point for seed, rows in enumerate(setups.values()) for point in points_of(rows, seed)]
    held = sum(low <= published <= high for low, published, high in points)
    yield Figure(f"of {len(points)} points, within the range", 100 * held / len(points), "%",
                 at_least=70, at_most=90)
    yield Figure("top over bottom, at the median",
                 statistics.median(high / low for low, _, high in points), "x", at_most=2)
