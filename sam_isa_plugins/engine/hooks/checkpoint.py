"""A checkpoint hook that survives a kill or a full disk. mmengine's deletes the old file before it writes the new."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import isroutine
from pathlib import Path
from typing import Any

from mmengine.dist import is_main_process
from mmengine.fileio import LocalBackend
from mmengine.hooks import CheckpointHook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from ...io.atomic import open_atomically
from ...measures import LOWER_IS_BETTER, MEASURES
from ..config.loading import nested_dicts
from ..runner.subclassing import class_named, mixed_with


@HOOKS.register_module()
class SafeCheckpointHook(CheckpointHook):
    """Deletes a checkpoint only once its successor is written, and knows the direction of the mask measures."""

    file_backend: Any

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        """Leaves out a scheduler's methods, such as OneCycleLR's, which only a loader that runs code could read."""
        for state in nested_dicts(checkpoint.get("param_schedulers")):
            for name in [name for name, value in state.items() if isroutine(value)]:
                del state[name]

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict[str, Any]) -> None:
        expired = None
        if self.max_keep_ckpts > 0 and step not in self.keep_ckpt_ids:
            if len(self.keep_ckpt_ids) == self.max_keep_ckpts:
                expired = self.file_backend.join_path(self.out_dir, self.filename_tmpl.format(self.keep_ckpt_ids[0]))
            self.keep_ckpt_ids.append(step)  # The queue is full, so this drops its first entry.
            runner.message_hub.update_info("keep_ckpt_ids", list(self.keep_ckpt_ids))
        name = self.filename_tmpl.format(step)
        self.last_ckpt = self.file_backend.join_path(self.out_dir, name)
        runner.message_hub.update_info("last_ckpt", self.last_ckpt)
        options = ("file_client_args", "backend_args", "save_optimizer", "save_param_scheduler", "by_epoch")
        runner.save_checkpoint(self.out_dir, name, meta=meta, **{key: vars(self)[key] for key in options}, **self.args)
        if is_main_process():
            with open_atomically(Path(runner.work_dir, "last_checkpoint"), "w") as pointer:
                pointer.write(self.last_ckpt)
            if expired and self.file_backend.isfile(expired):
                self.file_backend.remove(expired)

    def _save_best_checkpoint(self, runner: Runner, metrics: dict[str, Any]) -> None:
        with self._deferring_removal():
            super()._save_best_checkpoint(runner, metrics)

    @contextmanager
    def _deferring_removal(self) -> Iterator[None]:
        backend = getattr(self, "file_backend", None)  # The hook has one only once training has started.
        if type(backend) is not LocalBackend:
            yield
            return
        self.file_backend = removal = _DeferredRemoval()
        try:
            yield
        finally:
            self.file_backend = backend
        just_written = {getattr(self, "best_ckpt_path", None), *getattr(self, "best_ckpt_path_dict", {}).values()}
        for path in removal.to_remove:
            # After a resume the "previous best" is whatever path the checkpoint names, maybe another run's.
            if str(path) not in just_written and path.resolve().is_relative_to(Path(self.out_dir).resolve()):
                path.unlink(missing_ok=True)

    def _init_rule(self, rules: list[str | None], keys: list[str]) -> None:
        given = rules * len(keys) if len(rules) == 1 else rules
        super()._init_rule([rule or _direction_of(key) for rule, key in zip(given, keys, strict=True)], keys)


def with_safe_checkpoints(default_hooks: Any, custom_hooks: Any) -> tuple[dict[str, Any], list[Any]]:
    """Returns a runner's hooks with ours in place of each `CheckpointHook`, including mmengine's default one."""

    def swapped(hook: Any) -> Any:
        if not isinstance(hook, dict):
            return hook
        named = class_named(hook.get("type"), HOOKS, hook.get("_scope_"))
        return hook if (safe := mixed_with(named, SafeCheckpointHook)) is named else {**hook, "type": safe}

    defaults = {"checkpoint": {"type": "CheckpointHook", "interval": 1}, **(default_hooks or {})}
    return {name: swapped(hook) for name, hook in defaults.items()}, [swapped(hook) for hook in custom_hooks or ()]


def _direction_of(key: str) -> str | None:
    """Says whether a greater or a lesser score is better. mmengine guesses by name, and can't for MAE or BER."""
    if re.search(r"(^|/)(IoU|Dice)\.", key):
        return "greater"
    measure = key.rpartition("/")[2]
    if measure not in MEASURES:
        return None
    return "less" if measure in LOWER_IS_BETTER else "greater"


class _DeferredRemoval(LocalBackend):
    def __init__(self) -> None:
        self.to_remove: list[Path] = []

    def remove(self, filepath: str | Path) -> None:
        self.to_remove.append(Path(filepath))

    def rmtree(self, dir_path: str | Path) -> None:
        """The runner writes no checkpoint as a folder, so a folder is not ours to delete."""
