"""Draws every test image into a folder. The toolboxes' hooks draw on one process only, and by file name alone."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import mmcv
import numpy as np
from mmengine.dist import utils as dist_utils
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from ...io import Intensity, Sample
from ...io.inputs import DistinctNames
from ...patching import replaced

# Each toolbox's own hook names its files so, and its users' scripts look for them there.
_FILE_NAMES = {
    "mmseg": "vis_data/vis_image/{folder}/test_{name}_0.png",
    "mmdet": "{folder}/{name}",
    "mmpretrain": "{folder}/{name}_0.png",
}
_DRAWN_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp")


@HOOKS.register_module()
class DrawingHook(Hook):
    """Each process draws its own share with the config's visualiser. Subfolders keep images of one name apart.

    `options` go to the visualiser, such as mmdet's `pred_score_thr`.
    """

    def __init__(self, folder: str, **options: Any) -> None:
        self.folder, self.options = Path(folder), options

    def before_test_epoch(self, runner: Runner) -> None:
        loader = runner.test_dataloader
        self._dataset = loader.dataset
        self._names = _distinct_names([self._dataset.get_data_info(i)["img_path"] for i in range(len(self._dataset))])
        self._indices = _own_indices(loader, runner.rank, runner.world_size)
        with _as_main_process():
            runner.visualizer.dataset_meta = self._dataset.metainfo

    def after_test_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        for position, prediction in enumerate(outputs):
            if (index := next(self._indices)) is None:
                continue
            name = self._names[index]
            path = self.folder / _FILE_NAMES[runner.cfg.default_scope].format(folder=name.parent, name=name.name)
            if path.suffix.lower() not in _DRAWN_SUFFIXES:
                path = path.with_name(f"{path.name}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            with _as_main_process():
                if "pred_score" in prediction:
                    image = _network_input(data_batch["inputs"], position)
                    runner.visualizer.visualize_cls(image, prediction, out_file=str(path), **self.options)
                else:
                    image = self._whole_image(index)
                    runner.visualizer.add_datasample(path.stem, image, prediction, out_file=str(path), **self.options)

    def _whole_image(self, index: int) -> np.ndarray:
        """The image in RGB, read as its dataset reads it."""
        entry = self._dataset.get_data_info(index)
        for value in entry.values():
            if isinstance(value, Sample):
                return value.pixels(Intensity.from_dict(self._dataset.metainfo.get("intensity")))
        return mmcv.imread(entry["img_path"], channel_order="rgb")


def _as_main_process() -> AbstractContextManager[None]:
    """Every method of a visualiser asks whether this is the main process, and otherwise does nothing."""
    return replaced(dist_utils, "is_main_process", lambda group=None: True)


def _own_indices(loader: Any, rank: int, processes: int) -> Iterator[int | None]:
    """The dataset's index of each of this process's samples, or None for a repeat that only evens out the shares."""
    indices = (index for batch in loader.batch_sampler for index in batch)
    for position, index in enumerate(indices):
        yield index if position * processes + rank < len(loader.dataset) else None


def _distinct_names(paths: Sequence[str]) -> list[Path]:
    """Each image's path below the folder that holds them all. One that is listed again gets a number."""
    files = [Path(path).absolute() for path in paths]
    root, names = os.path.commonpath([file.parent for file in files]), DistinctNames()
    return [Path(names.take(file.relative_to(root).with_suffix("").as_posix()) + file.suffix) for file in files]


def _network_input(inputs: Any, position: int) -> np.ndarray:
    """A classifier's crop in RGB. Under test-time augmentation, `inputs` is a list with a batch for each view."""
    has_views = isinstance(inputs[0], list | tuple) or inputs[0].ndim == 4
    image = (inputs[0] if has_views else inputs)[position]
    return image.flip(0).permute(1, 2, 0).byte().contiguous().numpy(force=True)
