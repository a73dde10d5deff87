"""LabelMe: a JSON file for each image, whose shapes are drawn in their order."""

import base64
import contextlib
import io
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ...errors import InputError
from ..containers.pictures.decode import read_header
from ..text import read_json
from .shapes import Drawing, Shape, Size, box_around, checked_points, checked_size, label_of, naming

# As LabelMe's own converter draws them.
LINE_WIDTH, POINT_RADIUS = 10, 5
_LEAST_POINTS = {"polygon": 3, "oriented_rectangle": 3, "point": 1, "points": 1}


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
            return path.parent / str(content.get("imagePath"))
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
    shapes = []
    for number, entry in enumerate(entries, 1):
        with naming(f"{path}: shape {number}"):
            shapes.append(_shape(entry, size))
    return Drawing(size, shapes)


def _shape(entry: dict[str, Any], size: Size) -> Shape:
    kind, label = entry.get("shape_type") or "polygon", label_of(entry["label"])
    points = checked_points(entry["points"], size, _LEAST_POINTS.get(kind, 2))
    radius = float(np.linalg.norm(points[1] - points[0])) if kind == "circle" else 0
    corner, (width, height) = box_around(points, size, LINE_WIDTH + radius)
    patch = np.zeros((height, width), np.uint8)
    whole = np.floor(points - corner).astype(np.int32)
    match kind:
        case "polygon" | "oriented_rectangle":
            cv2.fillPoly(patch, [whole], 1)
        case "rectangle":
            cv2.rectangle(patch, whole.min(axis=0).tolist(), whole.max(axis=0).tolist(), 1, cv2.FILLED)
        case "circle":
            cv2.circle(patch, whole[0].tolist(), round(radius), 1, cv2.FILLED)
        case "line" | "linestrip":
            cv2.polylines(patch, [whole], False, 1, LINE_WIDTH)
        case "point" | "points":
            for point in whole.tolist():
                cv2.circle(patch, point, POINT_RADIUS, 1, cv2.FILLED)
        case "mask":
            with Image.open(io.BytesIO(base64.b64decode(entry["mask"])), formats=["PNG"]) as stored:
                canvas = Image.fromarray(patch)
                canvas.paste(stored.convert("L"), tuple(whole.min(axis=0).tolist()))
            patch = np.asarray(canvas)
        case _:
            raise ValueError(f"its shape_type {kind!r} is unknown")
    return Shape(label, int(corner[0]), int(corner[1]), patch > 0)
