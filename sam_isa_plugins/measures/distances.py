"""Exact Euclidean distances to a region, in its neighbourhood only."""

from collections.abc import Iterator

import cv2
import numpy as np

Window = tuple[slice, slice]

# OpenCV squares coordinates in float32, which is exact up to 4096: a tile and its margins stay below that.
_TILE = 2048


def bounding_window(region: np.ndarray, margin: int) -> Window:
    left, top, width, height = cv2.boundingRect(region.view(np.uint8))
    return _grown((slice(top, top + height), slice(left, left + width)), margin, region.shape)


def squared_distances_near(region: np.ndarray, reach: int) -> Iterator[tuple[Window, np.ndarray]]:
    """Yields tiles that cover all pixels within `reach` of the region, and uint16 squares, exact up to `reach`."""
    rows, columns = bounding_window(region, reach)
    for top in range(rows.start, rows.stop, _TILE):
        for left in range(columns.start, columns.stop, _TILE):
            tile = slice(top, min(top + _TILE, rows.stop)), slice(left, min(left + _TILE, columns.stop))
            above, beside = _grown(tile, reach, (rows.stop, columns.stop), (rows.start, columns.start))
            nearby = region[above, beside]
            if nearby.any():
                distances = cv2.distanceTransform((~nearby).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
                height, width = region[tile].shape
                distances = distances[top - above.start :, left - beside.start :][:height, :width]
                # Rounding also removes the square root's last bit, which changes with the buffer's alignment.
                yield tile, cv2.multiply(distances, distances, dtype=cv2.CV_16U)


def _grown(window: Window, margin: int, stops: tuple[int, ...], starts: tuple[int, ...] = (0, 0)) -> Window:
    rows, columns = (
        slice(max(part.start - margin, start), min(part.stop + margin, stop))
        for part, start, stop in zip(window, starts, stops, strict=True)
    )
    return rows, columns
