"""The names that only one public data set uses. The rules for ordinary names are in `names`."""

import re
from functools import lru_cache
from typing import Literal

Meaning = Literal["images", "masks", "train", "test", "by-product", "excluded"]

# Each pattern matches a whole name in lower case. A by-product is shipped beside the masks, and is not what the set
# is for. An excluded file is no part of the set's benchmark.
KNOWN_SETS: dict[str, dict[Meaning, str]] = {
    "COD10K": {"excluded": r".*-noncam-.*", "by-product": r"(.*[\s_.-])?(gt)?(edge|instance)s?"},
    "ISTD": {"images": r"(train|val|test)[\s_-]?a", "masks": r"(train|val|test)[\s_-]?b"},
    "SBU": {"train": r"sbutrain.*", "test": r"sbutest"},
    "Pascal VOC": {"by-product": r"segmentationobject"},
    "Cityscapes": {"by-product": r".*instanceids"},
    "nnU-Net and the Medical Segmentation Decathlon": {"train": r"(images|labels)tr", "test": r"(images|labels)ts"},
}


def known_as(meaning: Meaning, name: str) -> str | None:
    """The known set in which a folder or file of this name has this meaning."""
    return next((title for title, pattern in _patterns(meaning) if pattern.fullmatch(name)), None)


@lru_cache
def _patterns(meaning: Meaning) -> list[tuple[str, re.Pattern[str]]]:
    return [(title, re.compile(one[meaning], re.IGNORECASE)) for title, one in KNOWN_SETS.items() if meaning in one]
