"""Writes predicted classes for a container, in the values that the model's training masks had."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..labels.classes import MaskClasses
from ..labels.codes import COLOUR, code_of, colour_of
from ..labels.masks import save_labels
from .base import Container, Plane, Write


@contextmanager
def writing_masks(container: Container, path: Path, classes: MaskClasses) -> Iterator[Write]:
    """Gives a function that takes each plane with its class indices. A video's `path` becomes a folder of PNGs."""
    if not container.keeps_geometry:
        yield lambda plane, labels: save_labels(_file_of(plane, path), labels, classes)
        return
    values = stored_values(classes)
    no_data = _unused_value(values, classes)
    table = np.full(256, no_data, np.uint8 if max(*values, no_data) <= 255 else np.uint16)
    table[: len(values)] = values
    with container.writing(path, table.dtype, no_data, _palette(values, classes)) as write:
        yield lambda plane, labels: write(plane, table[labels])


def stored_values(classes: MaskClasses) -> list[int]:
    """The number that stands for each class in a volume or map. Classes that are colours become their indices."""
    codes = [code_of(value) for value in classes.values]
    return codes if max(codes) < COLOUR else list(range(len(codes)))


def _unused_value(values: list[int], classes: MaskClasses) -> int:
    # Zero won't do, since a mask's zero is read as the background whatever its no-data tag says.
    ignored = [code for code in map(code_of, classes.ignore) if 0 < code < COLOUR]
    return next(value for value in (*ignored, *range(255, 0, -1), 65535) if value not in values)


def _palette(values: list[int], classes: MaskClasses) -> list[tuple[int, int, int]] | None:
    codes = [code_of(value) for value in classes.values]
    colours = [colour_of(code) for code in codes] if max(codes) >= COLOUR else classes.palette
    if colours is None or max(values) > 255:
        return None
    colour_of_value = dict(zip(values, colours, strict=True))
    return [colour_of_value.get(value, (0, 0, 0)) for value in range(256)]


def _file_of(plane: Plane, path: Path) -> Path:
    if plane.frame is None:
        return path
    path.mkdir(exist_ok=True)
    return path / f"{plane.frame:06}.png"
