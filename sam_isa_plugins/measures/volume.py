"""Distances between the surfaces of two regions in a volume."""

from collections.abc import Sequence

import numpy as np
import scipy


def hausdorff95(predicted: np.ndarray, truth: np.ndarray, spacing: Sequence[float] | None = None) -> float | None:
    """HD95 of two boolean arrays, in the unit of `spacing`, or in voxels. None if either is empty.

    From each surface voxel of one region, the distance to the other's nearest is taken. HD95 is the larger of the two
    directions' 95th percentiles, as in MONAI. MedPy pools both directions first, and so gives a little less.
    """
    if not predicted.any() or not truth.any():
        return None
    ours, theirs = (_surface(region) * (spacing or 1) for region in (predicted, truth))
    directions = (scipy.spatial.KDTree(to).query(start)[0] for start, to in ((ours, theirs), (theirs, ours)))
    return max(float(np.percentile(distances, 95)) for distances in directions)


def _surface(region: np.ndarray) -> np.ndarray:
    """The indices of the voxels that have a face outside the region."""
    (box,) = scipy.ndimage.find_objects(region.astype(np.uint8))
    inside = region[box].astype(bool)
    return np.argwhere(inside & ~scipy.ndimage.binary_erosion(inside)) + np.array([side.start for side in box])
