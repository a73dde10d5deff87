"""What the classification datasets share: a folder, and samples that may belong to a group."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
from mmcv.transforms import CenterCrop, Resize
from mmpretrain.datasets import BaseDataset
from mmpretrain.datasets.transforms import EfficientNetCenterCrop, ResizeEdge

from ...errors import InputError
from ...io.folders import is_stray, list_images

# The transforms of a test pipeline that move pixels, and do so in the same way every time.
RESIZE_AND_CROP = (Resize, ResizeEdge, CenterCrop, EfficientNetCenterCrop)


class FolderDataset(BaseDataset):
    """A dataset under `data_root`. A sample's `group` reaches the metric whatever the pipeline packs."""

    def __init__(self, data_root: str, pipeline: Sequence = (), **kwargs: Any) -> None:
        self.root = Path(data_root).expanduser()
        if not self.root.is_dir():
            raise InputError(f"{self.root}: no such folder; set the dataset's data_root")
        super().__init__(ann_file="", data_root=str(self.root), pipeline=pipeline, **kwargs)

    def prepare_data(self, idx: int) -> dict:
        sample = self.get_data_info(idx)
        group = sample.get("group")
        try:
            packed = self.pipeline_for(sample)(sample)
        except (AssertionError, cv2.error) as error:
            if "img" in sample:  # It was loaded, so a later step failed.
                raise
            raise InputError(f"{sample['img_path']}: can't be read as an image") from error
        views = packed["data_samples"]  # Test-time augmentation packs a list of them.
        for view in [] if group is None else views if isinstance(views, list) else [views]:
            view.set_metainfo({"group": group})
        return packed

    def pipeline_for(self, sample: dict) -> Any:
        return self.pipeline

    def drop_from_pipeline(self, kinds: type | tuple[type, ...]) -> None:
        self.pipeline.transforms = [step for step in self.pipeline.transforms if not isinstance(step, kinds)]

    def extra_repr(self) -> list[str]:
        return [f"Root of dataset: \t{self.root}"]


def subfolders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    return sorted(path for path in folder.iterdir() if not is_stray(path) and path.is_dir())


def count_images(folder: Path) -> int:
    """Counts the images in a folder's class folders."""
    return sum(len(list_images(subfolder)) for subfolder in subfolders(folder))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
