"""Looks the labels of shapes up in a set's classes, and gives a drawing as a label image or as objects."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..labels.classes import IGNORE, MaskClasses, is_background
from ..objects import ANY_CLASS, Objects
from .shapes import Drawing, Shape

LABELME_IGNORE = "__ignore__"


def draw_labels(drawing: Drawing, classes: MaskClasses, path: Path) -> np.ndarray:
    labels = {shape.label: class_of(shape.label, classes, path) for shape in drawing.shapes if shape.kind != "box"}
    return drawing.paint(labels, background=class_of("", classes, path))


def objects_of_drawing(drawing: Drawing, classes: MaskClasses, path: Path, boxes: bool | None = None) -> Objects:
    """With `boxes`, each shape gives its box. Without, shapes that are only boxes are left out.

    None leaves that choice to the shapes of this image. An ignored shape becomes a crowd of any class.
    """
    if boxes is None:
        boxes = are_boxes([shape.kind for shape in drawing.shapes])
    shapes = _joined([shape for shape in drawing.shapes if boxes or shape.kind != "box"])
    labels = np.array([class_of(shape.label, classes, path) for shape in shapes], int)
    shapes = _without_erased(shapes, labels == 0)
    crowds = np.array([shape.crowd for shape in shapes], bool) | (labels == IGNORE)
    found = Objects.from_masks(drawing.size[::-1], shapes, np.where(labels == IGNORE, ANY_CLASS, labels), 1.0, crowds)
    stated = [shape.box or own for shape, own in zip(shapes, found.boxes, strict=True)]
    found = replace(found, boxes=np.array(stated, float).reshape(-1, 4)).select((labels != 0) & (found.areas > 0))
    return replace(found, runs=None) if boxes else found


def are_boxes(kinds: Sequence[str]) -> bool:
    """Whether shapes of these kinds are boxes alone. An export of boxes may hold a few polygons, and the reverse."""
    return bool(kinds) and ("outline" not in kinds or 2 * kinds.count("box") > len(kinds))


def class_of(label: str, classes: MaskClasses, path: Path) -> int:
    """The empty label stands for the pixels that no shape covers."""
    if (found := find_class(label, classes)) is None:
        found = classes.other if classes.categories or len(classes) > 2 else 1
    if found is None:
        raise InputError(f"{path}: the label {label!r} is none of the classes ({', '.join(classes.names)})")
    return found


def find_class(label: str, classes: MaskClasses) -> int | None:
    """The class that has this label among its categories, or else as its name."""
    if classes.categories and (is_background(label) or label in classes.categories):
        value = 0 if is_background(label) else classes.categories.index(label) + 1
        if value in classes.label_of_code:
            return classes.label_of_code[value]
    if label in classes.names:
        return classes.names.index(label)
    if is_background(label) and (classes.other is None or not classes.categories):
        return 0 if classes.has_background else IGNORE
    return IGNORE if label == LABELME_IGNORE else None


def _joined(shapes: list[Shape]) -> list[Shape]:
    """Makes one shape of those that share a label and a group."""
    groups: dict[object, list[Shape]] = defaultdict(list)
    for number, shape in enumerate(shapes):
        groups[number if shape.group is None else (shape.label, shape.group)].append(shape)
    return [parts[0] if len(parts) == 1 else _union(parts) for parts in groups.values()]


def _union(parts: list[Shape]) -> Shape:
    left, top = min(part.left for part in parts), min(part.top for part in parts)
    moved = [replace(part, left=part.left - left, top=part.top - top) for part in parts]
    patch = np.zeros([max(part.place[axis].stop for part in moved) for axis in (0, 1)], bool)
    for part in moved:
        patch[part.place] |= part.patch
    return replace(parts[0], left=left, top=top, patch=patch, box=None)


def _without_erased(shapes: list[Shape], is_background_class: np.ndarray) -> list[Shape]:
    """In LabelMe, a shape that is called background cuts a hole in those before it."""
    shapes = list(shapes)
    for number in np.flatnonzero(is_background_class):
        eraser = shapes[number]
        for index, shape in enumerate(shapes[:number] if is_background(eraser.label) else ()):
            rows, columns = np.nonzero(eraser.patch)
            rows, columns = rows + eraser.top - shape.top, columns + eraser.left - shape.left
            within = (rows >= 0) & (rows < shape.patch.shape[0]) & (columns >= 0) & (columns < shape.patch.shape[1])
            patch = shape.patch.copy()
            patch[rows[within], columns[within]] = False
            shapes[index] = replace(shape, patch=patch)
    return shapes
