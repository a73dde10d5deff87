"""The boundary F-measure of the DAVIS benchmark (Perazzi et al. 2016)."""

import math

import cv2
import numpy as np
import scipy  # It loads each of its parts at first use, which halves the time that `predict` takes to start.

from .bands import bands_of


def boundary_f_measure(predicted: np.ndarray, truth: np.ndarray, valid: np.ndarray | None = None) -> float:
    if valid is not None:
        # An ignored band along an object's edge would hide its boundary, so both masks grow across it.
        nearest = tuple(scipy.ndimage.distance_transform_edt(~valid, return_distances=False, return_indices=True))
        predicted, truth = predicted[nearest], truth[nearest]
    found, wanted = _boundary(predicted), _boundary(truth)
    if not found.any() or not wanted.any():
        return float(found.any() == wanted.any())
    tolerance = math.ceil(0.008 * math.hypot(*truth.shape))
    precision, recall = _share_within(found, wanted, tolerance), _share_within(wanted, found, tolerance)
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _boundary(mask: np.ndarray) -> np.ndarray:
    """The pixels that differ from their right, lower or lower right neighbour."""
    boundary = np.zeros_like(mask)
    np.not_equal(mask[:, :-1], mask[:, 1:], out=boundary[:, :-1])
    for rows in bands_of(mask[:-1].shape):
        upper, lower = mask[rows], mask[1:][rows]
        boundary[rows] |= upper != lower
        boundary[rows, :-1] |= upper[:, :-1] != lower[:, 1:]
    return boundary


def _share_within(points: np.ndarray, targets: np.ndarray, tolerance: int) -> float:
    unmatched = 0
    for rows in bands_of(points.shape):
        top = max(rows.start - tolerance, 0)
        y, x = np.divmod(np.flatnonzero(points[rows]), points.shape[1])
        unmatched += _count_unmatched(y + rows.start - top, x, targets[top : rows.stop + tolerance], tolerance)
    return 1 - unmatched / np.count_nonzero(points)


def _count_unmatched(rows: np.ndarray, columns: np.ndarray, targets: np.ndarray, tolerance: int) -> int:
    """The disc around a point is a union of rectangles, and a summed-area table counts the targets in each."""
    table = cv2.integral(targets.view(np.uint8))
    half_heights = {math.isqrt(tolerance**2 - down**2): down for down in range(tolerance + 1)}
    for half_width, half_height in half_heights.items():
        top, bottom = np.maximum(rows - half_height, 0), np.minimum(rows + half_height + 1, len(targets))
        left, right = np.maximum(columns - half_width, 0), np.minimum(columns + half_width + 1, targets.shape[1])
        unmatched = table[bottom, right] - table[top, right] == table[bottom, left] - table[top, left]
        rows, columns = rows[unmatched], columns[unmatched]
    return len(rows)
