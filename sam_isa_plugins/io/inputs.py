"""The images that a command is given, and names for their results."""

import os
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path

from ..errors import InputError
from .annotations.labelme import holds_picture
from .discover.names import folded, stem_of
from .folders import IMAGE_SUFFIXES, of_kind, unread_among, walk


def find_inputs(inputs: Sequence[Path], is_result: Callable[[Path], bool]) -> dict[Path, str]:
    """Each image with its stem, which keeps its subfolders in front. In a folder, earlier results are passed over.

    What can't be read is among them, so that it is named when its turn comes, and stops nothing else.
    """
    found: dict[Path, str] = {}
    for given in inputs:
        in_folder = [image for _, files in walk(given) for image in _pictures(files)] if given.is_dir() else []
        images = [image for image in sorted(in_folder) if not is_result(Path(os.path.realpath(image)))]
        found |= {image: image.relative_to(given).with_suffix("").as_posix() for image in images} or {given: given.stem}
    if all(os.path.isdir(path) for path in found):  # noqa: PTH112 (It doesn't raise on a name that is too long.)
        raise InputError(f"{inputs[0]}: holds no images")
    return found


def _pictures(files: list[Path]) -> list[Path]:
    readable = of_kind(files, IMAGE_SUFFIXES)
    stems = set(map(stem_of, readable))
    others = [file for file in files if stem_of(file) not in stems]
    return [*readable, *unread_among(others), *filter(holds_picture, of_kind(others, {".json"}))]


class DistinctNames:
    """Hands out names that differ on macOS and Windows too: `a`, then `a-2`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(map(folded, taken))

    def take(self, wish: str) -> str:
        candidates = (wish if number == 1 else f"{wish}-{number}" for number in count(1))
        name = next(name for name in candidates if folded(name) not in self._taken)
        self._taken.add(folded(name))
        return name
