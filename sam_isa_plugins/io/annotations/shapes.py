"""Labelled shapes as pixels, whichever tool they come from."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from pycocotools import mask as coco_masks

from ...errors import InputError
from ..containers.pictures.decode import MAX_PIXELS
from ..labels.classes import MaskClasses
from ..text import cause_of

Size = tuple[int, int]  # width, height
Box = tuple[float, float, float, float]  # left, top, right and bottom, on the pixels' edges

# The label of shapes whose file gives them none.
UNNAMED = "object"
# The key under which `predict` stores its model's classes in the annotation files that it writes.
PREDICTION_CLASSES = "predictionClasses"
# Lines and points get these sizes, as in LabelMe's own converter.
LINE_WIDTH, POINT_RADIUS = 10, 5


class NoAreaError(ValueError):
    """A shape encloses nothing. Tools save such slips of the mouse, so it is skipped and named, and stops no run."""


class Skipped(NamedTuple):
    file: Path
    entry: str
    reason: str


@dataclass(frozen=True)
class Shape:
    """`patch` covers only the shape's box, so that many small shapes cost little in a large image.

    Attributes:
        kind: a "box" says only where an object is. A "rectangle" is from a tool in which it may be an outline too.
        box: as the file states it, if it does.
        crowd: whether it holds objects that were not told apart.
        group: shapes with the same label and group are parts of one object.
        entry: where it stands in its file.
    """

    label: str
    left: int
    top: int
    patch: np.ndarray
    kind: Literal["outline", "rectangle", "box"] = "outline"
    box: Box | None = None
    crowd: bool = False
    group: str | None = None
    entry: str = ""

    @property
    def place(self) -> tuple[slice, slice]:
        height, width = self.patch.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)


@dataclass
class Drawing:
    """The shapes of one image. Later ones lie on top.

    Attributes:
        categories: all that the set declares, in its order.
        predicted_as: the classes of the model that wrote the file, if one did.
        names_file: where the categories come from, if that is another file.
    """

    size: Size
    shapes: list[Shape] = field(default_factory=list)
    categories: tuple[str, ...] = ()
    skipped: list[Skipped] = field(default_factory=list)
    predicted_as: MaskClasses | None = None
    names_file: Path | None = None

    @contextmanager
    def reading(self, file: Path, entry: str) -> Iterator[list[Shape]]:
        """Takes the shapes that the block adds to its list. A malformed entry is named, and an empty one skipped."""
        shapes: list[Shape] = []
        with naming(f"{file}: {entry}"):
            try:
                yield shapes
                if not all(shape.patch.any() for shape in shapes):
                    raise NoAreaError("covers no pixel of the picture")
                self.shapes += [replace(shape, entry=entry) for shape in shapes]
            except NoAreaError as error:
                self.skipped.append(Skipped(file, entry, str(error)))

    def with_smaller_on_top(self) -> "Drawing":
        """For formats without an order of drawing. A window then stays visible in its facade."""
        return replace(
            self, shapes=sorted(self.shapes, key=lambda shape: (-np.count_nonzero(shape.patch), shape.label))
        )

    def paint(self, value_of_label: Mapping[str, int], background: int = 0, dtype: Any = np.uint8) -> np.ndarray:
        """Boxes are left out, since they don't say which pixels are the object."""
        canvas = np.full(self.size[::-1], background, dtype)
        for shape in self.shapes:
            if shape.kind != "box":
                np.copyto(canvas[shape.place], value_of_label[shape.label], where=shape.patch, casting="unsafe")
        return canvas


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
        raise NoAreaError(f"has {len(points)} of the {least} points that it needs")
    # Plain numbers are several times as fast as arrays here, and a set may have millions of shapes.
    for coordinates, side in zip(points.T.tolist(), size, strict=True):
        if not math.isfinite(sum(coordinates)):
            raise ValueError("has a coordinate that is NaN or infinite")
        if min(coordinates) < -1.5 * side or max(coordinates) > 2.5 * side:
            raise ValueError("has a point far outside the picture")
    return points


def box_around(points: np.ndarray, size: Size, margin: float = 1) -> tuple[np.ndarray, Size]:
    """Its top left corner and its size, within the picture."""
    corner, extent = [], []
    for coordinates, side in zip(points.T.tolist(), size, strict=True):
        corner.append(start := min(max(math.floor(min(coordinates) - margin), 0), side - 1))
        extent.append(min(max(math.ceil(max(coordinates) + margin), start + 1), side) - start)
    return np.array(corner), (extent[0], extent[1])


def polygons_shape(label: str, polygons: Sequence[Any], size: Size) -> Shape:
    """As COCO's own tools draw them."""
    outlines = [checked_points(polygon, size) for polygon in polygons]
    corner, (width, height) = box_around(np.concatenate(outlines), size)
    runs = coco_masks.frPyObjects([(outline - corner).ravel().tolist() for outline in outlines], height, width)
    return Shape(label, int(corner[0]), int(corner[1]), coco_masks.decode(coco_masks.merge(runs)).view(bool))


def filled_shape(label: str, numbers: Any, size: Size) -> Shape:
    """A polygon with its outline, as LabelMe and Ultralytics draw it."""
    points = checked_points(numbers, size)
    corner, (width, height) = box_around(points, size)
    patch = cv2.fillPoly(np.zeros((height, width), np.uint8), [np.floor(points - corner).astype(np.int32)], 1)
    return Shape(label, int(corner[0]), int(corner[1]), patch.view(bool))


def ellipse_shape(label: str, centre: Any, radii: Sequence[float], size: Size, degrees: float = 0) -> Shape:
    points = checked_points(centre, size, 1)
    if min(radii) <= 0:
        raise NoAreaError("has a radius of 0")
    corner, (width, height) = box_around(points, size, max(radii) + 2)
    patch, middle = np.zeros((height, width), np.uint8), np.floor(points[0] - corner).astype(int).tolist()
    cv2.ellipse(patch, middle, [round(min(radius, 4 * max(size))) for radius in radii], degrees, 0, 360, 1, cv2.FILLED)
    return Shape(label, int(corner[0]), int(corner[1]), patch.view(bool))


def stroke_shape(label: str, numbers: Any, size: Size, is_line: bool) -> Shape:
    """A line through the points, or a dot on each."""
    points = checked_points(numbers, size, 2 if is_line else 1)
    corner, (width, height) = box_around(points, size, LINE_WIDTH)
    patch, whole = np.zeros((height, width), np.uint8), np.floor(points - corner).astype(np.int32)
    if is_line:
        cv2.polylines(patch, [whole], False, 1, LINE_WIDTH)
    else:
        for point in whole.tolist():
            cv2.circle(patch, point, POINT_RADIUS, 1, cv2.FILLED)
    return Shape(label, int(corner[0]), int(corner[1]), patch.view(bool))


def checked_box(corners: Any, size: Size) -> Box:
    """From left, top, right and bottom. What overhangs the picture is cut off."""
    left, top, right, bottom = checked_points(corners, size, 2).ravel().tolist()
    if right <= left or bottom <= top:
        raise NoAreaError("its box is inverted" if right < left or bottom < top else "its box is empty")
    if right <= 0 or bottom <= 0 or left >= size[0] or top >= size[1]:
        raise NoAreaError("its box lies outside the picture")
    return max(left, 0), max(top, 0), min(right, size[0]), min(bottom, size[1])


def box_shape(label: str, corners: Any, size: Size) -> Shape:
    box = checked_box(corners, size)
    corner, (width, height) = box_around(np.round(box).reshape(2, 2), size, 0)
    return Shape(label, int(corner[0]), int(corner[1]), np.broadcast_to(True, (height, width)), "box", box)


def predicted_classes(content: Mapping[str, Any]) -> MaskClasses | None:
    return MaskClasses.from_dict(content[PREDICTION_CLASSES]) if content.get(PREDICTION_CLASSES) else None
