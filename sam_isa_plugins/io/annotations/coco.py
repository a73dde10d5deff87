"""COCO JSON: polygons and run lengths for many images in one file."""

import contextlib
import threading
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_masks

from ...errors import InputError
from ..text import read_json
from .shapes import Drawing, Shape, Size, checked_size, decode_runs, label_of, naming, polygons_shape, smaller_on_top

_parsing = threading.Lock()


@dataclass(frozen=True)
class CocoFile:
    path: Path
    names: dict[str, str]  # of each category id
    categories: tuple[str, ...]
    images: dict[str, dict[str, Any]]  # by file name
    annotations: dict[str, list[tuple[Any, Any, Any]]]  # by image id: their id, category id and segmentation

    def size_of(self, entry: str) -> Size:
        if entry not in self.images:
            raise InputError(f"{self.path}: lists no image {entry}")
        with naming(f"{self.path}: the image {entry}"):
            return checked_size(self.images[entry]["width"], self.images[entry]["height"])

    def drawing(self, entry: str) -> Drawing:
        size, shapes = self.size_of(entry), []
        for number, category, segmentation in self.annotations.get(_id(self.images[entry]["id"]), ()):
            with naming(f"{self.path}: annotation {number} of {entry}"):
                if _id(category) not in self.names:
                    raise ValueError(f"its category_id {category} is not among the categories")
                shapes.append(_shape(self.names[_id(category)], segmentation, size))
        return Drawing(size, smaller_on_top(shapes), self.categories)


def open_coco(path: Path) -> CocoFile | None:
    """None for JSON of another kind. A file is parsed once, however many images and threads ask for it."""
    with naming(str(path)):
        status = path.stat()
    with _parsing:
        return _parse(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=32)
def _parse(path: Path, *version: int) -> CocoFile | None:
    content = read_json(path)
    if not (isinstance(content, dict) and content.keys() >= {"images", "annotations", "categories"}):
        return None
    with naming(f"{path}: an entry"):
        categories = sorted(content["categories"], key=lambda category: (len(_id(category["id"])), _id(category["id"])))
        names = {_id(category["id"]): label_of(category["name"]) for category in categories}
        images = {_as_posix(image["file_name"]): image for image in content["images"]}
        ids = {_id(image["id"]) for image in content["images"]}
        annotations = defaultdict(list)
        for number, entry in enumerate(content["annotations"]):
            shape = entry.get("id", number), entry["category_id"], _compact(entry.get("segmentation"))
            annotations[_id(entry["image_id"])].append(shape)
    if min(len(images), len(ids)) < len(content["images"]) or len(names) < len(categories):
        raise InputError(f"{path}: two images have one id or file_name, or two categories one id")
    if unlisted := sorted(annotations.keys() - ids):
        raise InputError(f"{path}: has annotations for the image_id {unlisted[0]}, which is not among its images")
    # Roboflow puts an unused parent first, with id 0. Without it, a category's value is its id.
    used = {_id(category) for shapes in annotations.values() for _, category, _ in shapes}
    is_roboflows = "0" not in used and any(category.get("supercategory") == "none" for category in categories[:1])
    listed = tuple(name for number, name in names.items() if number != "0" or not is_roboflows)
    return CocoFile(path, names, listed, images, dict(annotations))


def _compact(segmentation: Any) -> Any:
    """Arrays take a quarter of the memory of lists. What is malformed stays, and is named when it is drawn."""
    if isinstance(segmentation, list) and segmentation:
        polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
        with contextlib.suppress(ValueError, TypeError):
            return [np.array(polygon, float) for polygon in polygons if polygon]
    return segmentation


def _shape(label: str, segmentation: Any, size: Size) -> Shape:
    if not segmentation:
        raise ValueError("has no segmentation, only a box; outline it, or export the set for segmentation")
    if not isinstance(segmentation, dict):
        return polygons_shape(label, segmentation, size)
    counts = segmentation["counts"]
    if tuple(segmentation["size"]) != size[::-1] or (isinstance(counts, list) and sum(counts) != size[0] * size[1]):
        raise ValueError(f"its run lengths are not for a picture of {size[0]}×{size[1]}")
    runs = coco_masks.frPyObjects(segmentation, *size[::-1]) if isinstance(counts, list) else segmentation
    whole = decode_runs(runs)
    left, top, width, height = coco_masks.toBbox(runs).astype(int).tolist()
    return Shape(label, left, top, whole[top : top + height, left : left + width].copy())


def _as_posix(file_name: str) -> str:
    return Path(file_name.replace("\\", "/")).as_posix()


def _id(value: Any) -> str:
    """Tools write one id as 7, 7.0 or "7"."""
    return str(value).removesuffix(".0")
