"""What the sections of the benchmark share: timing a command, and a figure beside its target."""

import os
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MMUSIM = os.environ.get("MMUSIM", str(ROOT / "build" / "mmusim"))


@dataclass(frozen=True)
class Figure:
    """A measured value. It has a target if it has either bound."""

    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    def met(self) -> bool:
        return ((self.at_most is None or self.value <= self.at_most)
                and (self.at_least is None or self.value >= self.at_least))


@dataclass(frozen=True)
class Cost:
    """What a whole process took."""

    seconds: float
    peak_mib: float


def run_once(command: list[str]) -> Cost:
    """GNU time reports the peak: a child of this process would inherit Python's own."""
    start = time.perf_counter()
    done = subprocess.run(["time", "--format=\\n%M", *command], check=True, errors="replace",
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return Cost(time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024)


def cost_of(*arguments: str | Path, runs: int = 5) -> Cost:
    """The median time and the highest peak of `mmusim ARGUMENTS`."""
    costs = [run_once([MMUSIM, *map(str, arguments)]) for _ in range(runs)]
    return Cost(statistics.median(cost.seconds for cost in costs),
                max(cost.peak_mib for cost in costs))


def seconds_of(*arguments: str | Path, runs: int = 5) -> float:
    """The median time alone, for runs so short that starting GNU time would add to them."""
    silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    command = [MMUSIM, *map(str, arguments)]
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        child = os.posix_spawnp(MMUSIM, command, os.environ, file_actions=silence)
        status = os.waitpid(child, 0)[1]
        times.append(time.perf_counter() - start)
        if status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return statistics.median(times)


def output_of(*command: str | Path) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True,
                          text=True).stdout


def program(name: str) -> Path:
    """Builds one of programs/*.c beside the binary under test."""
    build = Path(MMUSIM).parent
    target = f"tools/bench/programs/bench_{name}"
    output_of("ninja", "-C", build, target)
    return build / target


def shipped(kind: str, pattern: str = "*") -> list[str]:
    """The names of the shipped machines, kernels or experiments that match."""
    return sorted(path.stem for path in (ROOT / "configs" / kind).glob(f"{pattern}.yaml"))
