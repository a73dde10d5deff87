"""The names that a set gives its masks' values in a file beside them."""

import contextlib
import re
from collections.abc import Callable, Collection
from pathlib import Path

from ....errors import InputError
from ...annotations.categories import LABELME_IGNORE
from ...annotations.shapes import label_of, naming
from ...labels.classes import is_background
from ...text import read_json, read_lines

Names = dict[int, str]  # by code
# A spreadsheet may have saved the row with quotes, and with a semicolon or a tab.
_ROW = re.compile(r'"?(?P<value>\d+)"?\s*[,;\t]\s*(?P<name>"[^"]*"|[^,;\t]+).*')


def find_class_list(folder: Path, codes: Collection[int]) -> tuple[Path, Names] | None:
    """The nearest list, in the masks' folder or up to two above it, that names all of the `codes` but black."""
    folder = folder.absolute()
    for file in (place / name for place in (folder, *folder.parents[:2]) for name in _READERS):
        if file.is_file():
            with naming(str(file)):
                names = _READERS[file.name](file, max(codes, default=0))
            if names and names.keys() >= set(codes) - {0}:
                return file, names
    return None


def _from_lines(file: Path, top: int) -> Names:
    """A name on each line. Without a background first, the masks' highest value must say where the list starts."""
    names = [label_of(line) for line in read_lines(file) if line.strip() not in ("", LABELME_IGNORE)]
    if top == 255 and len(names) - bool(names and is_background(names[0])) == 1:
        return {255: names[-1]}
    if names and (is_background(names[0]) or top == len(names) - 1):
        return dict(enumerate(names))
    return dict(enumerate(names, 1)) if top == len(names) else {}


def _from_roboflow(file: Path, top: int) -> Names:
    """Rows of a value and a name. Its exports for classification have a file of the same name, and no such rows."""
    rows = (_ROW.fullmatch(line.strip()) for line in read_lines(file))
    return {int(row["value"]): label_of(row["name"].strip('"')) for row in rows if row}


def _from_dataset_json(file: Path, top: int) -> Names:
    """The Decathlon lists a name for each value, and nnU-Net a value, or a region of several, for each name."""
    with contextlib.suppress(InputError, AttributeError, KeyError, TypeError):  # Many programs write a dataset.json.
        labels = read_json(file)["labels"]
        if all(key.isdecimal() and isinstance(name, str) for key, name in labels.items()):
            return {int(value): label_of(name) for value, name in labels.items()}
        return {int(value): label_of(name) for name, value in labels.items() if not isinstance(value, list)}
    return {}


_READERS: dict[str, Callable[[Path, int], Names]] = {
    "_classes.csv": _from_roboflow,
    "classes.txt": _from_lines,
    "class_names.txt": _from_lines,
    "dataset.json": _from_dataset_json,
}
