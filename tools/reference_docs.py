#!/usr/bin/env python3
"""Writes docs/parameters.md and docs/metrics.md from the program's tables.

Usage: tools/reference_docs.py [MMUSIM [FOLDER]]
"""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "<!-- Written by tools/reference_docs.py from the tables in src/schema. -->\n"

# A section takes the rows, among those that no earlier one took, whose names have its prefix.
PARAMETER_SECTIONS = {
    "kernel.": "Kernel",
    "machine.cost.": "Costs",
    "machine.clusters.": "Clusters",
    "machine.": "Machine",
    "": "The run",
}
METRIC_SECTIONS = {
    "time.fn.": "Time by function",
    "lock.": "Locks",
    "stall.": "Stalls",
    "time.": "Time by activity",
    "": "Totals and counts",
}

PARAMETERS_INTRODUCTION = """\
# Parameters

Any of these keys can be set in a file, by `--set` or by `--vary`; see
[Configuration](configuration.md). A default is what holds before a machine or kernel file says
otherwise. `auto` is what that Linux version does on that machine. The parameters of a workload,
`workload.NAME`, are listed by `mmusim list params WORKLOAD`.
"""
METRICS_INTRODUCTION = """\
# Metrics

Every result has all of these, summed over the CPUs and over the trace's measurement windows, or
over the whole run if it has none. A metric is zero on the architectures that it does not list.
"""


def table(rows: list[dict[str, str]]) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"

    return (line([column.capitalize() for column in rows[0]]) + "|---" * len(rows[0]) + "|\n"
            + "".join(line([f"`{row['name']}`", *list(row.values())[1:]]) for row in rows))


def page(program: str, topic: str, introduction: str, sections: dict[str, str]) -> str:
    listing = subprocess.run([program, "list", topic, "--format", "json"], check=True,
                             stdout=subprocess.PIPE).stdout
    grouped: dict[str, list[dict[str, str]]] = {}
    for row in json.loads(listing):
        prefix = next(prefix for prefix in sections if row["name"].startswith(prefix))
        grouped.setdefault(sections[prefix], []).append(row)
    return NOTICE + introduction + "".join(
        f"\n## {title}\n\n{table(rows)}" for title, rows in grouped.items())


def main(program: str = str(ROOT / "build" / "mmusim"), folder: str = str(ROOT / "docs")) -> None:
    Path(folder, "parameters.md").write_text(
        page(program, "params", PARAMETERS_INTRODUCTION, PARAMETER_SECTIONS), encoding="utf-8")
    Path(folder, "metrics.md").write_text(
        page(program, "metrics", METRICS_INTRODUCTION, METRIC_SECTIONS), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
