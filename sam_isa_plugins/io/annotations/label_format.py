"""What each annotation format provides, and what their readers share."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from .shapes import Drawing, Size, naming

Parsed = TypeVar("Parsed")
_parsing = threading.RLock()


@dataclass(frozen=True)
class LabelFormat:
    """One tool's way of saving shapes.

    Attributes:
        recognises: whether a file with one of the `suffixes` is of this format. It raises InputError for a damaged one.
        read: gives the shapes of one image, from the file, the image's entry in it, the image, and a function that
            returns the upright image's size.
        entries: the file names of the images that a file lists. None where each image has a file of its own.
        absent_is_empty: whether an image without a file shows no object, as opposed to being unlabelled.
    """

    title: str
    suffixes: tuple[str, ...]
    recognises: Callable[[Path], bool]
    read: Callable[[Path, str, Path, Callable[[], Size]], Drawing]
    entries: Callable[[Path], list[str]] | None = None
    absent_is_empty: bool = False


def parsed_once(path: Path, parse: Callable[[Path], Parsed]) -> Parsed:
    """Parses a file again only if it has changed, however many images and threads ask for it."""
    with naming(str(path)):
        status = path.stat()
    with _parsing:
        return _cached(parse, path.absolute(), status.st_mtime_ns, status.st_size)


def has_key(path: Path, key: str) -> bool:
    """Whether a JSON file may have this key. Looking at its bytes saves parsing a large file of another format."""
    with naming(str(path)):
        content = path.read_bytes()
    return f'"{key}"'.encode() in content.replace(b"\0", b"")  # UTF-16 has those between its letters.


def entry_name(file_name: str) -> str:
    """An image's name in an annotation file, which may have been written on Windows."""
    return Path(file_name.replace("\\", "/")).as_posix()


@lru_cache(maxsize=128)
def _cached(parse: Callable[[Path], Any], path: Path, *version: int) -> Any:
    return parse(path)
