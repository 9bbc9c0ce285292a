#!/usr/bin/env python3
"""Writes docs/parameters.md and docs/metrics.md from the program's tables.

Usage: tools/reference_docs.py [MMUSIM [FOLDER]]

`mmusim list` describes every key and metric, so the pages describe only the commonest. They name
the rest, with what that list does not print: the words of a choice, the architectures, the release.
"""

import json
import re
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "<!-- Written by tools/reference_docs.py from the tables in src/schema. -->\n"
WIDTH = 100

Row = dict[str, str]

COMMON_KEYS = (r"seed|machine\.(cpus|page_size|remote_fence|guest)"
               r"|kernel\.(flush_ceiling|flush_policy|swap|lru|thp|mthp)")
COMMON_METRICS = (r"time_ns|ops|ops_per_s|ns_per_op|shootdowns|local_flushes|ipis|fences"
                  r"|flush_waits|violations|tlb\.misses|cpu\.(user|system)_ns")

PARAMETERS = """\
# Parameters

Any key can be [set in a file](configuration.md), by `--set` or by `--vary`. `mmusim list params`
describes every key and gives its default, which holds until a machine or kernel file says
otherwise. Its CSV adds the range of each number.

```sh
mmusim list params --search khugepaged
mmusim list params pageout    # the workload.* keys of one workload
```

These are the commonest keys. The rest of the page is an index of the others.

{common}
## Machine

{machine}
A cluster has the keys `machine.clusters.N.cpus` and `machine.clusters.N.repeat`. In the same way it
can override these keys of the machine:
{cluster_keys}.

## Kernel

`auto` is what that Linux version does on that machine, as Debian configures it.

{kernel}
### What differs between releases

Each of these `kernel.*` keys is one change of Linux, and is `auto` by default. To see what the
change is worth, compare the two values of its key. Each `guards.NAME` is the fix of
[one of Linux's races](races.md#linuxs-own-races).

The releases are those of mainline, and a stable kernel may have a fix earlier. Those before 7.0
were not checked against that release's source, so confirm one before you cite it.

{releases}
## The run

{run}.

## Costs

A cost, `machine.cost.NAME`, is a time or a number of cycles. Its default, `auto`,
[follows from the machine's other keys](configuration.md#machine-and-kernel-files).

{costs}"""

METRICS = """\
# Metrics

Every result has all the metrics, summed over the CPUs and over the trace's measurement windows, or
over the whole run if it has none. A metric is a count unless its name has a unit.
`mmusim list metrics` describes each of them, and these are the commonest:

{common}
## Other totals and counts

A metric of some architectures is zero on the others.

{counts}
## CPU time

`time.ACTIVITY_ns` is CPU time by the innermost activity, so these metrics add up to `cpu.user_ns`
plus `cpu.system_ns`. The activities are
{activities}.

`time.fn.NAME_ns` is the CPU time in a function and its callees, as in `perf report --children`.
Beyond 1,024 distinct call paths, the time of a new call stays with its caller. The functions are
{functions}.

## Locks

`lock.CLASS.taken` counts acquisitions, and `lock.CLASS.contended` those that had to wait.
`lock.CLASS.wait_ns` is the time to get the lock, spinning or asleep, and `lock.CLASS.hold_ns` the
time that it was held, summed over its holders. The classes are
{locks}.

## Stalls

`stall.KIND.count` counts the events of a kind. `stall.KIND.p50_ns` and `stall.KIND.p99_ns` are
percentiles of their durations, within 2%, and `stall.KIND.max_ns` is the longest. The kinds are
{stalls}.
"""


def listing(program: str, topic: str) -> list[Row]:
    return list(json.loads(subprocess.check_output([program, "list", topic, "--format", "json"])))


def take(rows: list[Row], pattern: str, **columns: str) -> list[Row]:
    """Removes the rows that match from `rows`, and returns them, named by the group `name`."""
    taken = []
    for row in list(rows):
        name = re.fullmatch(pattern, row["name"])
        if name and all(re.fullmatch(columns[key], row[key]) for key in columns):
            rows.remove(row)
            taken.append(row | name.groupdict())
    return taken


def with_choices(row: Row) -> str:
    """The name, and the words that the key takes unless it is a number or a truth value."""
    words = [word for word in re.split(r", or |, | or ", row.get("values", "")) if word != "auto"]
    is_choice = len(words) > 1 and not any(" " in word or word == "true" for word in words)
    return f"`{row['name']}`" + (f" ({', '.join(words)})" if is_choice else "")


def with_architectures(row: Row) -> str:
    own = row["architectures"]
    return with_choices(row) + ("" if own == "all" else f" ({own})")


def names(rows: Iterable[Row], heading: str = "") -> str:
    return textwrap.fill(heading + ", ".join(map(with_choices, rows)), WIDTH,
                         subsequent_indent="  " if heading else "", break_on_hyphens=False)


def grouped(rows: list[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def by_architecture(rows: list[Row]) -> str:
    groups = grouped(rows, lambda row: row["architectures"])
    return "".join(
        names(groups[own], "- **Every architecture:** " if own == "all" else f"- **{own}:** ")
        + "\n" for own in sorted(groups, key=lambda own: (own != "all", own.count(","), own)))


def table(headings: list[str], lines: Iterable[list[str]]) -> str:
    def line(texts: list[str]) -> str:
        return "| " + " | ".join(text.replace("|", "\\|") for text in texts) + " |\n"

    return line(headings) + "|---" * len(headings) + "|\n" + "".join(map(line, lines))


def first_release(text: str) -> tuple[list[int], str]:
    version = re.search(r"(\d+)\.(\d+)", text)
    return [int(part) for part in version.groups()] if version else [], text


def by_release(rows: list[Row]) -> str:
    groups = grouped(rows, lambda row: row["release"])
    return table(["In Linux", "Keys"],
                 ([release, ", ".join(map(with_architectures, groups[release]))]
                  for release in sorted(groups, key=first_release)))


def parameters(rows: list[Row]) -> str:
    """A section takes its rows before the wider sections that follow it here."""
    take(rows, r"machine\.clusters\.N\.(cpus|repeat)")
    return PARAMETERS.format(
        common=table(["Key", "Default", "Description"],
                     ([with_choices(row), row["default"], row["description"]]
                      for row in take(rows, COMMON_KEYS))),
        cluster_keys=names(take(rows, r"machine\.clusters\.N\.(?P<name>.*)")),
        costs=by_architecture(take(rows, r"machine\.cost\.(?P<name>.*)")),
        machine=by_architecture(take(rows, r"machine\..*")),
        releases=by_release(take(rows, r"kernel\.(?P<name>.*)", release=".+")),
        kernel=by_architecture(take(rows, r"kernel\..*")),
        run=names(rows))


def metrics(rows: list[Row]) -> str:
    """A family's member that the introduction does not explain is left for the list of counts."""
    take(rows, r"lock\.\w+\.(contended|wait_ns|hold_ns)|stall\.\w+\.(p50|p99|max)_ns")
    return METRICS.format(
        common=table(["Metric", "Description"], ([with_choices(row), row["description"]]
                                                 for row in take(rows, COMMON_METRICS))),
        functions=names(take(rows, r"time\.fn\.(?P<name>\w+)_ns")),
        activities=names(take(rows, r"time\.(?P<name>\w+)_ns", description="CPU time .*")),
        locks=names(take(rows, r"lock\.(?P<name>\w+)\.taken")),
        stalls=names(take(rows, r"stall\.(?P<name>\w+)\.count")),
        counts=by_architecture(rows))


def main(program: str = str(ROOT / "build" / "mmusim"), folder: str = str(ROOT / "docs")) -> None:
    for name, page in (("parameters.md", parameters(listing(program, "params"))),
                       ("metrics.md", metrics(listing(program, "metrics")))):
        Path(folder, name).write_text(NOTICE + page, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
