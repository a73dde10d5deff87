"""Tells masks that number their objects, as cell counters do, from masks of several classes."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from ...labels.codes import MANY_VALUES, read_codes
from .examine import MaskFinding


def may_be_numbered(masks: Sequence[MaskFinding]) -> bool:
    """Numbers run from 1 to a count that varies, are very many, or never recur; and each is one patch."""
    objects = [sorted(set(mask.paint.codes) - {0}) for mask in masks]
    seen_in = Counter(code for codes in objects for code in codes)
    if len(seen_in) > MANY_VALUES:
        return True
    if len(seen_in) < 4:
        return False
    are_runs = all(len(codes) > 0.7 * codes[-1] for codes in objects if codes)
    counts_vary = are_runs and seen_in[max(seen_in)] <= len(masks) / 2
    never_recur = len(seen_in) > 8 and len(masks) > 1 and max(seen_in.values()) == 1
    if not (counts_vary or never_recur or max(map(len, objects)) > 16):
        return False
    fullest = sorted(masks, key=lambda mask: (-len(mask.paint.codes), mask.path))[:8]
    return sum(map(_count_patches, fullest)) <= 1.2 * sum(len(mask.paint.codes) for mask in fullest)


def _count_patches(mask: MaskFinding) -> int:
    codes = read_codes(mask.path).codes
    # Without the pixels at which the value changes, patches that touch come apart.
    inner = (codes[1:, 1:] == codes[:-1, 1:]) & (codes[1:, 1:] == codes[1:, :-1]) & (codes[1:, 1:] == codes[:-1, :-1])
    return int(cv2.connectedComponents(np.pad(inner & (codes[1:, 1:] > 0), 1).view(np.uint8), connectivity=4)[0])
