"""The weighted F-measure (Margolin et al. 2014)."""

import cv2
import numpy as np

from .bands import bands_of
from .distances import bounding_window, squared_distances_near
from .histograms import EPS

_RADIUS = 3
_MARGIN = _RADIUS + 4  # What the blur and the object's extension reach.
_GAUSSIAN = cv2.getGaussianKernel(2 * _RADIUS + 1, 5)
# A false positive weighs 2 − 0.5^(distance / 5): beyond this distance, 2 to within 2e-8.
_REACH = 128
_DISCOUNT = (0.5 ** (np.sqrt(np.arange(2**16)) / 5)).astype(np.float32)  # by squared distance


def weighted_f_measure(
    levels: np.ndarray,
    truth: np.ndarray,
    valid: np.ndarray | None,
    histogram: np.ndarray,
    scaled: np.ndarray,
    beta_squared: float,
) -> float:
    foreground = histogram[1].sum()
    if foreground == 0:
        return 0.0
    true_positives = foreground - _missed(levels, truth, (1 - scaled).astype(np.float32))
    false_positives = 2 * histogram[0] @ scaled - _forgiven(levels, truth, valid, scaled.astype(np.float32))
    recall = true_positives / foreground
    precision = true_positives / (true_positives + false_positives + EPS)
    return float((1 + beta_squared) * recall * precision / (recall + beta_squared * precision + EPS))


def _missed(levels: np.ndarray, truth: np.ndarray, error_of_level: np.ndarray) -> float:
    """Sums the object's errors, each lowered to its neighbourhood's mean where that is less."""
    window = bounding_window(truth, _RADIUS)
    levels, truth, total = levels[window], truth[window], 0.0
    for rows in bands_of(truth.shape):
        around = slice(max(rows.start - _MARGIN, 0), rows.stop + _MARGIN)
        errors = cv2.LUT(_extend_object(levels[around], truth[around]), error_of_level)
        blurred = cv2.sepFilter2D(errors, -1, _GAUSSIAN, _GAUSSIAN, borderType=cv2.BORDER_CONSTANT)
        least = np.minimum(errors, blurred, out=blurred)[rows.start - around.start : rows.stop - around.start]
        total += least.sum(where=truth[rows], dtype=np.float64)
    return total


def _extend_object(levels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Gives the background pixels that the blur reaches the level of the object's nearest pixel.

    Each object pixel offers a 16-bit key, with its level in the low byte and 10 × the squared distance in the high
    one, and the least key wins. The units break ties as SciPy's distance transform does, which the reference uses:
    the leftmost pixel first, then the top one.
    """
    steps = range(-4, 5)  # The blur's corner is √18 pixels away.
    keys = levels.astype(np.uint16) | (~truth * np.uint16(0xFF00))
    keys = _least_offer(keys, {(down, 0): 10 * down**2 + (down > 0) for down in steps})
    keys &= 0xFEFF  # That tie is settled.
    keys = _least_offer(keys, {(0, right): 10 * right**2 + right + 4 for right in steps})
    return keys.astype(np.uint8)


def _least_offer(keys: np.ndarray, costs: dict[tuple[int, int], int]) -> np.ndarray:
    height, width = keys.shape
    padded = np.pad(keys, 4, constant_values=0xFFFF)
    least, offers = np.full_like(keys, 0xFFFF), np.empty_like(padded)
    for (down, right), cost in costs.items():
        cv2.add(padded, (cost << 8, 0, 0, 0), dst=offers)  # saturates
        np.minimum(least, offers[4 + down :, 4 + right :][:height, :width], out=least)
    return least


def _forgiven(levels: np.ndarray, truth: np.ndarray, valid: np.ndarray | None, probability: np.ndarray) -> float:
    """How much less the false positives weigh than 2 each, for being near the object."""
    total = 0.0
    for tile, squares in squared_distances_near(truth, _REACH):
        weights = _DISCOUNT.take(squares) * cv2.LUT(levels[tile], probability)
        counted = ~truth[tile] if valid is None else valid[tile] & ~truth[tile]
        total += weights.sum(where=counted, dtype=np.float64)
    return total
