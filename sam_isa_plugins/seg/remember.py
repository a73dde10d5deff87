"""Decodes and shrinks each training image once, however many workers make views of it."""

from collections.abc import Sequence
from threading import Lock
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.dataset import Compose
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from mmseg.registry import TRANSFORMS

from ..io.parallel import map_on_all_cores

_ROOM_LOCK = Lock()  # A transform is pickled for spawned workers, so it can't hold a lock of its own.


@TRANSFORMS.register_module()
class Remember(BaseTransform):
    """Runs `transforms` once for each sample, as long as their results fit in `megabytes`. They must not be random."""

    def __init__(self, transforms: Sequence[dict[str, Any]], megabytes: int = 1024) -> None:
        self.transforms = Compose(transforms)
        self.room = megabytes * 2**20
        self.kept: dict[tuple[Any, ...], dict[str, Any]] = {}

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        # One image may be several samples: with each annotator's mask, or for each of its slices.
        key = tuple(results.get(name) for name in ("img_path", "seg_map_path", "sample_idx"))
        if (done := self.kept.get(key)) is None:
            done = self.transforms(results)
            self._keep(key, done)
        return dict(done)

    def fill(self, dataset: Any) -> None:
        """Reads the dataset's samples on all cores, until there is no more room."""

        def read(index: int) -> None:
            if self.room:
                self.transform(dataset.get_data_info(index))

        list(map_on_all_cores(read, range(len(dataset))))

    def _keep(self, key: tuple[Any, ...], results: dict[str, Any]) -> None:
        arrays = [value for value in results.values() if isinstance(value, np.ndarray)]
        size = sum(getattr(value, "nbytes", 0) for value in results.values())
        with _ROOM_LOCK:
            if size <= self.room:
                self.kept[key] = results
                for array in arrays:
                    array.flags.writeable = False
            self.room = max(self.room - size, 0)


@HOOKS.register_module()
class RememberHook(Hook):
    """Fills `Remember` before the loader's workers start, so that they share one copy and keep it between epochs."""

    def before_train(self, runner: Runner) -> None:
        if runner.train_dataloader.num_workers:
            fill_memories(runner.train_dataloader.dataset)


def fill_memories(dataset: Any) -> None:
    """Of each dataset whose pipeline starts with `Remember`, inside whatever wrappers it has."""
    for inner in getattr(dataset, "datasets", None) or ([dataset.dataset] if hasattr(dataset, "dataset") else []):
        fill_memories(inner)
    match getattr(getattr(dataset, "pipeline", None), "transforms", None):
        case [Remember() as memory, *_]:
            memory.fill(dataset)
