"""Keeps a model busy while its inputs are read and its results are written."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby, islice
from pathlib import Path
from typing import Any, TypeVar

from ..io.containers import open_container
from ..io.containers.pictures.decode import LARGE_PIXELS

Item = TypeVar("Item")
Loaded = TypeVar("Loaded")
Computed = TypeVar("Computed")
Result = TypeVar("Result")


def prefetched(
    items: Iterable[Item],
    read: Callable[[Item], Loaded],
    compute: Callable[[Item, Loaded], Computed],
    write: Callable[[Item, Loaded, Computed], Result],
    depth: int = 1,
    goes_alone: Callable[[Item], bool] = lambda _: False,
) -> Iterator[tuple[Item, "Future[Result]"]]:
    """Each item in order, with a future that has what `write` returned, or the error of any of its three steps.

    `compute` runs in the caller's thread. At most `depth` items are read ahead of it, and as many written behind.
    """
    with ThreadPoolExecutor(2 * depth) as pool:

        def started(item: Item, loaded: Callable[[], Loaded]) -> "Future[Result]":
            try:
                return pool.submit(write, item, value := loaded(), compute(item, value))
            except Exception as error:
                failed: Future[Result] = Future()
                failed.set_exception(error)
                return failed

        for is_alone, waiting in groupby(items, goes_alone):
            ahead = 0 if is_alone else depth
            reading: deque[tuple[Item, Future[Loaded]]] = deque()
            writing: deque[tuple[Item, Future[Any]]] = deque()
            while True:
                later = islice(waiting, ahead + 1 - len(reading))  # noqa: B031 (Each call takes the next ones.)
                reading.extend((item, pool.submit(read, item)) for item in later)
                if not (reading or writing):
                    break
                if is_working := bool(reading):
                    writing.append((reading[0][0], started(reading[0][0], reading.popleft()[1].result)))
                if len(writing) > ahead or not is_working:
                    writing[0][1].exception()  # which waits for it
                    yield writing.popleft()


def streamed(items: Iterator[Item], start: Callable[[Item], Callable[[], None]], at_once: int = 1) -> None:
    """Calls `start` on each item, and what that returns in another thread, in the items' order.

    A third thread takes the next item meanwhile. `start` runs in the caller's thread, unless several are to run
    `at_once`. The first error of any step is raised.
    """
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(at_once) as starters, ThreadPoolExecutor(1) as writer:
        coming, writing = reader.submit(next, items, None), deque[Future[None]]()
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            if at_once == 1:
                writing.append(writer.submit(start(item)))
            else:
                writing.append(writer.submit(lambda started: started.result()(), starters.submit(start, item)))
            if len(writing) > at_once:
                writing.popleft().result()
        for written in writing:
            written.result()


def is_large(image: Path) -> bool:
    """Whether memory should hold no other image beside it."""
    return math.prod(open_container(image, axis="channels").shape) > LARGE_PIXELS
