"""The weighted F-measure (Margolin et al. 2014)."""

import cv2
import numpy as np

from sam_isa_plugins.measures.distances import bounding_window, distances_near
from sam_isa_plugins.measures.histograms import EPS

_RADIUS = 3
_GAUSSIAN = cv2.getGaussianKernel(2 * _RADIUS + 1, 5)
# A false positive weighs 2 − 0.5^(distance / 5): beyond this distance, 2 to within 2e-8.
_REACH = 128
# Of equally near pixels, SciPy's distance transform, which the reference uses, takes the leftmost, then the top one.
_NEAREST_FIRST = sorted(
    (down**2 + right**2, right, down)
    for down in range(-4, 5)
    for right in range(-4, 5)
    if 0 < down**2 + right**2 <= 2 * _RADIUS**2
)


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
    levels, truth = levels[window], truth[window]
    errors = cv2.LUT(_extend_object(levels, truth), error_of_level)
    blurred = cv2.sepFilter2D(errors, -1, _GAUSSIAN, _GAUSSIAN, borderType=cv2.BORDER_CONSTANT)
    return np.minimum(errors, blurred, out=blurred).sum(where=truth, dtype=np.float64)


def _extend_object(levels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Gives the background pixels that the blur reaches the level of the object's nearest pixel."""
    margin = 4
    levels, truth = np.pad(levels, margin), np.pad(truth, margin)
    inner = (slice(margin, -margin),) * 2
    reached = np.zeros_like(truth)
    reached[inner] = cv2.dilate(truth[inner].view(np.uint8), np.ones((2 * _RADIUS + 1,) * 2, np.uint8))
    waiting = np.flatnonzero(reached & ~truth)
    flat_levels, flat_truth = levels.ravel(), truth.ravel()
    for _, right, down in _NEAREST_FIRST:
        sources = waiting + (down * truth.shape[1] + right)
        found = flat_truth[sources]
        flat_levels[waiting[found]] = flat_levels[sources[found]]
        waiting = waiting[~found]
    return levels[inner]


def _forgiven(levels: np.ndarray, truth: np.ndarray, valid: np.ndarray | None, probability: np.ndarray) -> float:
    """How much less the false positives weigh than 2 each, for being near the object."""
    total = 0.0
    for tile, distances in distances_near(truth, _REACH):
        # The cap keeps the exponential clear of denormal numbers, which are slow.
        weights = np.exp(np.minimum(distances, 2 * _REACH) * np.float32(np.log(0.5) / 5))
        weights *= cv2.LUT(levels[tile], probability)
        counted = ~truth[tile] if valid is None else valid[tile] & ~truth[tile]
        total += weights.sum(where=counted, dtype=np.float64)
    return total
