"""COCO JSON: polygons, run lengths and boxes for many images in one file."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as coco_masks

from ...errors import InputError
from ..labels.classes import MaskClasses
from ..text import read_json
from .label_format import LabelFormat, entry_name, parsed_once
from .shapes import (
    Box,
    Drawing,
    NoAreaError,
    Shape,
    Size,
    Skipped,
    box_shape,
    checked_box,
    checked_size,
    label_of,
    naming,
    polygons_shape,
    predicted_classes,
)


class Annotation(NamedTuple):
    id: Any
    category_id: Any
    segmentation: Any
    bbox: Any
    iscrowd: Any


@dataclass(frozen=True)
class CocoFile:
    path: Path
    names: dict[str, str]  # of each category id
    categories: tuple[str, ...]
    images: dict[str, dict[str, Any]]  # by file name
    annotations: dict[str, list[Annotation]]  # by image id
    predicted_as: MaskClasses | None

    def size_of(self, entry: str) -> Size:
        if entry not in self.images:
            raise InputError(f"{self.path}: lists no image {entry}")
        with naming(f"{self.path}: the image {entry}"):
            return checked_size(self.images[entry]["width"], self.images[entry]["height"])

    def drawing(self, entry: str) -> Drawing:
        drawing = Drawing(self.size_of(entry), categories=self.categories, predicted_as=self.predicted_as)
        for annotation in self.annotations.get(_id(self.images[entry]["id"]), ()):
            name, segmentation = f"annotation {annotation.id} of {entry}", annotation.segmentation
            with drawing.reading(self.path, name) as shapes:
                if _id(annotation.category_id) not in self.names:
                    raise ValueError(f"its category_id {annotation.category_id} is not among the categories")
                if isinstance(segmentation, list):
                    whole = [polygon for polygon in segmentation if np.size(polygon) not in (2, 4)]
                    if 0 < len(whole) < len(segmentation):
                        drawing.skipped.append(Skipped(self.path, f"a part of {name}", "has fewer than 3 points"))
                        annotation = annotation._replace(segmentation=whole)
                shape = _shape(self.names[_id(annotation.category_id)], annotation, drawing.size)
                shapes.append(replace(shape, crowd=True) if _id(annotation.iscrowd) in ("1", "True") else shape)
        return drawing.with_smaller_on_top()


def open_coco(path: Path) -> CocoFile | None:
    """None for JSON of another kind."""
    return parsed_once(path, _parse)


def _required(path: Path) -> CocoFile:
    if (coco := open_coco(path)) is None:
        raise InputError(f"{path}: is no COCO file, which has images, annotations and categories")
    return coco


COCO = LabelFormat(
    "COCO",
    (".json",),
    recognises=lambda path: open_coco(path) is not None,
    read=lambda path, entry, image, size: _required(path).drawing(entry),
    entries=lambda path: list(_required(path).images),
)


def _parse(path: Path) -> CocoFile | None:
    content = read_json(path)
    if not (isinstance(content, dict) and content.keys() >= {"images", "annotations", "categories"}):
        return None
    with naming(f"{path}: an entry"):
        categories = sorted(content["categories"], key=lambda category: (len(_id(category["id"])), _id(category["id"])))
        names = {_id(category["id"]): label_of(category["name"]) for category in categories}
        images = {entry_name(image["file_name"]): image for image in content["images"]}
        ids = {_id(image["id"]) for image in content["images"]}
        annotations = defaultdict(list)
        for number, entry in enumerate(content["annotations"]):
            geometry = _compact(entry.get("segmentation")), entry.get("bbox"), entry.get("iscrowd")
            annotations[_id(entry["image_id"])].append(
                Annotation(entry.get("id", number), entry["category_id"], *geometry)
            )
        predicted_as = predicted_classes(content)
    if min(len(images), len(ids)) < len(content["images"]) or len(names) < len(categories):
        raise InputError(f"{path}: two images have one id or file_name, or two categories one id")
    if unlisted := sorted(annotations.keys() - ids):
        raise InputError(f"{path}: has annotations for the image_id {unlisted[0]}, which is not among its images")
    # Roboflow puts an unused parent first, with id 0. Without it, a category's value is its id.
    used = {_id(annotation.category_id) for listed in annotations.values() for annotation in listed}
    is_roboflows = "0" not in used and any(category.get("supercategory") == "none" for category in categories[:1])
    listed = tuple(name for number, name in names.items() if number != "0" or not is_roboflows)
    return CocoFile(path, names, listed, images, dict(annotations), predicted_as)


def _compact(segmentation: Any) -> Any:
    """Arrays take a quarter of the memory of lists. What is malformed stays, and is named when it is drawn."""
    if isinstance(segmentation, list) and segmentation:
        polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
        with contextlib.suppress(ValueError, TypeError):
            return [np.array(polygon, float) for polygon in polygons if polygon]
    return segmentation


def _shape(label: str, annotation: Annotation, size: Size) -> Shape:
    segmentation = annotation.segmentation
    if not segmentation:
        return box_shape(label, _corners(annotation.bbox), size)
    is_runs = isinstance(segmentation, dict)
    shape = _runs_shape(label, segmentation, size) if is_runs else polygons_shape(label, segmentation, size)
    with contextlib.suppress(ValueError, TypeError):  # Without a usable box of its own, it gets that of its pixels.
        shape = replace(shape, box=checked_box(_corners(annotation.bbox), size))
    return shape


def _corners(bbox: Any) -> Box:
    if not bbox:
        raise NoAreaError("has neither a segmentation nor a box")
    left, top, width, height = map(float, bbox)
    return left, top, left + width, top + height


def _runs_shape(label: str, segmentation: dict[str, Any], size: Size) -> Shape:
    counts = segmentation["counts"]
    if tuple(segmentation["size"]) != size[::-1] or (isinstance(counts, list) and sum(counts) != size[0] * size[1]):
        raise ValueError(f"its run lengths are not for a picture of {size[0]}×{size[1]}")
    runs = coco_masks.frPyObjects(segmentation, *size[::-1]) if isinstance(counts, list) else segmentation
    whole = coco_masks.decode(runs).view(bool)
    if np.count_nonzero(whole) != coco_masks.area(runs):
        raise ValueError("its run lengths don't add up to the picture's size")
    left, top, width, height = coco_masks.toBbox(runs).astype(int).tolist()
    return Shape(label, left, top, whole[top : top + height, left : left + width].copy())


def _id(value: Any) -> str:
    """Tools write one id as 7, 7.0 or "7"."""
    return str(value).removesuffix(".0")
