"""Gives a piece of work processes of its own, so that a crash or a full memory ends nothing else."""

import gc
import multiprocessing
import os
import sys
import threading
import traceback
import uuid
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

import torch
from mmengine.device import get_device

from ..allocator import keep_freed_memory
from ..errors import DivergedError, InputError, MissingDependencyError, TrainingError

Result = TypeVar("Result")

# A forked process starts at once, where a new one would import the stack for seconds. But it can't use a GPU.
_START_METHOD = "fork" if sys.platform == "linux" and get_device() == "cpu" else "spawn"


def run_apart(work: Callable[[], Result], log: Path, processes: int = 1) -> Result:
    """Returns what `work` returns, or raises a `TrainingError` with the cause. All that it prints goes to `log`.

    Several processes are started by torchrun's launcher, and the result is that of the first.
    """
    context: Any = multiprocessing.get_context(_START_METHOD)
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(sender, work, log, processes))
    _start(process)
    sender.close()
    try:
        result, cause = receiver.recv()
        process.join()
    except EOFError:
        process.join()
        raise TrainingError(_describe_end(process.exitcode)) from None
    finally:
        process.kill()
        receiver.close()
    if cause is not None:
        raise TrainingError(cause)
    return result


def describe_error(error: BaseException) -> str:
    """In one line. Our own errors say all in their text, and others need their type too."""
    if str(error).startswith("Caught "):  # A data loader puts its worker's traceback in front.
        return str(error).strip().splitlines()[-1]
    is_ours = isinstance(error, InputError | MissingDependencyError | DivergedError | TrainingError)
    text = " ".join(str(error).split())
    if not text:  # The toolboxes check many settings with a bare `assert`, whose line is all that there is to show.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        text = f"`{frame.line}` in {Path(frame.filename).name}"
    return text if is_ours else f"{type(error).__name__}: {text:.500}"


def _start(process: Any) -> None:
    # A fork has none of its parent's threads. It would wait for them forever if it collected what owns them.
    gc.freeze()
    try:
        # OpenMP's threads belong to the thread that first used them, so a new thread makes the fork.
        starter = threading.Thread(target=process.start)
        starter.start()
        starter.join()
    finally:
        gc.unfreeze()


def _answer(sender: Connection, work: Callable[[], Any], log: Path, processes: int) -> None:
    try:
        _settle_in(log)
        sender.send((work() if processes == 1 else _launch(work, log, processes), None))
    except Exception as error:
        traceback.print_exc()
        sender.send((None, describe_error(error)))


def _launch(work: Callable[[], Any], log: Path, processes: int) -> Any:
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.launcher import LaunchConfig, elastic_launch

    config = LaunchConfig(
        min_nodes=1,
        max_nodes=1,
        nproc_per_node=processes,
        run_id=uuid.uuid4().hex,
        rdzv_backend="c10d",
        rdzv_endpoint="localhost:0",  # A free port, since the jobs of an array may share a machine.
        local_addr="localhost",
        max_restarts=0,
        monitor_interval=0.1,
        start_method=_START_METHOD,
    )
    try:
        return elastic_launch(config, _work_as_one_of_many)(work, log, max(torch.get_num_threads() // processes, 1))[0]
    except ChildFailedError as error:
        _, failure = error.get_first_failure()
        if not isinstance(failure.message, dict):
            raise TrainingError(_describe_end(failure.exitcode)) from None
        raise TrainingError(failure.message["message"].removeprefix("TrainingError: ")) from None


def _work_as_one_of_many(work: Callable[[], Any], log: Path, threads: int) -> Any:
    _settle_in(log)
    torch.set_num_threads(threads)
    try:
        result = work()
    except Exception as error:
        raise TrainingError(describe_error(error)) from error
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
    return result


def _settle_in(log: Path) -> None:
    sys.stdout = sys.stderr = log.open("a", buffering=1, encoding="utf-8", errors="backslashreplace")
    for descriptor in (1, 2):
        os.dup2(sys.stdout.fileno(), descriptor)
    keep_freed_memory()
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    """After a kill, nothing may go on writing into the folder that the next start resumes."""
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)


def _describe_end(status: int) -> str:
    if status < 0:
        return f"its process was killed by signal {-status}{', as when memory runs out' if status == -9 else ''}"
    return f"its process ended with status {status}"
