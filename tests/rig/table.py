#!/usr/bin/env python3
"""Turn the JSON of `mmusim measure --boot --compare` into a table, and say what differs."""

import argparse
import csv
import json
import sys
from pathlib import Path
from typing import Any

Run = dict[str, Any]

# Sums of other columns.
DERIVED = {"fences", "cr3_flush"}


def remote(cpus: list[dict[str, int]], metric: str) -> int:
    return sum(cpu[metric] for cpu in cpus[1:])


def repeatable(run: Run) -> list[str]:
    return [metric for metric in run["compared"] if metric not in DERIVED
            and len({repeat[metric] for repeat in run["repeats"]}) == 1]


def row(run: Run) -> dict[str, int]:
    cells = {metric: run["metrics"][metric] for metric in repeatable(run)}
    return cells | {f"{metric}.remote": remote(run["cpus"], metric)
                    for metric in cells if metric in run["cpus"][0]}


def name(run: Run) -> str:
    return Path(run["config"]["workload"]["extends"]["file"]).stem


def summarise(runs: list[Run]) -> None:
    cells = differing = varying = 0
    for run in runs:
        varying += len(set(run["compared"]) - DERIVED) - len(repeatable(run))
        for metric in repeatable(run):
            real, simulated = run["metrics"][metric], run["simulated"]["metrics"][metric]
            cells += bool(real or simulated)
            differing += real != simulated
            if real != simulated:
                print(f"{name(run)} {metric}: {real}, simulated {simulated}", file=sys.stderr)
    print(f"{cells - differing} of {cells} repeatable cells that are not zero agree; "
          f"{varying} cells varied", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", type=Path)
    runs = json.loads(parser.parse_args().result.read_text())["runs"]
    summarise(runs)
    rows = {name(run): row(run) for run in runs}
    seen = {metric for run in runs for repeat in run["repeats"] for metric in run["compared"]
            if repeat[metric]} - DERIVED
    columns = sorted({column for cells in rows.values() for column, count in cells.items() if count}
                     | seen)
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["scenario", *columns])
    for scenario, cells in sorted(rows.items()):
        table.writerow([scenario, *(cells.get(column, "") for column in columns)])


if __name__ == "__main__":
    main()
