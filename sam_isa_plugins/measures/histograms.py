"""Most measures depend only on how many pixels of each level of a map lie on the object and off it."""

import cv2
import numpy as np

from .bands import bands_of

EPS = float(np.spacing(1))
LEVELS = np.arange(256)


def joint_histogram(
    levels: np.ndarray, truth: np.ndarray, valid: np.ndarray | None = None, kinds: int = 2
) -> np.ndarray:
    """Returns counts of shape (kinds, 256), by the value of `truth`: background first."""
    counts = np.zeros((kinds, 256), np.int64)
    if levels.size == 0:
        return counts
    for band in bands_of(levels.shape):  # OpenCV's counts are float32, which is exact up to 2²⁴.
        where = None if valid is None else valid[band].view(np.uint8)
        planes = [truth[band].view(np.uint8), levels[band]]
        counts += cv2.calcHist(planes, [0, 1], where, [kinds, 256], [0, kinds, 0, 256]).astype(np.int64)
    return counts


def scaled_levels(histogram: np.ndarray) -> np.ndarray:
    """The probability that each level stands for once the map is min-max scaled. A constant map stays as it is."""
    probabilities = LEVELS / 255
    low, high = probabilities[np.flatnonzero(histogram.any(axis=0))[[0, -1]]]
    return probabilities if low == high else ((probabilities - low) / (high - low)).clip(0, 1)


def mean_absolute_error(histogram: np.ndarray, scaled: np.ndarray) -> float:
    return float((histogram[0] @ scaled + histogram[1] @ (1 - scaled)) / histogram.sum())


def positives_by_threshold(histogram: np.ndarray, scaled: np.ndarray) -> np.ndarray:
    """Returns false and true positives, (2, 256), of ⌊255 p⌋ ≥ t for t from 0 to 255."""
    bins = (scaled * 255).astype(np.uint8)
    rebinned = np.stack([np.bincount(bins, weights=counts, minlength=256) for counts in histogram])
    return rebinned[:, ::-1].cumsum(axis=1)[:, ::-1]


def enhanced_alignment(positives: np.ndarray) -> float:
    """The E-measure (Fan et al. 2018), averaged over the thresholds."""
    background, foreground = positives[:, 0]
    size = background + foreground
    predicted = positives.sum(axis=0)
    if foreground == 0:
        total = size - predicted
    elif background == 0:
        total = predicted
    else:
        # Two binary maps have four kinds of pixel. The axes are (prediction, truth, threshold).
        counts = np.stack([positives[:, :1] - positives, positives])
        prediction = np.arange(2)[:, None, None] - predicted / size
        truth = np.arange(2)[:, None] - foreground / size
        alignment = 2 * prediction * truth / (prediction**2 + truth**2 + EPS)
        total = (counts * (alignment + 1) ** 2 / 4).sum(axis=(0, 1))
    # The original code divides by one pixel too few, and every published figure has that in it.
    return float(total.mean() / max(size - 1, 1))


def mean_dice_and_iou(positives: np.ndarray) -> tuple[float, float]:
    false_positives, true_positives = positives
    union = false_positives + true_positives[0]
    dice = 2 * true_positives / np.maximum(union + true_positives, 1)
    return float(dice.mean()), float((true_positives / np.maximum(union, 1)).mean())
