#!/usr/bin/env python3
"""Writes the shipped files as the C table that src/util/shipped.h declares.

Usage: embed.py SOURCE_ROOT OUTPUT.c DEPFILE
"""

import re
import sys
from pathlib import Path

PATTERNS = {
    "configs/experiments": "*.yaml",
    "configs/kernels": "*.yaml",
    "configs/machines": "*.yaml",
    "configs/measurements": "*.csv",
    "plots/templates": "*.gp",
    "workloads": "*.trace",
}

# Programs that `measure --boot` compiles where it runs. Each becomes one file with no includes
# of the project's own.
PROGRAMS = {
    "guest": ["native/guest/*.c", "native/runner/*.c", "workload/cursor.c", "workload/evaluate.c",
              "workload/operands.c", "workload/slots.c"],
    "plugin": ["native/plugin/*.c"],
}


def expand(source_root: Path, path: Path, seen: set[Path]) -> str:
    if path in seen and path.suffix == ".h":
        return ""
    seen.add(path)
    return re.sub(r'^#include "(.+)"$',
                  lambda match: expand(source_root, source_root / match[1], seen),
                  path.read_text(encoding="utf-8").replace("#pragma once", ""), flags=re.MULTILINE)


def c_string(data: bytes) -> str:
    # A question mark could begin a trigraph.
    return '"' + "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in data) + '"'


def row(folder: str, path: Path, text: str) -> str:
    fields = (folder, path.stem, f"{folder}/{path.name}", text)
    return "    {" + ", ".join(c_string(field.encode()) for field in fields) + "},\n"


def main(root: Path, output: Path, depfile: Path) -> None:
    files = [(folder, path) for folder, pattern in PATTERNS.items()
             for path in sorted((root / folder).glob(pattern))]
    rows = [row(folder, path, path.read_text(encoding="utf-8-sig")) for folder, path in files]
    # A folder changes when a file is added to it, so the build notices new files too.
    inputs = [root / folder for folder in PATTERNS] + [path for _, path in files]
    for name, patterns in PROGRAMS.items():
        seen: set[Path] = set()
        text = "".join(expand(root / "src", path, seen) for pattern in patterns
                       for path in sorted((root / "src").glob(pattern)))
        rows.append(row("src/native", Path(f"{name}.c"), text))
        inputs += sorted(seen)
    output.write_text(
        '#include "util/shipped.h"\n\nconst struct shipped_file shipped_files[] = {\n'
        + "".join(rows) + "    {0},\n};\n")
    names = (str(path).replace(" ", "\\ ") for path in inputs)
    depfile.write_text(f"{output}: {' '.join(names)}\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
