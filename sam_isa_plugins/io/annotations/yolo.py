"""YOLO: a text file of polygons or boxes for each image, and the class names in data.yaml or classes.txt."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ...errors import InputError
from ..folders import is_stray, of_kind
from ..text import cause_of, read_lines
from .label_format import LabelFormat, parsed_once
from .shapes import Drawing, Shape, Size, box_shape, checked_points, filled_shape, label_of, naming

# Label Studio and LabelImg write the first, and Darknet and CVAT the second.
NAME_LISTS = ("classes.txt", "obj.names")
# Where both sides of a rectangle are longer than this, its outline adds under an eighth to its area.
_THIN = 16


def yolo_drawing(path: Path, size: Size) -> Drawing:
    """`path` is the folder of labels for an image without a file, which in YOLO shows no object."""
    folder, lines = (path, []) if path.is_dir() else (path.parent, read_lines(path))
    file, settings = find_settings(folder)
    names = _names(file, settings["names"])
    drawing = Drawing(size, categories=tuple(names.values()), names_file=file)
    for number, line in enumerate(lines, 1):
        if words := line.split():
            with drawing.reading(path, f"line {number}") as shapes:
                index, *numbers = map(float, words)
                if index not in names:
                    raise ValueError(f"the class {words[0]} is not among the names in {file}")
                shapes.append(_shape(names[int(index)], np.multiply(numbers, np.resize(size, len(numbers))), size))
    return drawing.with_smaller_on_top()


def find_settings(labels: Path) -> tuple[Path, dict[str, Any]]:
    """The nearest YAML file with `names` in the folder of labels or up to four above it, or else a list of names."""
    labels = labels.absolute()
    files = [file for folder in (labels, *labels.parents[:4]) for file in parsed_once(folder, _settings_files)]
    for file in sorted(files, key=lambda file: file.name in NAME_LISTS):
        if "names" in (settings := parsed_once(file, _read_settings)):
            return file, settings
    raise InputError(
        f"{labels}: holds YOLO labels, but neither a data.yaml with `names: [cat, dog]` nor a classes.txt "
        "in or above that folder names their classes"
    )


def _starts_like_yolo(path: Path) -> bool:
    with naming(str(path)), path.open("rb") as text:
        return re.match(rb"\W*\d+\s+-?[01]\.\d", text.read(32)) is not None


YOLO = LabelFormat(
    "YOLO",
    (".txt",),
    recognises=_starts_like_yolo,
    read=lambda path, entry, image, size: yolo_drawing(path, size()),
    absent_is_empty=True,
)


def _shape(label: str, numbers: np.ndarray, size: Size) -> Shape:
    if len(numbers) == 4:
        centre, extent = numbers.reshape(2, 2)
        return box_shape(label, [centre - extent / 2, centre + extent / 2], size)
    points = checked_points(numbers, size)
    low, high = points.min(axis=0), points.max(axis=0)
    corners = {(x, y) for x in (low[0], high[0]) for y in (low[1], high[1])}
    # Converters write a box as a polygon whose corners lie on the pixels' edges. An outline would only enlarge it.
    if len(points) <= 5 and set(map(tuple, points)) == corners and (high - low).min() > _THIN:
        return replace(box_shape(label, [low, high], size), kind="outline")
    return filled_shape(label, points, size)


def _names(file: Path, listed: Any) -> dict[int, str]:
    with naming(f"{file}: its names"):
        if not isinstance(listed, dict):
            listed = dict(enumerate([listed] if isinstance(listed, str) else listed))
        return dict(sorted((int(index), label_of(name)) for index, name in listed.items()))


def _settings_files(folder: Path) -> list[Path]:
    files = [path for path in folder.iterdir() if not is_stray(path)]
    settings = sorted(of_kind(files, {".yaml", ".yml"}), key=lambda path: (path.stem.lower() != "data", path))
    return settings + sorted(path for path in files if path.name in NAME_LISTS)


def _read_settings(file: Path) -> dict[str, Any]:
    if file.name in NAME_LISTS:
        return {"names": [line for line in read_lines(file) if line.strip()]}
    try:
        # Every value stays text: YAML would turn a class called "no" into False.
        content = yaml.load(file.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{file}: can't be read as YAML: {cause_of(error)}") from None
    return content if isinstance(content, dict) else {}
