"""Checks every pair of a set, and says what is in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from .classes import MaskClasses
from .codes import count_codes
from .discovery import discover_classes
from .masks import read_labels
from .pairs import Pair, check_shapes
from .parallel import map_on_all_cores
from .pixels.images import read_image


@dataclass(frozen=True)
class Survey:
    classes: MaskClasses
    shares: tuple[float, ...]  # of the labelled pixels, for each class; every mask weighs the same
    pair_count: int
    empty_count: int  # masks with no foreground


def survey(pairs: Sequence[Pair], names: Sequence[str] | None = None) -> Survey:
    """Decodes every file, so that a damaged one stops a run before it starts."""
    if not pairs:
        raise InputError("there are no pairs of image and mask")
    check_shapes(pairs)
    classes = discover_classes([pair.mask for pair in pairs], names)

    def class_shares(pair: Pair) -> list[float]:
        read_image(pair.image)
        labels = read_labels(pair.mask, classes)
        counts = count_codes(labels)
        return [counts.get(label, 0) / labels.size for label in range(len(classes))]

    shares = np.array(list(map_on_all_cores(class_shares, pairs)))
    empty_count = int(np.count_nonzero(shares[:, 1:].sum(axis=1) == 0))
    return Survey(classes, tuple((shares.sum(axis=0) / shares.sum()).tolist()), len(pairs), empty_count)
