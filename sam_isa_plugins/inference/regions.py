"""The connected regions of a mask. Pixels that touch at a corner belong together."""

import cv2
import numpy as np
import scipy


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
    return labels[tuple(scipy.ndimage.distance_transform_edt(specks, return_distances=False, return_indices=True))]


class SceneRegions:
    """Counts the regions of a mask that comes in windows, row by row from the top left."""

    def __init__(self, width: int) -> None:
        self._pieces, self._top = 0, 0
        self._joins = [np.empty((2, 0), np.int64)]
        # The pieces' numbers along the last row above, the last row of these windows, and the last window's right edge.
        self._above, self._below, self._beside = np.zeros(width, np.int64), np.zeros(width, np.int64), np.zeros(0)

    def add(self, mask: np.ndarray, top: int, left: int) -> None:
        count, numbers = cv2.connectedComponents(np.ascontiguousarray(mask).view(np.uint8))
        first_row, last_row, first_column, last_column = (
            np.where(edge > 0, edge.astype(np.int64) + self._pieces, 0)
            for edge in (numbers[0], numbers[-1], numbers[:, 0], numbers[:, -1])
        )
        if top != self._top:
            self._top, self._above = top, self._below.copy()
        self._join(first_row, np.pad(self._above, 1)[left : left + len(first_row) + 2])
        if left:
            self._join(first_column, np.pad(self._beside, 1))
        self._below[left : left + len(last_row)], self._beside = last_row, last_column
        self._pieces += count - 1

    @property
    def count(self) -> int:
        first, second = np.concatenate(self._joins, axis=1) - 1
        touching = scipy.sparse.coo_array(
            (np.ones(len(first), bool), (first, second)), shape=(self._pieces, self._pieces)
        )
        return scipy.sparse.csgraph.connected_components(touching, directed=False)[0] if self._pieces else 0

    def _join(self, edge: np.ndarray, opposite: np.ndarray) -> None:
        """`opposite` is a pixel longer at each end."""
        for shift in range(3):
            pairs = np.stack([edge, opposite[shift : shift + len(edge)]])
            self._joins.append(np.unique(pairs[:, pairs.all(axis=0)], axis=1))
