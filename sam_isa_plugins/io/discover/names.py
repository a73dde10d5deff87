"""What the name of a folder, or a word of a file's name, says of its contents."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ..folders import IMAGE_SUFFIXES

Role = Literal["images", "masks"]
SPLITS = ("train", "val", "test")

# On a name's letters in lower case, without its split.
_MASKS = re.compile(
    r"mask|label(?!l?ed)|annot(?!ated)|truth|manual|segmentation|^gt|gts?$|^(ann(dir|s)?|segs?|targets?)$"
)
_IMAGES = re.compile(r"image|img|^ims?$|original|photo|picture")
_PLAINLY_IMAGES = re.compile(r"images?|imgs?")
# What benchmarks ship beside their masks: COD10K's GT_Edge and GT_Instance, VOC's SegmentationObject.
_BY_PRODUCT = re.compile(r"edges?$|instances?(ids)?$|^segmentationobject$")
_SPLIT_WORD = re.compile(
    r"(?:sbu)?(?P<split>train|val|test)(?:ing|id|idation)?(?:data)?(?:set)?"
    r"(?P<rest>annot(?:ations?)?|images?|imgs?|masks?|labels?|gt)?"
)
_NNUNET = re.compile(r"(images|labels)(tr|ts)")


def split_of(name: str) -> str | None:
    """By whole words, so that "latest" and "Valencia" are no splits."""
    if nnunet := _NNUNET.fullmatch(name.lower()):
        return "train" if nnunet[2] == "tr" else "test"
    splits = {found["split"] for word in _words(name) if (found := _SPLIT_WORD.fullmatch(word))}
    return splits.pop() if len(splits) == 1 else None


def split_of_path(parts: Sequence[str]) -> str | None:
    return next(filter(None, map(split_of, reversed(parts))), None)


def gist(name: str) -> str:
    """Its letters without the split, so that `train_masks` and `val_masks` are alike."""
    return "".join((found["rest"] or "") if (found := _SPLIT_WORD.fullmatch(word)) else word for word in _words(name))


def role_of(name: str) -> Role | None:
    letters = gist(name)
    if letters in ("a", "b") and split_of(name):  # ISTD's train_A and train_B
        return "images" if letters == "a" else "masks"
    is_masks, is_images = bool(_MASKS.search(letters) or is_by_product(name)), bool(_IMAGES.search(letters))
    return None if is_masks == is_images else "masks" if is_masks else "images"


def is_plainly_images(name: str) -> bool:
    return _PLAINLY_IMAGES.fullmatch(gist(name)) is not None


def is_by_product(name: str) -> bool:
    return _BY_PRODUCT.search(gist(name)) is not None


def folded(name: str) -> str:
    # macOS writes accents as separate characters, other systems don't.
    return unicodedata.normalize("NFC", name).casefold()


def stem_of(path: Path) -> str:
    """Folded, and the same for `a.jpg` and `a.jpg.png`."""
    inner = Path(path.stem)
    return folded(inner.stem if inner.suffix.lower() in IMAGE_SUFFIXES else path.stem)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])", name)]
