#!/usr/bin/env python3
"""Writes the shipped files as the C table that src/util/shipped.h declares.

Usage: embed.py SOURCE_ROOT OUTPUT.c DEPFILE
"""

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


def c_string(data: bytes) -> str:
    # A question mark could begin a trigraph.
    return '"' + "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in data) + '"'


def row(folder: str, path: Path) -> str:
    text = path.read_text(encoding="utf-8-sig")
    fields = (folder, path.stem, f"{folder}/{path.name}", text)
    return "    {" + ", ".join(c_string(field.encode()) for field in fields) + "},\n"


def main(root: Path, output: Path, depfile: Path) -> None:
    files = [(folder, path) for folder, pattern in PATTERNS.items()
             for path in sorted((root / folder).glob(pattern))]
    output.write_text(
        '#include "util/shipped.h"\n\nconst struct shipped_file shipped_files[] = {\n'
        + "".join(row(folder, path) for folder, path in files) + "    {0},\n};\n")

    # A folder changes when a file is added to it, so the build notices new files too.
    inputs = [root / folder for folder in PATTERNS] + [path for _, path in files]
    names = (str(path).replace(" ", "\\ ") for path in inputs)
    depfile.write_text(f"{output}: {' '.join(names)}\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
