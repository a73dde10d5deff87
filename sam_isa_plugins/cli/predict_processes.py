"""Runs `predict` on one process, on several of its own, or as one of torchrun's."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from ..allocator import keep_freed_memory
from ..errors import InputError

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Process:
    rank: int = 0
    count: int = 1
    local_rank: int = 0


def run_on_processes(work: Callable[[Process], Outcome], count: int) -> list[Outcome] | None:
    """Returns each process's outcome. Under torchrun only the first process gets them, and the others None."""
    if "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1:
        if count > 1:
            raise InputError("torchrun has started the processes already: leave out --gpus")
        return _under_torchrun(work)
    if count == 1:
        return [work(Process())]
    # A forked process can't use CUDA.
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), keep_freed_memory) as pool:
        try:
            return list(pool.map(work, (Process(rank, count, rank) for rank in range(count))))
        except BrokenProcessPool:
            raise ChildProcessError("a process was killed or crashed. What was finished is kept") from None


def _under_torchrun(work: Callable[[Process], Outcome]) -> list[Outcome] | None:
    """The processes wait for each other at the end, because torchrun ends them all as soon as one reports a failure."""
    from torch import distributed

    process = Process(*(int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK")))
    distributed.init_process_group("gloo", timeout=timedelta(days=30))  # One share may take far longer than another.
    try:
        distributed.barrier()  # All have listed the inputs before any writes a result, which may lie among them.
        outcomes: list[Any] = [None] * process.count
        distributed.all_gather_object(outcomes, work(process))
    finally:
        distributed.destroy_process_group()
    return outcomes if process.rank == 0 else None
