#!/usr/bin/env python3
"""Prints the man page, made from the program's own --help. Usage: man_page.py MMUSIM"""

import re
import subprocess
import sys
from collections.abc import Iterator

CLOSING = r""".SH EXIT STATUS
.TP
.B 0
Success.
.TP
.B 1
A finding: a violation, a deadlock, or a missed expectation or tolerance.
.TP
.B 2
Bad usage or input.
.TP
.B 3
The environment failed: I/O, or a missing program.
.SH SEE ALSO
The manual in
.IR share/doc/mmusim/docs ,
and the JSON Schemas in
.IR share/mmusim ,
under the prefix of the installation."""


def ask(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def escape(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-").replace("\u2026", "...")


def options(paragraph: str) -> Iterator[str]:
    for option, meaning in re.findall(r"^  (-.*?)  +(.*)$", paragraph, re.MULTILINE):
        yield from (".TP", f".B {escape(option)}", escape(meaning))


def command_section(name: str, usage: str) -> Iterator[str]:
    yield f".SS {name}"
    for paragraph in usage.strip().split("\n\n"):
        heading, *lines = paragraph.split("\n")
        if heading == "Usage:":
            yield f".B {escape(lines[0].strip())}"
        elif heading == "Options:":
            yield from options(paragraph)
        elif heading.endswith(":"):
            yield from (".PP", escape(heading), ".EX", *map(escape, lines), ".EE")
        else:
            yield from (".PP", *map(escape, (heading, *lines)))


def page(program: str) -> Iterator[str]:
    overview = ask(program, "--help").split("\n\n")
    yield f'.TH MMUSIM 1 "" "{ask(program, "--version").strip()}"'
    yield from (".SH NAME", r"mmusim \- multicore MMU and TLB simulator")
    yield from (".SH SYNOPSIS", ".B mmusim", r".IR COMMAND " + '" [" OPTION ...]')
    yield from (".SH DESCRIPTION", escape(overview[1]), ".PP", escape(overview[4].strip()))
    yield from (".SH OPTIONS", *options(overview[3]), ".SH COMMANDS")
    for name in re.findall(r"^  (\w+) ", overview[2], re.MULTILINE):
        yield from command_section(name, ask(program, name, "--help"))
    yield CLOSING


if __name__ == "__main__":
    print("\n".join(page(sys.argv[1] if "/" in sys.argv[1] else f"./{sys.argv[1]}")))
