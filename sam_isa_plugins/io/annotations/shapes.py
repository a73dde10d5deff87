"""Labelled shapes as pixels, whichever tool they come from."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools import mask as coco_masks

from ...errors import InputError
from ..containers.pictures.decode import MAX_PIXELS
from ..text import cause_of

Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Shape:
    """`patch` covers only the shape's box, so that many small shapes cost little in a large image."""

    label: str
    left: int
    top: int
    patch: np.ndarray


@dataclass(frozen=True)
class Drawing:
    """Later shapes lie on top. `categories` are all that the set declares, in its order."""

    size: Size
    shapes: list[Shape]
    categories: tuple[str, ...] = ()

    def paint(self, value_of_label: Mapping[str, int], background: int = 0, dtype: Any = np.uint8) -> np.ndarray:
        canvas = np.full(self.size[::-1], background, dtype)
        for shape in self.shapes:
            height, width = shape.patch.shape
            box = canvas[shape.top : shape.top + height, shape.left : shape.left + width]
            np.copyto(box, value_of_label[shape.label], where=shape.patch, casting="unsafe")
        return canvas


def smaller_on_top(shapes: list[Shape]) -> list[Shape]:
    """For formats without an order of drawing. A window then stays visible in its facade."""
    return sorted(shapes, key=lambda shape: (-np.count_nonzero(shape.patch), shape.label))


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Turns whatever a malformed entry raises into one line that says where it is."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{place}: lacks {error}") from None
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError, OSError) as error:
        raise InputError(f"{place}: {cause_of(error)}") from None


def label_of(text: Any) -> str:
    """Without control characters, which would reach the terminal."""
    if not (label := re.sub(r"[\x00-\x1f\x7f-\x9f]", "", "" if text is None else str(text)).strip()):
        raise ValueError("has no label")
    return label


def checked_size(width: Any, height: Any) -> Size:
    size = int(float(width)), int(float(height))
    if min(size) < 1 or size[0] * size[1] > MAX_PIXELS:
        raise ValueError(f"a size of {width}×{height} is empty, or past the limit of {MAX_PIXELS:,} pixels")
    return size


def checked_points(numbers: Any, size: Size, least: int = 3) -> np.ndarray:
    """(points, 2). Tools let a shape overhang the picture a little."""
    flat = np.asarray(numbers, float).ravel()
    if len(flat) % 2:
        raise ValueError(f"has {len(flat)} coordinates, which make no pairs")
    points = flat.reshape(-1, 2)
    if len(points) < least:
        raise ValueError(f"has {len(points)} points, and needs at least {least}")
    if not np.isfinite(points).all():
        raise ValueError("has a coordinate that is NaN or infinite")
    if np.abs(points / size - 0.5).max() > 2:
        raise ValueError("has a point far outside the picture")
    return points


def box_around(points: np.ndarray, size: Size, margin: float = 1) -> tuple[np.ndarray, Size]:
    """Its top left corner and its size, within the picture."""
    corner = np.floor(points.min(axis=0) - margin).clip(0, np.subtract(size, 1)).astype(int)
    width, height = (np.ceil(points.max(axis=0) + margin).clip(corner + 1, size) - corner).astype(int).tolist()
    return corner, (width, height)


def polygons_shape(label: str, polygons: Sequence[Any], size: Size) -> Shape:
    """As COCO's own tools draw them."""
    outlines = [checked_points(polygon, size) for polygon in polygons]
    corner, (width, height) = box_around(np.concatenate(outlines), size)
    runs = coco_masks.frPyObjects([(outline - corner).ravel().tolist() for outline in outlines], height, width)
    return Shape(label, int(corner[0]), int(corner[1]), decode_runs(coco_masks.merge(runs)))


def decode_runs(runs: dict[str, Any]) -> np.ndarray:
    patch = coco_masks.decode(runs).view(bool)
    if np.count_nonzero(patch) != coco_masks.area(runs):
        raise ValueError("its run lengths don't add up to the picture's size")
    return patch
