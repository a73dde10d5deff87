"""Makes `sam-isa` start and end sooner. It is only for a process that runs one command and nothing else."""

import argparse
import atexit
import gc
import logging
import os
import sys
from collections.abc import Callable

# mmseg and mmengine import these wherever they are installed, and with them pandas, seaborn and matplotlib.
_UNUSED_BY_FINETUNED_MODELS = ("mmdet", "mmpretrain", "transformers")
_YOUNG_COLLECTIONS_TO_A_FULL_ONE = 300


def collect_garbage_less() -> None:
    """The toolboxes' imports make a million objects that never die. Python would go through them a dozen times."""
    gc.set_threshold(*gc.get_threshold()[:2], _YOUNG_COLLECTIONS_TO_A_FULL_ONE)


def run_without_teardown(command: Callable[[], int]) -> int:
    """Python takes two seconds to free the toolboxes' objects one by one, so the process ends before that.

    It still waits for threads, and runs the exit handlers that the command registers, since ours comes last.
    """
    statuses: list[int] = []

    @atexit.register
    def end_process() -> None:
        if statuses:  # After an exception, Python ends in its own way.
            logging.shutdown()
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(statuses[0])

    statuses.append(command())
    return statuses[0]


def hide_unused_packages(command: str, args: argparse.Namespace) -> None:
    """Python treats a package whose entry in `sys.modules` is None as one that is not installed."""
    takes_adapter_file = command in ("predict", "export") and not args.modules and _names_adapter_file(args.model)
    if takes_adapter_file or command in ("finetune", "doctor"):
        for name in _UNUSED_BY_FINETUNED_MODELS:
            sys.modules.setdefault(name, None)  # type: ignore[arg-type]


def _names_adapter_file(model: str) -> bool:
    """A run's folder and a repository on the hub stand for the adapter file in them."""
    is_repository = model.startswith("hf://") and model.count("/") == 3
    return model.endswith(".safetensors") or is_repository or os.path.isdir(model)  # noqa: PTH112
