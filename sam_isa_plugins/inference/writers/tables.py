"""images.csv has a row for each image, slice or frame, and objects.csv one for each object."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...io import MaskClasses
from ...io.containers import Container, Plane
from ...io.objects import Objects
from ..regions import SceneRegions, count_regions
from .draft import Draft, Result

IMAGES_TABLE, OBJECTS_TABLE = "images.csv", "objects.csv"
_PLACE_COLUMNS = ("left", "top", "right", "bottom", "centre_x", "centre_y")
# By the container's unit. They are in ASCII, because spreadsheets guess a CSV file's encoding.
_AREA_UNITS = {None: "px", "m²": "m2", "mm³": "mm2"}
_LIKELIEST_CLASSES = 5

Row = Mapping[str, Any]


@dataclass
class _Found:
    """How much of one class a plane holds. `size` is in the container's unit."""

    pixels: float = 0
    size: float = 0
    count: int = 0
    regions: SceneRegions | None = None


def add_rows(result: Result, draft: Draft) -> None:
    """A scene's windows add up to one row."""
    if draft.container.is_windowed:
        _add_to(draft.stream(IMAGES_TABLE, lambda: _image_row(result, draft)), result, draft)
    else:
        with _image_row(result, draft) as found:
            _add_to(found, result, draft)


def add_classification(names: Sequence[str], probabilities: np.ndarray, plane: Plane, draft: Draft) -> None:
    """The likeliest class is in `class` and `score`, the next in `class.2` and `score.2`, and so on."""
    row = _start_of_row(plane, draft)
    for rank, label in enumerate(np.argsort(-probabilities, kind="stable")[:_LIKELIEST_CLASSES], 1):
        ending = f".{rank}" if rank > 1 else ""
        row |= {f"class{ending}": names[label], f"score{ending}": round(float(probabilities[label]), 4)}
    draft.entries[IMAGES_TABLE].append(row)


def _start_of_row(plane: Plane, draft: Draft) -> dict[str, Any]:
    time = {} if plane.time is None else {"time": round(float(plane.time), 4)}
    return {"image": draft.title, "frame": "" if plane.frame is None else plane.frame, **time}


@contextmanager
def _image_row(first: Result, draft: Draft) -> Iterator[dict[int, _Found]]:
    classes, container = first.task.classes, draft.container
    found = {label: _Found() for label in range(classes.has_background, len(classes))}
    yield found
    height, width = container.shape if container.is_windowed else first.prediction.labels.shape
    row = _start_of_row(first.plane, draft) | {"width": width, "height": height, "unit": _AREA_UNITS[container.unit]}
    for label, one in found.items():
        cells = _sizes(one.pixels, one.size, container) | {"count": one.regions.count if one.regions else one.count}
        row |= {f"{column}.{classes.names[label]}": cell for column, cell in cells.items()}
    draft.entries[IMAGES_TABLE].append(row)


def _add_to(found: Mapping[int, _Found], result: Result, draft: Draft) -> None:
    plane, objects = result.plane, result.prediction.objects
    if objects is not None:
        _add_objects(objects, sum(one.count for one in found.values()) + 1, result, draft)
    for label, one in found.items():
        if objects is not None:
            pixels = objects.areas[objects.classes == label].sum().item()
            one.count += int(np.count_nonzero(objects.classes == label))
        else:
            pixels = int(np.count_nonzero(mask := result.prediction.labels[plane.core] == label))
            if draft.container.is_windowed:
                one.regions = one.regions or SceneRegions(draft.container.shape[1])
                one.regions.add(mask, plane.corner[0] + plane.core[0].start, plane.corner[1] + plane.core[1].start)
            else:
                one.count = count_regions(mask)
        one.pixels += pixels
        one.size += pixels * (plane.pixel_size or 1)


def _add_objects(objects: Objects, first: int, result: Result, draft: Draft) -> None:
    plane, container, names = result.plane, draft.container, result.task.classes.names
    start, rows = _start_of_row(plane, draft), draft.entries[OBJECTS_TABLE]
    places = (np.hstack([objects.boxes, objects.centres]) + plane.corner[::-1] * 3).tolist()
    columns = objects.classes.tolist(), objects.scores.round(4).tolist(), objects.areas.tolist(), places
    for number, (label, score, pixels, place) in enumerate(zip(*columns, strict=True), first):
        sizes = _sizes(pixels, pixels * (plane.pixel_size or 1), container) | {"unit": _AREA_UNITS[container.unit]}
        where = dict(zip(_PLACE_COLUMNS, map(_plain, place), strict=True))
        rows.append({**start, "number": number, "class": names[label], "score": score, **sizes, **where})


def _sizes(pixels: float, size: float, container: Container) -> dict[str, float]:
    """A slice has both an area and, with its thickness, a volume."""
    if container.unit is None:
        return {"area": _plain(pixels)}
    sizes = {"area": size / container.spacing[0], "volume": size} if container.spacing else {"area": size}
    return {column: float(f"{number:.9g}") for column, number in sizes.items()} | {"pixels": _plain(pixels)}


def write_images_table(
    path: Path, earlier: Path | None, new: Mapping[str, Sequence[Row]], _: MaskClasses | None
) -> None:
    _write_table(path, earlier, new, ("image", "frame"))


def write_objects_table(
    path: Path, earlier: Path | None, new: Mapping[str, Sequence[Row]], _: MaskClasses | None
) -> None:
    _write_table(path, earlier, new, ("image", "frame", "number", "class", "score", "area", *_PLACE_COLUMNS))


def _write_table(path: Path, earlier: Path | None, new: Mapping[str, Sequence[Row]], first: Sequence[str]) -> None:
    """`new` has the rows of each input, by the name of its results. The `earlier` table's other rows stay."""
    by_name: dict[str, list[Row]] = {}
    if earlier is not None:
        with earlier.open(newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file):
                by_name.setdefault(row["result"], []).append(row)
    for name, rows in new.items():
        by_name[_as_text(name)] = [{key: _as_text(cell) for key, cell in {**r, "result": name}.items()} for r in rows]
    rows = [row for name in sorted(by_name) for row in by_name[name]]
    last = ("result", "source")
    columns = dict.fromkeys([*first, *(key for row in rows for key in row if key not in last), *last])
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula. A file's name need not be valid Unicode, either."""
    if not isinstance(cell, str):
        return cell
    return "'" * cell.startswith(("=", "+", "-", "@", "\t", "\r")) + cell.encode(errors="backslashreplace").decode()


def _plain(number: float) -> float:
    return int(number) if number == int(number) else round(number, 2)
