"""The VGG Image Annotator (VIA 1 and 2): one JSON file, an export or a whole project, for many images."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ..text import read_json
from .label_format import LabelFormat, entry_name, has_key, parsed_once
from .shapes import (
    LINE_WIDTH,
    UNNAMED,
    Drawing,
    Shape,
    Size,
    box_shape,
    ellipse_shape,
    label_of,
    naming,
    polygons_shape,
    stroke_shape,
)

# VIA lets its users name a region's attributes. Among several, one of these holds the class.
_CLASS_ATTRIBUTES = ("class", "label", "category", "name", "type")


@dataclass(frozen=True)
class ViaFile:
    path: Path
    regions: dict[str, list[dict[str, Any]]]  # by the image's file name
    attributes: tuple[str, ...]  # those that some region has filled in, or only the one that holds the class

    def drawing(self, entry: str, size: Size) -> Drawing:
        if entry not in self.regions:
            raise InputError(f"{self.path}: lists no image {entry}")
        if len(self.attributes) > 1:
            raise InputError(
                f"{self.path}: any of the attributes {', '.join(self.attributes)} could be the class; "
                "rename the right one to 'class'"
            )
        drawing = Drawing(size)
        for number, region in enumerate(self.regions[entry], 1):
            with drawing.reading(self.path, f"region {number} of {entry}") as shapes:
                label = label_of(_attributes_of(region).get(self.attributes[0])) if self.attributes else UNNAMED
                shapes.append(_shape(label, region["shape_attributes"], size))
        return drawing.with_smaller_on_top()


def _required(path: Path) -> ViaFile:
    if (via := parsed_once(path, _parse)) is None:
        raise InputError(f"{path}: is no VIA file, which gives each image's filename and regions")
    return via


VIA = LabelFormat(
    "VIA",
    (".json",),
    recognises=lambda path: has_key(path, "regions") and parsed_once(path, _parse) is not None,
    read=lambda path, entry, image, size: _required(path).drawing(entry, size()),
    entries=lambda path: list(_required(path).regions),
)


def _parse(path: Path) -> ViaFile | None:
    content = read_json(path)
    images = content.get("_via_img_metadata", content) if isinstance(content, dict) else None
    if not isinstance(images, dict) or not any(isinstance(one, dict) and "regions" in one for one in images.values()):
        return None
    regions = {}
    for key, image in images.items():
        with naming(f"{path}: the image {key}"):
            listed, name = image["regions"] or [], entry_name(image["filename"])
            if name in regions:
                raise ValueError("has the filename of another")
            regions[name] = list(listed.values() if isinstance(listed, dict) else listed)  # VIA 1 numbers them.
    with naming(f"{path}: a region"):
        used = sorted({name for listed in regions.values() for region in listed for name in _attributes_of(region)})
    likely = [name for word in _CLASS_ATTRIBUTES for name in used if name.casefold() == word]
    return ViaFile(path, regions, tuple(likely[:1] or used))


def _attributes_of(region: dict[str, Any]) -> dict[str, Any]:
    """Those that are filled in. Check boxes are stored as a table of the options that are ticked."""
    values = {
        name: " ".join(option for option in value if value[option]) if isinstance(value, dict) else value
        for name, value in (region.get("region_attributes") or {}).items()
    }
    return {name: value for name, value in values.items() if value is not None and str(value).strip()}


def _shape(label: str, fields: dict[str, Any], size: Size) -> Shape:
    match fields["name"]:
        case "polygon" | "polyline" as kind:
            points = np.array(list(zip(fields["all_points_x"], fields["all_points_y"], strict=True)), float)
            # An open polyline is a line. People also outline objects with it, and then end where they began.
            if kind == "polyline" and not (len(points) > 3 and math.dist(points[0], points[-1]) <= LINE_WIDTH):
                return stroke_shape(label, points, size, is_line=True)
            return polygons_shape(label, [points], size)
        case "rect":
            left, top, width, height = (float(fields[key]) for key in ("x", "y", "width", "height"))
            return replace(box_shape(label, (left, top, left + width, top + height), size), kind="rectangle")
        case "circle" | "ellipse":
            radii = [float(fields["r"] if "r" in fields else fields[key]) for key in ("rx", "ry")]
            degrees = math.degrees(float(fields.get("theta", 0)))
            return ellipse_shape(label, (fields["cx"], fields["cy"]), radii, size, degrees)
        case "point":
            return stroke_shape(label, (fields["cx"], fields["cy"]), size, is_line=False)
    raise ValueError(f"its shape {fields['name']!r} is unknown")
