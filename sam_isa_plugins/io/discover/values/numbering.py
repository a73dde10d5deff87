"""Tells masks that number their objects, as cell counters do, from masks of several classes."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ...labels.codes import MANY_VALUES, CodedMask
from .examine import MaskFinding


def may_be_numbered(masks: Sequence[MaskFinding]) -> bool:
    """Whether it is worth a question: the values are very many, or each is one patch and they look counted."""
    by_file: dict[Path, set[int]] = defaultdict(set)  # The slices of a volume count together.
    for mask in masks:
        by_file[mask.path] |= set(mask.paint.codes) - {0}
    painted = [sorted(codes) for codes in by_file.values() if codes]
    values = set().union(*painted)
    if len(values) > MANY_VALUES:
        return True
    count_from_one = all(len(codes) > 0.7 * codes[-1] for codes in painted)
    if len(values) < 2 or not (count_from_one or len(values) > 8):
        return False
    fullest = sorted(masks, key=lambda mask: -len(mask.paint.codes))[:8]
    patches, clumps = np.sum([_count_patches(mask.read()) for mask in fullest], axis=0)
    shown = sum(len(set(mask.paint.codes) - {0}) for mask in fullest)
    if patches > 1.2 * shown:
        return False
    # One sign alone is common among classes: an organ may lack its tumour, and the two lungs lie apart.
    counts_vary, lie_apart = len(set(map(tuple, painted))) > 1, bool(clumps >= patches >= shown)
    if counts_vary:
        return lie_apart or len(values) > 2
    # Every image may well show three objects, but hardly the same larger number.
    return len(values) > 16 or (lie_apart and len(values) == 3)


def are_numbered(masks: Sequence[MaskFinding]) -> bool:
    """For masks that are said to show objects: whether their values tell those apart, or only mark the foreground."""
    several = sum(len(set(mask.paint.codes) - {0}) > 1 and not mask.paint.soft for mask in masks)
    return several > sum(mask.paint.soft and bool(set(mask.paint.codes) - {0}) for mask in masks)


def _count_patches(mask: CodedMask) -> tuple[int, int]:
    """The connected patches of one value, and the clumps that they make where they touch."""
    codes = mask.codes
    # Without the pixels at which the value changes, patches that touch come apart.
    inner = (codes[1:, 1:] == codes[:-1, 1:]) & (codes[1:, 1:] == codes[1:, :-1]) & (codes[1:, 1:] == codes[:-1, :-1])
    patches, clumps = (
        cv2.connectedComponents(np.pad(region, 1).view(np.uint8), connectivity=4)[0] - 1
        for region in (inner & (codes[1:, 1:] > 0), codes > 0)
    )
    return patches, clumps
