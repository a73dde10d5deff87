"""The connected regions of a mask. Pixels that touch at a corner belong together."""

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt


def count_regions(mask: np.ndarray) -> int:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return cv2.connectedComponents(mask[top : top + height, left : left + width].view(np.uint8))[0] - 1 if width else 0


def without_specks(labels: np.ndarray, min_area: int, has_background: bool) -> np.ndarray:
    """A region of fewer than `min_area` pixels takes the class of the nearest pixels that stay."""
    specks = np.zeros(labels.shape, bool)
    for label in range(has_background, int(labels.max()) + 1):
        _, numbers, statistics, _ = cv2.connectedComponentsWithStats((labels == label).view(np.uint8))
        is_speck = statistics[:, cv2.CC_STAT_AREA] < min_area
        is_speck[0] = False
        specks |= is_speck[numbers]
    if has_background and (labels.max() <= 1 or specks.all()):
        return labels * ~specks
    if specks.all() or not specks.any():
        return labels
    # A speck inside another class must not leave a hole in it.
    return labels[tuple(distance_transform_edt(specks, return_distances=False, return_indices=True))]
