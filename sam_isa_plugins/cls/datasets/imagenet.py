"""ImageNet-1k, and its watermarked and rendition variants."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.dataset import Compose
from mmpretrain.datasets.categories import IMAGENET_CATEGORIES
from mmpretrain.registry import DATASETS

from ...errors import InputError
from ...io.folders import IMAGE_SUFFIXES, list_images
from ..imagenet_classes import CLASS_OF_WNID, IMAGENET_R_CLASSES
from ..watermark import AddWatermark
from .base import FolderDataset, read_text, subfolders

_IMAGE_ENDING = "|".join(map(re.escape, IMAGE_SUFFIXES))
_SEPARATORS = " \t,;|\"'\xa0"
_ENTRY = re.compile(rf"(?P<path>.+(?:{_IMAGE_ENDING}))[{_SEPARATORS}]+(?P<label>\d+)(?:\.0+)?", re.IGNORECASE)


@DATASETS.register_module()
class ImageNet1k(FolderDataset):
    """The images in `data_root/split`, labelled by `meta/{split}.txt` or else by their WNID folders.

    Unlike mmpretrain's `ImageNet`, it gives a subset of the folders their true class indices.
    `ann_file` names another list, relative to `data_root`.
    """

    METAINFO = {"classes": IMAGENET_CATEGORIES}  # noqa: RUF012

    def __init__(self, data_root: str, split: str = "val", ann_file: str = "", **kwargs: Any) -> None:
        self.split = split
        self.list_name = ann_file
        super().__init__(data_root, **kwargs)

    def load_data_list(self) -> list[dict]:
        folder = self.root / self.split
        listing = self.root / (self.list_name or f"meta/{self.split}.txt")
        if not self.list_name and not listing.exists():
            return read_class_folders(folder)
        samples: list[dict] = [
            {"img_path": f"{folder}/{name}", "gt_label": label} for name, label in read_list(listing)
        ]
        if not Path(samples[0]["img_path"]).is_file():
            raise InputError(f"{listing}: its first image, {samples[0]['img_path']}, does not exist")
        return samples


@DATASETS.register_module()
class ImageNetW(ImageNet1k):
    """Every image twice, in the groups 'clean' and 'watermarked'. Takes the ordinary test pipeline."""

    def __init__(self, data_root: str, pipeline: Sequence, **kwargs: Any) -> None:
        super().__init__(data_root, pipeline=pipeline, **kwargs)
        *resize_and_crop, pack = self.pipeline.transforms
        if any(isinstance(step, AddWatermark) for step in resize_and_crop):
            raise InputError("ImageNetW draws the watermark itself: take AddWatermark out of its pipeline")
        self.watermarking = Compose([*resize_and_crop, AddWatermark(), pack])

    def load_data_list(self) -> list[dict]:
        samples = super().load_data_list()
        return [{**sample, "group": group} for sample in samples for group in ("clean", "watermarked")]

    def pipeline_for(self, sample: dict) -> Compose:
        return self.watermarking if sample["group"] == "watermarked" else self.pipeline


@DATASETS.register_module()
class ImageNetR(FolderDataset):
    """ImageNet-R's `WNID/` folders, with ImageNet-1k's class indices."""

    METAINFO = ImageNet1k.METAINFO

    def load_data_list(self) -> list[dict]:
        samples = read_class_folders(self.root)
        rendered = set(IMAGENET_R_CLASSES)
        for sample in samples:
            if sample["gt_label"] not in rendered:
                raise InputError(f"{Path(sample['img_path']).parent}: not one of ImageNet-R's 200 classes")
        return samples


def read_class_folders(folder: Path) -> list[dict]:
    samples = []
    for subfolder in subfolders(folder):
        if subfolder.name not in CLASS_OF_WNID:
            raise InputError(f"{subfolder}: not named by an ImageNet-1k WNID, such as n01440764")
        label = CLASS_OF_WNID[subfolder.name]
        samples += [{"img_path": str(image), "gt_label": label} for image in list_images(subfolder)]
    if not samples:
        raise InputError(f"{folder}: no images in WNID folders, such as n01440764/")
    return samples


def read_list(path: Path) -> list[tuple[str, int]]:
    """Reads lines of `IMAGE CLASS`. Empty lines, comments and a heading are passed over."""
    entries: list[tuple[str, int]] = []
    for number, raw_line in enumerate(read_text(path).splitlines(), start=1):
        line = raw_line.strip(_SEPARATORS)
        if not line or line.startswith("#"):
            continue
        entry = _ENTRY.fullmatch(line)
        if entry and int(entry["label"]) < len(CLASS_OF_WNID):
            entries.append((entry["path"].replace("\\", "/"), int(entry["label"])))
        elif entries or re.search(_IMAGE_ENDING, line, re.IGNORECASE):
            raise InputError(f"{path}, line {number}: expected an image and a class from 0 to 999: {line!r}")
    if not entries:
        raise InputError(f"{path}: no line has an image and a class, as in 'n01440764/a.JPEG 0'")
    return entries
