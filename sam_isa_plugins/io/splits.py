"""A validation split that doesn't leak: variants and copies of one photograph stay on one side."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from ..errors import InputError
from .sample import Sample

# Roboflow exports the augmented variants of a photograph as NAME.rf.HASH.
_VARIANT = re.compile(r"\.rf\.[0-9a-z]+$", re.IGNORECASE)
_SIDE = 32
# In deviations of the thumbnail. Saving again as JPEG or at another size moves it by less.
_COPY_TOLERANCE = 0.15


def fingerprint(rgb: np.ndarray) -> np.ndarray:
    return cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)


def find_families(images: Iterable[Path], fingerprints: Mapping[Path, np.ndarray] | None = None) -> dict[Path, Path]:
    """For each image, the first of those that show the same photograph."""
    first = {image: image for image in sorted(images)}

    def root(image: Path) -> Path:
        while first[image] != image:
            first[image] = image = first[first[image]]
        return image

    namesakes: dict[str, Path] = {}
    links = [(image, namesakes.setdefault(_photo(image), image)) for image in first if _VARIANT.search(image.stem)]
    for link in (*links, *_copies(fingerprints or {})):
        low, high = sorted(map(root, link))
        first[high] = low
    return {image: root(image) for image in first}


def hold_out(
    pairs: Sequence[Sample],
    part: Literal["train", "val"],
    share: float,
    seed: int = 0,
    families: Mapping[Path, Path] | None = None,
) -> list[Sample]:
    """Validation gets the `share` of pairs with the lowest SHA-256 of "SEED:STEM": the same on every machine."""
    if part not in ("train", "val") or not 0 < share < 1:
        raise InputError(f"holdout needs part 'train' or 'val' and a share between 0 and 1, not {part!r} and {share}")
    families = families or find_families(pair.image for pair in pairs)
    members = defaultdict(list)
    for pair in pairs:
        members[families[pair.image]].append(pair)
    if len(members) < 2:
        raise InputError(
            f"{pairs[0].image.parent}: one photograph can't be divided into training and validation; give --val"
        )

    def rank(image: Path) -> tuple[bytes, Path]:
        return hashlib.sha256(f"{seed}:{_photo(image)}".encode(errors="surrogateescape")).digest(), image

    held: set[Sample] = set()
    wanted = max(round(share * len(pairs)), 1)
    ranked = [members[image] for image in sorted(members, key=rank)]
    for family in ranked:
        # A family is taken if that brings the count closer to the one wanted.
        if len(family) < 2 * (wanted - len(held)) and len(held) + len(family) < len(pairs):
            held.update(family)
    smallest = min(ranked, key=len)
    held = held or set(smallest)
    return [pair for pair in pairs if (pair in held) == (part == "val")]


def _photo(image: Path) -> str:
    return _VARIANT.sub("", image.stem)


def _copies(fingerprints: Mapping[Path, np.ndarray]) -> list[tuple[Path, Path]]:
    if not fingerprints:
        return []
    from scipy.spatial import KDTree  # Here, as it takes a quarter of a second to import.

    equal: dict[bytes, Path] = {}
    links = [(image, equal.setdefault(fingerprints[image].tobytes(), image)) for image in sorted(fingerprints)]
    images = list(equal.values())
    prints = np.array([fingerprints[image] for image in images], np.float32)
    prints /= prints.std(axis=(1, 2), keepdims=True) + 1
    # Coarse means find a few near images quickly, and the whole thumbnails then decide.
    coarse = prints.reshape(len(images), 4, _SIDE // 4, 4, _SIDE // 4).mean(axis=(2, 4)).reshape(len(images), -1)
    _, neighbours = KDTree(coarse).query(coarse, k=8, p=np.inf, distance_upper_bound=_COPY_TOLERANCE / 2)
    for index, others in enumerate(neighbours):
        near = [other for other in others if other < len(images) and other != index]
        links += [(images[index], images[o]) for o in near if np.abs(prints[index] - prints[o]).max() < _COPY_TOLERANCE]
    return links
