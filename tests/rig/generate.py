#!/usr/bin/env python3
"""Write seeded random scenarios that the rig can run, to look for counts that the model misses."""

import argparse
import random
from pathlib import Path

SIZES = [1, 2, 7, 16, 31, 33, 34, 48, 64, 65, 100, 256, 300, 511, 512, 513, 600, 1024, 1100]
LARGE_SIZES = [2048, 5000, 9700, 12000]
HUGE_PAGES = [1, 1.02, 2, 2.15]
UNMAPPED = None


class Scenario:
    """Tracks each page's rights, so that every line is one that a real process survives."""

    def __init__(self, seed: int, options: argparse.Namespace) -> None:
        self.random = random.Random(seed)
        self.lines = [f"# Random scenario {seed}."]
        self.rights: dict[str, list[str | None]] = {}
        self.split: set[str] = set()
        self.shared: set[str] = set()
        self.options = options

    def spawn(self) -> None:
        kind = self.random.choice(["solo", "spin", "sleep", "mixed"])
        if kind == "sleep" and self.random.random() < 0.3:
            self.lines.append("spawn 0 sleep")
        for cpu in range(1, 4):
            if kind != "solo" and self.random.random() < 0.75:
                state = self.random.choice(["spin", "sleep"]) if kind == "mixed" else kind
                self.lines.append(f"spawn {cpu} {state}")

    def mmap(self, name: str) -> None:
        kind = self.random.choice(["private", "private", "shared", "private huge"])
        pages = self.random.choice(SIZES)
        if "huge" in kind:
            pages = int(self.random.choice(HUGE_PAGES) * self.options.huge_page)
        if self.options.large and self.random.random() < 0.4:
            pages = self.random.choice(LARGE_SIZES)
        self.rights[name] = ["rw"] * pages
        self.split.discard(name)
        (self.shared.add if kind == "shared" else self.shared.discard)(name)
        self.lines.append(f"mmap {name} {pages} {kind}")
        self.touch(name)

    def some_range(self, name: str, allowed: tuple[str, ...]) -> tuple[int, int]:
        rights = self.rights[name]
        first = self.random.choice([0, 0, self.random.randrange(len(rights)), 16, 512])
        first %= len(rights)
        end = min(len(rights), first + self.random.choice([*SIZES, *[len(rights)] * 12]))
        usable = next((page for page in range(first, end) if rights[page] not in allowed), end)
        return first, usable - first

    def touch(self, name: str) -> None:
        access = self.random.choice(["read", "write", "write"])
        first, pages = self.some_range(name, ("rw",) if access == "write" else ("r", "rw"))
        if pages:
            self.lines.append(f"touch {name} {first} {pages} {access}")

    def call(self, name: str, call: str) -> None:
        first, pages = self.some_range(name, ("none", "r", "rw"))
        if not pages or (call == "free" and name in self.shared):
            return
        line = f"{call} {name} {first} {pages}"
        if call in ("mprotect", "munmap"):
            right = self.random.choice(["none", "r", "r", "rw", "rw", "rw"])
            line += f" {right}" if call == "mprotect" else ""
            self.rights[name][first:first + pages] = [
                right if call == "mprotect" else UNMAPPED] * pages
            if pages < len(self.rights[name]):
                self.split.add(name)
        self.lines.append(line)

    def touch_elsewhere(self, name: str) -> None:
        self.lines.append(f"pin {self.random.randint(1, 3)}")
        self.touch(name)
        self.lines.append("pin 0")

    def batch(self) -> None:
        call = self.random.choice(["dontneed", "free"])
        start = len(self.lines)
        for _ in range(self.random.randint(1, 5)):
            self.call(self.random.choice(list(self.rights)), call)
        if self.lines[start:]:
            self.lines[start:] = ["batch", *(f"  {line}" for line in self.lines[start:]), "end"]

    def step(self) -> None:
        name = self.random.choice("aabc")
        action = self.random.choice(
            ["touch"] * 6 + ["mprotect"] * 4 + ["pageout"] * 3 + ["dontneed"] * 2 + ["munmap"] * 2
            + ["free"] * 2 + ["mremap", "fork_exit", "pin"] + ["batch"] * self.options.batch)
        if not any(self.rights.get(name, [])):
            self.mmap(name)
        elif action == "touch":
            self.touch(name)
        elif action == "pin":
            self.touch_elsewhere(name)
        elif action == "batch":
            self.batch()
        elif action == "fork_exit":
            self.lines.append(action)
        elif action != "mremap":
            self.call(name, action)
        elif name not in self.split:
            self.lines.append(f"mremap {name}")

    def steps(self, least: int, most: int) -> None:
        for _ in range(self.random.randint(least, most)):
            self.step()

    def text(self) -> str:
        self.spawn()
        self.steps(0, 4)
        self.lines.append("measure_begin")
        self.steps(4, 16)
        if self.random.random() < 0.3:
            self.lines += ["measure_end", "join", "measure_begin"]
            self.steps(0, 8)
            if self.random.random() < 0.6:
                return "\n".join([*self.lines, "exit", ""])
        else:
            self.steps(2, 16)
        return "\n".join([*self.lines, "measure_end", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="directory for the scenarios")
    parser.add_argument("first", type=int, help="first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--large", action="store_true",
                        help="also regions that fill a gather; too large for 64 KiB pages")
    parser.add_argument("--batch", action="store_true",
                        help="also process_madvise, which needs Linux 7.3")
    parser.add_argument("--huge-page", type=int, default=512, metavar="PAGES",
                        help="the base pages of a huge page")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for seed in range(args.first, args.first + args.count):
        (args.out / f"random-{seed:04}.trace").write_text(Scenario(seed, args).text())


if __name__ == "__main__":
    main()
