"""The boundary F-measure of the DAVIS benchmark (Perazzi et al. 2016)."""

import math

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt


def boundary_f_measure(predicted: np.ndarray, truth: np.ndarray, valid: np.ndarray | None = None) -> float:
    if valid is not None:
        # An ignored band along an object's edge would hide its boundary, so both masks grow across it.
        nearest = tuple(distance_transform_edt(~valid, return_distances=False, return_indices=True))
        predicted, truth = predicted[nearest], truth[nearest]
    found, wanted = _boundary(predicted), _boundary(truth)
    if not found.any() or not wanted.any():
        return float(found.any() == wanted.any())
    tolerance = math.ceil(0.008 * math.hypot(*truth.shape))
    precision, recall = _share_within(found, wanted, tolerance), _share_within(wanted, found, tolerance)
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _boundary(mask: np.ndarray) -> np.ndarray:
    """The pixels that differ from their right, lower or lower right neighbour."""
    padded = np.pad(mask, (0, 1), mode="edge")
    return (mask != padded[:-1, 1:]) | (mask != padded[1:, :-1]) | (mask != padded[1:, 1:])


def _share_within(points: np.ndarray, targets: np.ndarray, tolerance: int) -> float:
    """The disc around a point is a union of rectangles, and a summed-area table counts the targets in each."""
    table = cv2.integral(targets.view(np.uint8))
    rows, columns = np.divmod(np.flatnonzero(points), points.shape[1])
    total = len(rows)
    half_heights = {math.isqrt(tolerance**2 - down**2): down for down in range(tolerance + 1)}
    for half_width, half_height in half_heights.items():
        top, bottom = np.maximum(rows - half_height, 0), np.minimum(rows + half_height + 1, len(targets))
        left, right = np.maximum(columns - half_width, 0), np.minimum(columns + half_width + 1, targets.shape[1])
        unmatched = table[bottom, right] - table[top, right] == table[bottom, left] - table[top, left]
        rows, columns = rows[unmatched], columns[unmatched]
    return 1 - len(rows) / total
