"""The images that a command is given, and names for their results."""

import os
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path

from ..errors import InputError
from .annotations.labelme import holds_picture
from .discover.names import folded, stem_of
from .folders import IMAGE_SUFFIXES, of_kind, unread_among, walk
from .ledger import Ledger


def find_inputs(
    inputs: Sequence[Path], is_result: Callable[[Path], bool], ledger: Ledger | None = None
) -> dict[Path, str]:
    """Each image with the name for its results: its stem, behind its subfolders. `ledger` accounts for every file.

    A picture that can't be read is among them, so that it is named when its turn comes and stops nothing else.
    """
    ledger = ledger or Ledger()
    found: dict[Path, str] = {}
    for given in inputs:
        if not os.path.isdir(given):  # noqa: PTH112 (It doesn't raise on a name that is too long.)
            found[given] = given.stem
            continue
        for _, files in walk(given):
            results = {file for file in files if is_result(Path(os.path.realpath(file)))}
            ledger.leave_out(files, "not an image")
            ledger.leave_out(sorted(results), "from an earlier prediction")
            for image in sorted(set(_pictures(files)) - results):
                found[image] = image.relative_to(given).with_suffix("").as_posix()
    ledger.use(found)
    if all(os.path.isdir(path) for path in found):  # noqa: PTH112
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
