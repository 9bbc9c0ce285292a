#!/usr/bin/env python3
"""Write seeded random traces in which threads take turns, to find counts that the model misses."""

import argparse
import copy
import random
from dataclasses import dataclass, field
from pathlib import Path

SIZES = [1, 2, 7, 16, 31, 33, 34, 48, 64, 65, 100, 256, 300, 511, 512, 513, 600, 1024, 1100]
LARGE_SIZES = [2048, 5000, 9700, 12000]
HUGE_PAGES = [1, 1.02, 2, 2.15]
KINDS = ["private"] * 3 + ["private huge", "private anywhere", "shared", "shared file",
                           "shared file", "private file", "shared tmpfs", "private tmpfs"]
ADVICE = ["hugepage", "nohugepage", "dontfork", "dofork", "wipeonfork", "keeponfork", "cold",
          "cold", "dontneed_locked"]
STEPS = (["touch"] * 14 + ["mprotect"] * 6 + ["pageout"] * 4 + ["dontneed"] * 3 + ["munmap"] * 3
         + ["free"] * 2 + ["madvise"] * 2 + ["migrate"] * 2 + ["writeback"] * 2 + ["mremap"] * 2
         + ["truncate", "mlock", "munlock", "move", "fork_exit", "pin", "batch", "mutex"])
WALKER_STEPS = ["collapse"] * 5 + ["gup"] * 6 + ["hugetlb"] * 14 + ["membarrier", "mincore", "brk"]
MAPPED = ("none", "r", "rw")


@dataclass
class Region:
    kind: str
    rights: list[str | None]


@dataclass(eq=False)
class Actor:
    """A thread. Its lines hold the lists of lines of those that it starts."""
    cpu: int
    regions: dict[str, Region]
    is_process: bool = False
    lines: list["str | Actor"] = field(default_factory=list)

    def text(self, indent: str = "") -> str:
        return "".join(f"{indent}{line}\n" if isinstance(line, str) else line.text(indent + "  ")
                       for line in self.lines)


class Scenario:
    """Follows each page's rights, so that few lines are refused; any may be, as all have `try`."""

    def __init__(self, seed: int, options: argparse.Namespace) -> None:
        self.random = random.Random(seed)
        self.options = options
        self.free_cpus = self.random.sample(range(1, options.cpus), options.cpus - 1)
        self.main = self.actor = Actor(0, {}, lines=[f"# Random scenario {seed}."])
        self.actors = [self.main]
        self.turns = 0

    def say(self, *lines: "str | Actor") -> None:
        self.actor.lines += lines

    def mmap(self, name: str) -> None:
        kind, pages = self.random.choice(KINDS), self.random.choice(SIZES)
        if "huge" in kind:
            pages = int(self.random.choice(HUGE_PAGES) * self.options.huge_page)
        if self.options.large and self.random.random() < 0.4:
            pages = self.random.choice(LARGE_SIZES)
        source = ""
        if kind.endswith(("file", "tmpfs")):
            source = f" {kind.split()[1]}{self.random.randint(1, 2)}"
            source += self.random.choice(["", "", " offset 16", " offset 3"])
        self.actor.regions[name] = Region(kind, ["rw"] * pages)
        self.say(f"mmap {name} {pages} {kind}{source}")
        self.touch(name)

    def some_range(self, name: str, allowed: tuple[str, ...]) -> tuple[int, int]:
        rights = self.actor.regions[name].rights
        first = self.random.choice([0, 0, self.random.randrange(len(rights)), 16, 512])
        first %= len(rights)
        end = min(len(rights), first + self.random.choice([*SIZES, *[len(rights)] * 12]))
        usable = next((page for page in range(first, end) if rights[page] not in allowed), end)
        return first, usable - first

    def touch(self, name: str) -> None:
        access = self.random.choice(["read", "write", "write"])
        first, pages = self.some_range(name, ("rw",) if access == "write" else ("r", "rw"))
        if pages:
            self.say(f"touch {name} {first} {pages} {access} try")

    def call(self, name: str, call: str) -> None:
        region = self.actor.regions[name]
        first, pages = self.some_range(name, MAPPED)
        is_private_memory = region.kind in ("private", "private huge", "private anywhere")
        if not pages or call in (("writeback", "truncate") if is_private_memory else ("free",)):
            return
        last = ""
        if call in ("mprotect", "munmap"):
            right = self.random.choice(["none", "r", "r", "rw", "rw", "rw"])
            last = f" {right}" if call == "mprotect" else ""
            region.rights[first:first + pages] = [right if last else None] * pages
        elif call == "madvise":
            last = f" {self.random.choice(ADVICE)}"
        elif call == "gup":
            last = self.random.choice([" read", " write"])
        elif call == "mlock":
            last = self.random.choice(["", " onfault"])
        self.say(f"{call} {name} {first} {pages}{last} try")

    def mremap(self, name: str) -> None:
        region = self.actor.regions[name]
        if len(set(region.rights)) > 1:
            return
        if self.random.random() < 0.7 or region.kind not in ("private", "private anywhere"):
            self.say(f"mremap {name} try")
            return
        pages = self.random.choice(SIZES)
        region.rights = region.rights[:1] * pages
        self.say(f"mremap {name} {pages}{self.random.choice(['', ' anywhere'])} try")

    def move(self, name: str) -> None:
        regions = self.actor.regions
        target = self.random.choice(list(regions))
        first, pages = self.some_range(name, (self.random.choice(["rw", "rw", "r"]),))
        pages = min(pages, len(regions[target].rights))
        if pages and target != name and regions[target].kind == regions[name].kind:
            keeps = self.random.choice(["", " dontunmap"])
            regions[target].rights[:pages] = regions[name].rights[first:first + pages]
            if not keeps:
                regions[name].rights[first:first + pages] = [None] * pages
            self.say(f"move {name} {first} {pages} {target} 0{keeps} try")

    def collapse(self, name: str) -> None:
        region = self.actor.regions[name]
        if region.kind in ("private", "private huge"):
            self.say(f"madvise {name} 0 {len(region.rights)} collapse try")

    def hugetlb(self) -> None:
        """A call on the first huge pages of the private or the shared region, or on all of it."""
        name, size = self.random.choice([("own", 4), ("common", 512), ("common", 512)])
        first, count = self.random.randrange(3), self.random.randint(1, 2)
        call, last = self.random.choice(
            [("touch", " read"), ("touch", " write")] * 4
            + [("gup", " write"), ("dontneed", ""), ("mprotect", " r"), ("mprotect", " rw")] * 2
            + [("munmap", ""), ("truncate", ""), ("mprotect", " rw")])
        if call in ("touch", "gup"):
            self.say(*(f"{call} {name} {2 * page}MiB 1{last} try"
                       for page in range(first, first + count)))
            return
        if call != "munmap" and self.random.random() < 0.7:
            first, count = 0, size
        if (call, name) != ("truncate", "own"):
            self.say(f"{call} {name} {2 * first}MiB {2 * count}MiB{last} try")

    def batch(self) -> None:
        call = self.random.choice(["dontneed", "free"])
        self.say("batch")
        for _ in range(self.random.randint(1, 5)):
            self.call(self.random.choice(list(self.actor.regions)), call)
        self.say("end")

    def step(self) -> None:
        steps = STEPS + WALKER_STEPS if self.options.walkers else STEPS
        name, step = self.random.choice("aabcd"), self.random.choice(steps)
        region = self.actor.regions.get(name)
        if not region or not any(region.rights):
            if region:
                self.say(f"munmap {name} 0 {len(region.rights)} try")
            self.mmap(name)
        elif step in ("touch", "mremap", "move", "collapse"):
            getattr(self, step)(name)
        elif step == "batch":
            if self.options.batch:
                self.batch()
        elif step == "pin":
            if self.free_cpus:
                self.free_cpus.insert(0, self.actor.cpu)
                self.actor.cpu = self.free_cpus.pop()
                self.say(f"pin {self.actor.cpu}", "sleep 10ms")
        elif step == "mutex":
            self.say("lock m", "compute 20us", "op", "unlock m")
        elif step == "hugetlb":
            self.hugetlb()
        elif step == "brk":
            pages = self.random.choice(SIZES)
            self.say(f"brk heap {pages}", f"touch heap 0 {pages} write try")
        elif step in ("fork_exit", "membarrier"):
            self.say(step)
        else:
            self.call(name, step)

    def start(self, kind: str) -> None:
        """The new thread runs at once, but only to its first barrier."""
        if not self.free_cpus:
            return
        cpu = self.free_cpus.pop()
        if kind in ("spin", "sleep"):
            self.say(f"spawn {cpu} {kind}", "sleep 10ms")
            return
        regions = self.actor.regions
        child = Actor(cpu, {"threads": regions, "processes": copy.deepcopy(regions)}.get(kind, {}),
                      kind != "threads")
        self.say(f"{'processes 1 empty' if kind == 'empty' else kind + ' 1'} on {cpu}", child,
                 "end", "sleep 10ms")
        self.actors.append(child)

    def hand_over(self, actor: Actor, pause: int = 10) -> None:
        """The next thread waits until the last one has surely left its CPU."""
        if actor is self.actor:
            return
        self.turns += 1
        by_pipe = self.random.random() < 0.2
        self.say(f"post turn[{self.turns}]" if by_pipe else f"barrier turn[{self.turns}] 2")
        self.actor = actor
        self.say(f"wait turn[{self.turns}]" if by_pipe else f"barrier turn[{self.turns}] 2",
                 f"sleep {pause}ms")

    def retire(self, actor: Actor) -> None:
        self.hand_over(actor)
        self.actors.remove(actor)
        self.hand_over(self.random.choice(self.actors), pause=50)

    def turn(self) -> None:
        actor = self.random.choice(self.actors)
        self.hand_over(actor)
        for _ in range(self.random.randint(1, 5)):
            self.step()
        chance = self.random.random()
        if chance < 0.12 and actor is self.main:
            self.start(self.random.choice(["processes"] * 4 + ["threads", "empty"]))
        elif chance < 0.06 and actor.is_process:
            self.say("exec")
            actor.regions = {}
        elif chance > 0.95 and actor is not self.main:
            self.retire(actor)

    def text(self) -> str:
        if self.options.walkers:
            self.say("mmap own 8MiB private hugetlb at 2TiB",
                     "mmap common 1GiB shared hugetlb at 1TiB")
            self.start("processes")
        for _ in range(self.random.randint(1, 3)):
            self.start("threads")
        for _ in range(self.random.choice([0, 0, 1, 2])):
            self.start(self.random.choice(["spin", "sleep"]))
        for _ in range(self.random.randint(1, 4)):
            self.step()
        if self.random.random() < 0.3:
            self.start("processes")
        self.say("measure_begin")
        for _ in range(self.random.randint(5, 12)):
            self.turn()
        while len(self.actors) > 1:
            self.retire(self.actors[-1])
        self.hand_over(self.main)
        self.say("measure_end")
        if self.random.random() < 0.3:
            self.say("join", "measure_begin", "exit")
        return self.main.text()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="directory for the scenarios")
    parser.add_argument("first", type=int, help="first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--cpus", type=int, default=8)
    parser.add_argument("--large", action="store_true",
                        help="also regions that fill a gather; too large for 64 KiB pages")
    parser.add_argument("--batch", action="store_true",
                        help="also process_madvise, which needs Linux 7.3")
    parser.add_argument("--walkers", action="store_true",
                        help="also collapse, gup, hugetlb, membarrier, mincore and brk")
    parser.add_argument("--huge-page", type=int, default=512, metavar="PAGES",
                        help="the base pages of a huge page")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for seed in range(args.first, args.first + args.count):
        (args.out / f"turns-{seed:04}.trace").write_text(Scenario(seed, args).text())


if __name__ == "__main__":
    main()
