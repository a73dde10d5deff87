"""What the name of a folder, or a word of a file's name, says of its contents."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

from ..folders import IMAGE_SUFFIXES, stem_without_suffix
from .known_sets import known_as

Role = Literal["images", "masks"]
SPLITS = ("train", "val", "test")

# These three match a name's gist.
_MASKS = re.compile(
    r"mask|label(?!l?ed)|annot(?!ated)|truth|manual|segmentation|^gt|gts?$|^(ann(dir|s)?|segs?|targets?)$"
)
_IMAGES = re.compile(r"imag(e|ing)|img|^ims?$|original|photo|picture")
_PLAINLY_IMAGES = re.compile(r"images?|imgs?")
_SPLIT_WORD = re.compile(
    r"(?P<split>train|val|test)(?:ing|id|idation)?(?:data)?(?:set)?"
    r"(?P<rest>annot(?:ations?)?|images?|imgs?|masks?|labels?|gt)?"
)


@lru_cache(maxsize=4096)
def split_of(name: str) -> str | None:
    """The split that a name stands for. Only whole words count, so "latest" and "Valencia" are no splits."""
    splits = {split for split in ("train", "test") if known_as(split, name)}
    splits = splits or {found["split"] for word in _words(name) if (found := _SPLIT_WORD.fullmatch(word))}
    return splits.pop() if len(splits) == 1 else None


def split_of_path(parts: Sequence[str]) -> str | None:
    return next(filter(None, map(split_of, reversed(parts))), None)


def gist(name: str) -> str:
    """A name's letters in lower case, without its split, so that `train_masks` and `val_masks` are alike."""
    return "".join((found["rest"] or "") if (found := _SPLIT_WORD.fullmatch(word)) else word for word in _words(name))


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role | None:
    is_masks = bool(_MASKS.search(gist(name)) or known_as("masks", name) or known_as("by-product", name))
    is_images = bool(_IMAGES.search(gist(name)) or known_as("images", name))
    return None if is_masks == is_images else "masks" if is_masks else "images"


def is_plainly_images(name: str) -> bool:
    return _PLAINLY_IMAGES.fullmatch(gist(name)) is not None


def folded(name: str) -> str:
    # macOS writes accents as separate characters, and other systems don't.
    return unicodedata.normalize("NFC", name).casefold()


@lru_cache(maxsize=2**16)
def stem_of(path: Path) -> str:
    """The folded name without its suffixes, which is the same for `a.jpg` and `a.jpg.png`."""
    stem = path.name if path.suffix[1:].isdecimal() else stem_without_suffix(path)  # DICOM's names are dotted numbers.
    inner, _, suffix = stem.rpartition(".")
    return folded(inner if inner and f".{suffix.lower()}" in IMAGE_SUFFIXES else stem)


def without_number(name: str) -> str:
    """`cat` for `cat_2`, `cat-2` and `cat (2)`."""
    return re.sub(r"[\s_.(-]{1,3}\d+\)?$", "", name)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])", name)]
