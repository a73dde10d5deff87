"""images.csv has a row for each image, and objects.csv one for each object."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...io import MaskClasses
from ..regions import count_regions
from .draft import Draft, Result

IMAGES_TABLE, OBJECTS_TABLE = "images.csv", "objects.csv"
_OBJECT_COLUMNS = ("number", "class", "score", "area", "left", "top", "right", "bottom", "centre_x", "centre_y")
_LIKELIEST_CLASSES = 5

Row = Mapping[str, Any]


def add_rows(result: Result, draft: Draft) -> None:
    classes, labels, objects = result.task.classes, result.prediction.labels, result.prediction.objects
    row = {"image": draft.title, "frame": "", "width": labels.shape[1], "height": labels.shape[0]}
    for label, name in list(enumerate(classes.names))[classes.has_background :]:
        if objects is None:
            area, count = np.count_nonzero(mask := labels == label), count_regions(mask)
        else:
            area, count = objects.areas[chosen := objects.classes == label].sum(), np.count_nonzero(chosen)
        row |= {f"area.{name}": round(area.item() if isinstance(area, np.generic) else area, 2), f"count.{name}": count}
    draft.entries[IMAGES_TABLE].append(row)
    if objects is not None:
        measured = np.column_stack([objects.areas, objects.boxes, objects.centres]).round(2).tolist()
        found = zip(objects.classes.tolist(), objects.scores.round(4).tolist(), measured, strict=True)
        draft.entries[OBJECTS_TABLE] += [
            {"image": draft.title, "frame": ""}
            | dict(zip(_OBJECT_COLUMNS, [number, classes.names[label], score, *map(_plain, numbers)], strict=True))
            for number, (label, score, numbers) in enumerate(found, 1)
        ]


def add_classification(names: Sequence[str], probabilities: np.ndarray, draft: Draft) -> None:
    """The likeliest class is in `class` and `score`, the next in `class.2` and `score.2`, and so on."""
    row: dict[str, Any] = {"image": draft.title, "frame": ""}
    for rank, label in enumerate(np.argsort(-probabilities, kind="stable")[:_LIKELIEST_CLASSES], 1):
        ending = f".{rank}" if rank > 1 else ""
        row |= {f"class{ending}": names[label], f"score{ending}": round(float(probabilities[label]), 4)}
    draft.entries[IMAGES_TABLE].append(row)


def write_images_table(
    path: Path, earlier: Path | None, new: Mapping[str, Sequence[Row]], _: MaskClasses | None
) -> None:
    _write_table(path, earlier, new, ("image", "frame"))


def write_objects_table(
    path: Path, earlier: Path | None, new: Mapping[str, Sequence[Row]], _: MaskClasses | None
) -> None:
    _write_table(path, earlier, new, ("image", "frame", *_OBJECT_COLUMNS))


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
    return int(number) if number.is_integer() else number
