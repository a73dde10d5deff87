"""Work on many files at once."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_all_cores(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, in order. Threads suffice, as the decoders, OpenCV and NumPy release the interpreter's lock."""
    with ThreadPoolExecutor(usable_cores()) as pool:
        yield from pool.map(function, items)


def usable_cores() -> int:
    """A job on a cluster may use only some of the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
