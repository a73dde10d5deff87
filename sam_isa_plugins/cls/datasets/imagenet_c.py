"""ImageNet-C and ImageNet-C-bar: `CORRUPTION/SEVERITY/WNID/`, perhaps under a folder for each family."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mmpretrain.registry import DATASETS

from ...errors import InputError
from ..corruptions import IMAGENET_C, IMAGENET_C_BAR, SEVERITIES
from .base import RESIZE_AND_CROP, FolderDataset, count_images, subfolders
from .imagenet import ImageNet1k, read_class_folders


class CorruptionFolders(NamedTuple):
    """The five severity folders of each corruption that is whole, and what each of the others lacks."""

    whole: dict[str, list[Path]]
    missing: dict[str, str]


@DATASETS.register_module()
class ImageNetC(FolderDataset):
    """All of ImageNet-C, or the `corruptions` named. Its images are cropped already, so resize and crop are skipped."""

    METAINFO = {**ImageNet1k.METAINFO, "corruptions": IMAGENET_C}  # noqa: RUF012

    def __init__(self, data_root: str, corruptions: Sequence[str] | None = None, **kwargs: Any) -> None:
        known = self.METAINFO["corruptions"]
        self.corruptions = corruptions or known
        if unknown := [name for name in self.corruptions if name not in known]:
            raise InputError(f"{type(self).__name__} has no {', '.join(unknown)}; it has {', '.join(known)}")
        super().__init__(data_root, **kwargs)
        self.drop_from_pipeline(RESIZE_AND_CROP)

    def load_data_list(self) -> list[dict]:
        found = find_corruptions(self.root, self.corruptions)
        if found.missing:
            raise InputError(f"{self.root} lacks {describe_missing(found.missing)}")
        samples = []
        for corruption, folders in found.whole.items():
            for folder in folders:
                samples += [{**sample, "group": corruption} for sample in read_class_folders(folder)]
        return samples


@DATASETS.register_module()
class ImageNetCBar(ImageNetC):
    METAINFO = {**ImageNet1k.METAINFO, "corruptions": IMAGENET_C_BAR}  # noqa: RUF012


def find_corruptions(root: Path, names: Sequence[str]) -> CorruptionFolders:
    """Sorts corruptions into whole and incomplete. A severity with fewer images than another is half unpacked."""
    places = subfolders(root)
    places += [inner for family in places if family.name not in names for inner in subfolders(family)]
    severities = {name: _severity_folders(name, places) for name in names}
    counts = {folder: count_images(folder) for folders in severities.values() for folder in folders}
    most = max(counts.values(), default=0)
    found = CorruptionFolders({}, {})
    for name, folders in severities.items():
        faults = [
            f"severity {folder.name} has {counts[folder]} of {most} images"
            for folder in folders
            if counts[folder] < max(most, 1)
        ]
        if len(folders) != SEVERITIES:
            faults.append(_describe_severities([folder.name for folder in folders]))
        if faults:
            found.missing[name] = ", ".join(faults)
        else:
            found.whole[name] = folders
    return found


def describe_missing(missing: dict[str, str]) -> str:
    return ", ".join(f"{name} ({fault})" for name, fault in missing.items())


def _severity_folders(corruption: str, places: list[Path]) -> list[Path]:
    matches = [place for place in places if place.name == corruption]
    if len(matches) > 1:
        raise InputError(f"{matches[0]} and {matches[1]} both hold {corruption}: keep one")
    folders = [folder for match in matches for folder in subfolders(match)]
    return [folder for folder in folders if re.fullmatch(r"\d+(\.\d+)?", folder.name)]


def _describe_severities(present: list[str]) -> str:
    usual = [str(level) for level in range(1, SEVERITIES + 1)]
    if not present:
        return "absent"
    if set(present) < set(usual):
        return "no severity " + " or ".join(level for level in usual if level not in present)
    return f"severities {' '.join(present)} instead of five"
