"""The S-measure (Fan et al. 2017), from one histogram for each of its four regions."""

from dataclasses import dataclass

import cv2
import numpy as np

from .histograms import EPS, joint_histogram

_BOTH = np.array([[0.0], [1.0]])


@dataclass(frozen=True)
class Quadrant:
    where: tuple[slice, slice]
    histogram: np.ndarray


def split_at_centroid(levels: np.ndarray, truth: np.ndarray, valid: np.ndarray | None) -> list[Quadrant]:
    """Leaves out quadrants without pixels, as when the centroid lies in the last row."""
    row, column = (_centre(truth, axis) + 1 for axis in (1, 0))
    quadrants = []
    for rows in (slice(row), slice(row, None)):
        for columns in (slice(column), slice(column, None)):
            where = rows, columns
            histogram = joint_histogram(levels[where], truth[where], None if valid is None else valid[where])
            if histogram.any():
                quadrants.append(Quadrant(where, histogram))
    return quadrants


def structure_measure(levels: np.ndarray, scaled: np.ndarray, quadrants: list[Quadrant]) -> float:
    histogram = np.sum([quadrant.histogram for quadrant in quadrants], axis=0)
    background, foreground = histogram
    size = histogram.sum()
    if not foreground.any():
        return float(1 - background @ scaled / size)
    if not background.any():
        return float(foreground @ scaled / size)
    objects = _object_score(foreground, scaled) + _object_score(background, 1 - scaled)
    regions = sum(quadrant.histogram.sum() * _similarity(quadrant, levels, scaled) for quadrant in quadrants)
    return float(max(0, (objects + regions) / (2 * size)))


def _centre(truth: np.ndarray, summed_axis: int) -> int:
    counts = cv2.reduce(truth.view(np.uint8), summed_axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel().astype(np.int64)
    return round(int(counts @ np.arange(len(counts))) / max(int(counts.sum()), 1))


def _object_score(counts: np.ndarray, values: np.ndarray) -> float:
    size = counts.sum()
    mean = counts @ values / size
    deviation = np.sqrt(counts @ (values - mean) ** 2 / max(size - 1, 1))
    return size * 2 * mean / (mean**2 + 1 + deviation + EPS)


def _similarity(quadrant: Quadrant, levels: np.ndarray, scaled: np.ndarray) -> float:
    counts = quadrant.histogram
    size = counts.sum()
    if np.count_nonzero(counts) == 1:
        return _similarity_of_constants(quadrant, levels, scaled)
    mean, true_mean = counts.sum(axis=0) @ scaled / size, counts[1].sum() / size
    offsets, true_offsets = scaled - mean, _BOTH - true_mean
    covariance = (counts * offsets * true_offsets).sum() / (size - 1)
    variances = (counts * (offsets**2 + true_offsets**2)).sum() / (size - 1)
    return 4 * mean * true_mean * covariance / ((mean**2 + true_mean**2) * variances + EPS)


def _similarity_of_constants(quadrant: Quadrant, levels: np.ndarray, scaled: np.ndarray) -> float:
    """1 by the definition. The reference gives 0 wherever its mean is a rounding error off, so round as it does."""
    value = scaled[quadrant.histogram.any(axis=0).argmax()]
    if value in (0, 1):
        return 1
    return float(np.full(levels.shape, value)[quadrant.where].mean() == value)
