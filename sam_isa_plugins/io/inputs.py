"""The images, volumes and videos that a command is given, and names for their results."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from ..errors import InputError
from .annotations.labelme import holds_picture
from .containers import Input, gather_inputs
from .discover.names import folded, stem_of
from .folders import of_kind, stem_without_suffix, unread_among, walk
from .ledger import Ledger


def find_containers(
    inputs: Sequence[Path], is_result: Callable[[Path], bool], ledger: Ledger | None = None
) -> dict[Path, Input]:
    """What there is to read in these files and folders. `ledger` accounts for every file.

    Each `stem` has its subfolders in front. A picture that can't be read is among them, so that it is named when its
    turn comes and stops nothing else.
    """
    ledger = ledger or Ledger()
    found: dict[Path, Input] = {}
    by_folder: dict[Path, list[Path]] = {}
    for given in inputs:
        if os.path.isdir(given):  # noqa: PTH112 (It doesn't raise on a name that is too long.)
            found |= {one.path: one for one in _below(given, is_result, ledger)}
        else:
            found[given] = _alone(given)
            by_folder.setdefault(given.parent, []).append(given)
    # Files that a shell's pattern gave may be the slices of one series, or the channels of one case.
    for files in by_folder.values():
        for one in gather_inputs([file for file in files if os.path.isfile(file)]):  # noqa: PTH113
            if len(one.files) > 1:
                found = {path: other for path, other in found.items() if path not in one.files} | {one.path: one}
    if not found:
        raise InputError(f"{inputs[0]}: holds no images")
    ledger.use(file for one in found.values() for file in one.files)
    return found


def find_inputs(
    inputs: Sequence[Path], is_result: Callable[[Path], bool], ledger: Ledger | None = None
) -> dict[Path, str]:
    """The name for the results of each input."""
    return {path: one.stem for path, one in find_containers(inputs, is_result, ledger).items()}


def _below(root: Path, is_result: Callable[[Path], bool], ledger: Ledger) -> Iterator[Input]:
    for folder, files in walk(root):
        results = {file for file in files if is_result(Path(os.path.realpath(file)))}
        ledger.leave_out(files, "neither an image, a volume nor a video")
        ledger.leave_out(sorted(results), "from an earlier prediction")
        for one in _inputs_among([file for file in files if file not in results]):
            # A DICOM series is called after its folder.
            above = (folder.parent if one.path == folder != root else folder).relative_to(root)
            yield replace(one, stem=(above / one.stem).as_posix())


def _inputs_among(files: list[Path]) -> list[Input]:
    readable = gather_inputs(files)
    stems = {stem_of(file) for one in readable for file in one.files}
    others = [file for file in files if stem_of(file) not in stems]
    unread = [*unread_among(others), *filter(holds_picture, of_kind(others, {".json"}))]
    return sorted([*readable, *map(_alone, unread)], key=lambda one: one.path)


def _alone(file: Path) -> Input:
    return Input(file, stem_without_suffix(file), (), (file,))


class DistinctNames:
    """Hands out names that differ on macOS and Windows too: `a`, then `a-2`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(map(folded, taken))

    def take(self, wish: str) -> str:
        candidates = (wish if number == 1 else f"{wish}-{number}" for number in count(1))
        name = next(name for name in candidates if folded(name) not in self._taken)
        self._taken.add(folded(name))
        return name
