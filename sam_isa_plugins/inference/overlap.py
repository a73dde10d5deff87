"""Keeps a model busy while its inputs are read and its results are written."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Loaded = TypeVar("Loaded")
Computed = TypeVar("Computed")
Result = TypeVar("Result")


def overlapped(
    items: Iterable[Item],
    read: Callable[[Item], Loaded],
    compute: Callable[[Loaded], Computed],
    write: Callable[[Item, Loaded, Computed], Result],
    depth: int = 1,
) -> Iterator[tuple[Item, "Future[Result]"]]:
    """Each item in order, with a future that has what `write` returned, or the error of any of its three steps.

    `compute` runs in the caller's thread. At most `depth` items are read ahead of it, and as many written behind.
    """
    waiting = iter(items)
    with ThreadPoolExecutor(2 * depth) as pool:
        reading = deque((item, pool.submit(read, item)) for item in islice(waiting, depth))
        writing: deque[tuple[Item, Future[Any]]] = deque()
        while reading:
            item, loaded = reading.popleft()
            reading.extend((later, pool.submit(read, later)) for later in islice(waiting, 1))
            try:
                written = pool.submit(write, item, loaded.result(), compute(loaded.result()))
            except Exception as error:
                written = Future()
                written.set_exception(error)
            writing.append((item, written))
            while writing and (len(writing) > depth or not reading):
                writing[0][1].exception()  # which waits for it
                yield writing.popleft()
