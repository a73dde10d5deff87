"""The images that a command is given, and names for their results."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path

from ..errors import InputError
from .pixels.images import list_images


def find_inputs(inputs: Sequence[Path], is_result: Callable[[Path], bool]) -> dict[Path, str]:
    """Each image with its stem, which keeps its subfolders in front. In a folder, earlier results are passed over."""
    found: dict[Path, str] = {}
    for given in inputs:
        if given.is_dir():
            images = [image for image in list_images(given, recursive=True) if not is_result(image.resolve())]
            if not images:
                raise InputError(f"{given}: holds no images")
            found |= {image: image.relative_to(given).with_suffix("").as_posix() for image in images}
        else:
            found[given] = given.stem
    return found


class DistinctNames:
    """Hands out names that differ on macOS and Windows too: `a`, then `a-2`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(map(_folded, taken))

    def take(self, wish: str) -> str:
        candidates = (wish if number == 1 else f"{wish}-{number}" for number in count(1))
        name = next(name for name in candidates if _folded(name) not in self._taken)
        self._taken.add(_folded(name))
        return name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
