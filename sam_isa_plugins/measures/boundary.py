"""The boundary F-measure of the DAVIS benchmark (Perazzi et al. 2016)."""

import math

import numpy as np
from scipy.ndimage import distance_transform_edt

from sam_isa_plugins.measures.distances import distances_near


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
    matched = sum(
        np.count_nonzero(distances[points[tile]] <= tolerance + 1e-3)
        for tile, distances in distances_near(targets, tolerance)
    )
    return float(matched / np.count_nonzero(points))
