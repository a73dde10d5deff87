"""mmengine deletes the old checkpoint, then writes the new one in place: a kill or a full disk loses both.

Here a file appears whole or not at all, and the old one goes only after that.
"""

import io
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import torch
from mmengine.fileio import LocalBackend
from mmengine.hooks import CheckpointHook, checkpoint_hook
from mmengine.runner import runner

from ..io.atomic import open_atomically


class _DeferredRemoval(LocalBackend):
    def __init__(self) -> None:
        self.doomed: list[Path] = []

    def remove(self, filepath: str | Path) -> None:
        self.doomed.append(Path(filepath))

    def rmtree(self, dir_path: str | Path) -> None:
        """The runner writes no checkpoint as a folder, so a folder is not ours to delete."""


def _removing_last(save: Callable[..., None]) -> Callable[..., None]:
    @wraps(save)
    def save_then_remove(hook: CheckpointHook, *args: Any, **kwargs: Any) -> None:
        backend = getattr(hook, "file_backend", None)  # Set only once training starts.
        if type(backend) is not LocalBackend:
            save(hook, *args, **kwargs)
            return
        hook.file_backend = removal = _DeferredRemoval()
        try:
            save(hook, *args, **kwargs)
        finally:
            hook.file_backend = backend
        just_written = {
            getattr(hook, "best_ckpt_path", None),
            *getattr(hook, "best_ckpt_path_dict", {}).values(),
        }
        for path in removal.doomed:
            # After a resume the "previous best" is whatever path the checkpoint names, maybe another run's.
            if str(path) not in just_written and path.resolve().is_relative_to(Path(hook.out_dir).resolve()):
                path.unlink(missing_ok=True)

    return save_then_remove


def apply() -> None:
    stock_save = runner.save_checkpoint

    def save_checkpoint(checkpoint: dict[str, Any], filename: str, **options: Any) -> None:
        if "://" in filename:  # An object store's upload is whole or absent already.
            stock_save(checkpoint, filename, **options)
            return
        # Through memory, because torch.save hides a full disk behind an error of its own.
        content = io.BytesIO()
        torch.save(checkpoint, content)
        Path(filename).parent.mkdir(parents=True, exist_ok=True)
        with open_atomically(filename, "wb") as file:
            file.write(content.getbuffer())

    runner.save_checkpoint = save_checkpoint
    checkpoint_hook.open = open_atomically  # That module opens one file: `last_checkpoint`, to write it.
    CheckpointHook._save_checkpoint_with_step = _removing_last(CheckpointHook._save_checkpoint_with_step)
    CheckpointHook._save_best_checkpoint = _removing_last(CheckpointHook._save_best_checkpoint)
