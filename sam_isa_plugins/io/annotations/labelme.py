"""LabelMe: a JSON file for each image, whose shapes are drawn in their order."""

import base64
import contextlib
import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...errors import InputError
from ..containers.pictures.decode import read_header
from ..text import read_json
from .label_format import LabelFormat, entry_name, has_key
from .shapes import (
    Drawing,
    Shape,
    Size,
    box_around,
    checked_box,
    checked_points,
    checked_size,
    ellipse_shape,
    filled_shape,
    label_of,
    naming,
    predicted_classes,
    stroke_shape,
)


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content and ("imagePath" in content or "imageData" in content)


def may_be_labelme(path: Path) -> bool:
    """A damaged file counts, so that it is named when it is read."""
    try:
        return is_labelme(read_json(path))
    except InputError:
        return True


def holds_picture(path: Path) -> bool:
    with contextlib.suppress(InputError):
        return is_labelme(content := read_json(path)) and bool(content.get("imageData"))
    return False


def picture_named_by(path: Path) -> Path | None:
    with contextlib.suppress(InputError):
        if is_labelme(content := read_json(path)):
            return path.parent / entry_name(str(content.get("imagePath")))
    return None


def labelme_drawing(path: Path, image: Path) -> Drawing:
    content = read_json(path)
    with naming(str(path)):
        entries = list(content["shapes"])
        if content.get("imageWidth") and content.get("imageHeight"):
            size = checked_size(content["imageWidth"], content["imageHeight"])
        else:
            header = read_header(path if content.get("imageData") else image)
            size = header.width, header.height
        drawing = Drawing(size, predicted_as=predicted_classes(content))
    for number, entry in enumerate(entries, 1):
        with drawing.reading(path, f"shape {number}") as shapes:
            group = entry.get("group_id")
            shapes.append(replace(_shape(entry, size), group=None if group is None else str(group)))
    return drawing


LABELME = LabelFormat(
    "LabelMe",
    (".json",),
    recognises=lambda path: has_key(path, "shapes") and is_labelme(read_json(path)),
    read=lambda path, entry, image, size: labelme_drawing(path, image),
)


def _shape(entry: dict[str, Any], size: Size) -> Shape:
    kind, label = entry.get("shape_type") or "polygon", label_of(entry["label"])
    if kind in ("polygon", "oriented_rectangle"):
        return filled_shape(label, entry["points"], size)
    if kind in ("line", "linestrip", "point", "points"):
        return stroke_shape(label, entry["points"], size, is_line=kind.startswith("line"))
    points = checked_points(entry["points"], size, 2)
    low, high = points.min(axis=0), points.max(axis=0)
    match kind:
        case "rectangle":
            box = checked_box([low, high], size)
            corners = [low, (high[0], low[1]), high, (low[0], high[1])]
            return replace(filled_shape(label, corners, size), kind="rectangle", box=box)
        case "circle":
            return ellipse_shape(label, points[0], [float(np.linalg.norm(points[1] - points[0]))] * 2, size)
        case "mask":
            corner, patch_size = box_around(points, size, 2)
            with Image.open(io.BytesIO(base64.b64decode(entry["mask"])), formats=["PNG"]) as stored:
                canvas = Image.new("L", patch_size)
                canvas.paste(stored.convert("L"), tuple(np.floor(low - corner).astype(int).tolist()))
            return Shape(label, int(corner[0]), int(corner[1]), np.asarray(canvas) > 0)
    raise ValueError(f"its shape_type {kind!r} is unknown")
