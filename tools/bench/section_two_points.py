"""calibrate on the lowest and highest figures of each published study, judged on the others."""

import csv
import json
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import MMUSIM, ROOT, Figure

SHORTER = 8  # a workload with a duration is fitted on this part of it, and judged on all

Row = dict[str, str]


def read(table: str) -> list[Row]:
    text = (ROOT / "configs" / "measurements" / table).read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


def write(path: Path, rows: list[Row]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(row | {"role": "fit"} for row in rows)
    return path


def mmusim(*arguments: str | Path) -> str:
    done = subprocess.run([MMUSIM, *map(str, arguments)], capture_output=True, text=True)
    # Status 1 is a missed row.
    if done.returncode != 1:
        done.check_returncode()
    return done.stdout


def first_run(row: Row, *keys: str) -> Any:
    options = [f"--machine={row['machine']}"] if row["machine"] else []
    options += [f"--set={key}" for key in [*row["set"].split(), *keys]]
    return json.loads(mmusim("run", row["study"], *options, "--format=json"))["runs"][0]


def shortened(row: Row) -> Row:
    duration = first_run(row, "run.max_events=1")["config"]["workload"].get("duration")
    keys = f" workload.duration={duration}/{SHORTER}" if duration else ""
    return row | {"set": (row["set"] + keys).strip()}


def can_be_fitted(row: Row) -> bool:
    """A rate cannot if no operation ends within its shortened run."""
    short = shortened(row)
    return short == row or first_run(short)["metrics"]["ops"] > 0


def error_pct(compare: str, measured: float, simulated: float) -> float:
    """As in validate --left-out: the larger figure over the smaller."""
    if sign := {"gain": 1, "saved": -1}.get(compare):
        measured, simulated = 100 + sign * measured, 100 + sign * simulated
    return 100 * (max(measured / simulated, simulated / measured) - 1)


def error_between(rows: list[Row], priors: str) -> float:
    """The fit starts from priors that have not seen the machine, and forgets its fitted costs."""
    rows = sorted(rows, key=lambda row: float(row["value"]))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        profile = folder / "profile.yaml"
        ends = write(folder / "ends.csv", [shortened(rows[0]), shortened(rows[-1])])
        mmusim("calibrate", ends, "--restart",
               *(f"--set=machine.cost.{cost}" for cost in priors.split()), "-o", profile)
        result = mmusim("validate", write(folder / "between.csv", rows[1:-1]),
                        "--machine", profile, "--format=json")
    return statistics.median(error_pct(row["compare"], row["value"], row["simulated"])
                             for row in json.loads(result)["rows"])


def figures() -> Iterator[Figure]:
    priors = {row["machine"]: row["priors"] for row in read("left-out.csv")}
    series: dict[tuple[str, str], list[Row]] = {}
    for row in read("hardware.csv") + read("studies.csv"):
        if row["role"] != "report":
            series.setdefault((row["study"], row["machine"]), []).append(row)
    errors = []
    for (study, machine), rows in series.items():
        if len(rows) > 2 and can_be_fitted(rows[0]):
            errors.append(error_between(rows, priors[machine or study]))
            yield Figure(f"  {study} on {machine or 'its machine'}", errors[-1], "%")
    yield Figure(f"median error of {len(errors)} series", statistics.median(errors), "%",
                 at_most=12)
