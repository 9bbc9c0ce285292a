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


def write_spans(runs: list[Run]) -> None:
    table = csv.writer(sys.stdout, lineterminator="\n")
    for run in runs:
        setting = run["config"]["machine"]["name"], run["config"]["kernel"]["lru"]
        for metric in sorted(set(run["compared"]) - DERIVED - {"cr3_write"}):
            counts = [repeat[metric] for repeat in run["repeats"]]
            if max(counts) or run["simulated"]["metrics"][metric]:
                table.writerow([*setting, name(run), metric, min(counts), max(counts)])


def write_repeats(runs: list[Run]) -> None:
    columns = sorted({metric for run in runs for repeat in run["repeats"]
                      for metric in run["compared"] if repeat[metric]})
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["scenario", *columns])
    for run in runs:
        table.writerows([name(run), *(repeat[column] for column in columns)]
                        for repeat in run["repeats"])


def write_table(runs: list[Run]) -> None:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", type=Path)
    parser.add_argument("--spans", action="store_const", dest="write", const=write_spans,
                        help="write each count's lowest and highest, as rows of a pressure table")
    parser.add_argument("--repeats", action="store_const", dest="write", const=write_repeats,
                        help="write a row for each repeat, as a table of the scanners has")
    parser.set_defaults(write=write_table)
    arguments = parser.parse_args()
    arguments.write(json.loads(arguments.result.read_text())["runs"])


if __name__ == "__main__":
    main()
