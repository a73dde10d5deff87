"""YOLO segmentation: a text file of polygons for each image, and the class names in data.yaml."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ...errors import InputError
from ..folders import is_stray, of_kind
from ..text import cause_of, read_lines
from .shapes import Drawing, Size, label_of, naming, polygons_shape, smaller_on_top


def yolo_drawing(path: Path, size: Size) -> Drawing:
    """`path` is the folder of labels for an image without a file, which in YOLO shows no object."""
    folder, lines = (path, []) if path.is_dir() else (path.parent, read_lines(path))
    file, settings = find_settings(folder)
    with naming(f"{file}: its names"):
        listed = settings["names"]
        pairs = (
            listed.items() if isinstance(listed, dict) else enumerate([listed] if isinstance(listed, str) else listed)
        )
        names = dict(sorted((int(index), label_of(name)) for index, name in pairs))
    shapes = []
    for number, line in enumerate(lines, 1):
        if words := line.split():
            with naming(f"{path}: line {number}"):
                index, *numbers = map(float, words)
                if index not in names:
                    raise ValueError(f"the class {words[0]} is not among the names in {file}")
                if len(numbers) == 4:
                    raise ValueError("has two points or a box, not a polygon; export the set for segmentation")
                shapes.append(
                    polygons_shape(names[int(index)], [np.multiply(numbers, np.resize(size, len(numbers)))], size)
                )
    return Drawing(size, smaller_on_top(shapes), tuple(names.values()))


def find_settings(labels: Path) -> tuple[Path, dict[str, Any]]:
    """The nearest YAML file with `names`, in the folder of labels or up to four above it."""
    labels = labels.absolute()
    for folder in (labels, *labels.parents[:4]):
        for file in _yaml_files(folder, folder.stat().st_mtime_ns):
            if "names" in (settings := _read_yaml(file, file.stat().st_mtime_ns)):
                return file, settings
    raise InputError(f"{labels}: holds YOLO labels, but no data.yaml above it has their classes as `names: [cat, dog]`")


@lru_cache(maxsize=64)
def _yaml_files(folder: Path, version: int) -> list[Path]:
    files = [path for path in of_kind(list(folder.iterdir()), {".yaml", ".yml"}) if not is_stray(path)]
    return sorted(files, key=lambda path: (path.stem.lower() != "data", path))


@lru_cache(maxsize=64)
def _read_yaml(file: Path, version: int) -> dict[str, Any]:
    try:
        # Every value stays text: YAML would turn a class called "no" into False.
        content = yaml.load(file.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{file}: can't be read as YAML: {cause_of(error)}") from None
    return content if isinstance(content, dict) else {}
