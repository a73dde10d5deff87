"""From the labels of shapes to classes."""

from pathlib import Path

import numpy as np

from ...errors import InputError
from ..labels.classes import BACKGROUND_NAMES, MaskClasses
from .shapes import Drawing


def draw_labels(drawing: Drawing, classes: MaskClasses, path: Path) -> np.ndarray:
    labels = {label: class_of(label, classes, path) for label in {shape.label for shape in drawing.shapes}}
    return drawing.paint(labels, background=class_of("", classes, path))


def is_background(label: str) -> bool:
    return not label or label.casefold() in BACKGROUND_NAMES


def class_of(label: str, classes: MaskClasses, path: Path) -> int:
    if not classes.categories:  # The classes were not made from shapes, so they go by name.
        by_name = {name: index for index, name in enumerate(classes.names)}
        found = 0 if is_background(label) else by_name.get(label, 1 if len(classes) == 2 else None)
    elif is_background(label) or label in classes.categories:
        value = 0 if is_background(label) else classes.categories.index(label) + 1
        found = classes.label_of_code.get(value, classes.other)
    else:
        found = classes.other
    if found is None:
        raise InputError(f"{path}: the label {label!r} is none of the classes ({', '.join(classes.names)})")
    return found


Tally = object  # Until its last caller has moved to `discover.values.ShapeFinding`.
