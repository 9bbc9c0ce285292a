"""Every published measurement; whole process, one run."""

import subprocess
import time
from collections.abc import Iterator

from measure import MMUSIM, Figure


def figures() -> Iterator[Figure]:
    start = time.perf_counter()
    done = subprocess.run([MMUSIM, "validate"], capture_output=True, text=True)
    # Status 1 is a missed row, which the test suite judges.
    if done.returncode != 1:
        done.check_returncode()
    yield Figure("validate", time.perf_counter() - start, "s", at_most=60)
