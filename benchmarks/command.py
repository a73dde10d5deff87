"""Runs `sam-isa` as a user would, and measures it. Needs Linux."""

import os
import subprocess
import sys
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # at the peak. A child's starts at its parent's, so keep the caller small.


def cost_of(*arguments: object, python: str = sys.executable, program: str = "-msam_isa_plugins") -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen([python, program, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{program} {arguments[0]} failed")
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)
