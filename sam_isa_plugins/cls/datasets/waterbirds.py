"""Waterbirds (Sagawa et al., ICLR 2020): land and water birds, pasted on land and water backgrounds."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mmpretrain.registry import DATASETS

from ...errors import InputError
from .base import FolderDataset, read_text

SPLITS = ("train", "val", "test")
COLUMNS = ("img_filename", "y", "split", "place")


class Bird(NamedTuple):
    file_name: str
    label: int
    split: str
    group: int


@DATASETS.register_module()
class Waterbirds(FolderDataset):
    """One split of `metadata.csv`. A sample's group is 2·y + place."""

    METAINFO = {"classes": ("landbird", "waterbird")}  # noqa: RUF012

    def __init__(self, data_root: str, split: str, ann_file: str = "metadata.csv", **kwargs: Any) -> None:
        if split not in SPLITS:
            raise InputError(f"Waterbirds has no split {split!r}; it has {', '.join(SPLITS)}")
        self.split = split
        self.table_name = ann_file
        super().__init__(data_root, **kwargs)

    def load_data_list(self) -> list[dict]:
        table = self.root / self.table_name
        samples = [
            {"img_path": str(self.root / bird.file_name), "gt_label": bird.label, "group": bird.group}
            for bird in read_metadata(table)
            if bird.split == self.split
        ]
        if not samples:
            raise InputError(f"{table}: no row is in split {SPLITS.index(self.split)} ({self.split})")
        return samples


def read_metadata(path: Path) -> list[Bird]:
    birds = []
    for where, row in _rows(path):
        if not row["img_filename"]:
            raise InputError(f"{where}: img_filename is empty")
        label, place = (_choice(row, column, 2, where) for column in ("y", "place"))
        split = SPLITS[_choice(row, "split", len(SPLITS), where)]
        birds.append(Bird(row["img_filename"].replace("\\", "/"), label, split, 2 * label + place))
    return birds


def _rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    lines = read_text(path).splitlines()
    start, delimiter, header = _find_header(lines, path)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    for raw_cells in reader:
        where = f"{path}, line {start + reader.line_num}"
        cells = [cell.strip() for cell in raw_cells]
        if not any(cells):
            continue
        if any(cells[len(header) :]):
            raise InputError(f"{where}: {len(cells)} values under {len(header)} columns")
        yield where, dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The header's line number, delimiter and names. A spreadsheet may have put a title above it."""
    for number, line in enumerate(lines, start=1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            header = [re.sub(r"[ -]", "_", cell.strip().lower()) for cell in cells]
            if all(header.count(column) == 1 for column in COLUMNS):
                return number, delimiter, header
    raise InputError(f"{path}: no header names each of the columns {', '.join(COLUMNS)} once")


def _choice(row: dict[str, str], column: str, choices: int, where: str) -> int:
    try:
        return [float(choice) for choice in range(choices)].index(float(row[column].replace(",", ".")))
    except ValueError:
        raise InputError(f"{where}: {column} must be from 0 to {choices - 1}, not {row[column]!r}") from None
