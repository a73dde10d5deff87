"""Predicts a large image in overlapping tiles, blended so that no seam shows."""

import math
from collections.abc import Callable, Iterator

import numpy as np

OVERLAP = 0.25

Network = Callable[[slice, slice], np.ndarray]  # from a tile's rows and columns to its logits, (classes, h, w)


def blended_strips(network: Network, shape: tuple[int, int], tile: tuple[int, int]) -> Iterator[np.ndarray]:
    """The image's logits from top to bottom, as (classes, rows, W). Only one row of tiles is held at a time."""
    (tops, by_row), (lefts, by_column) = (_tiles_along(length, side) for length, side in zip(shape, tile, strict=True))
    height, width = by_row.shape[1], by_column.shape[1]
    strip = None
    for top, next_top, row_weights in zip(tops, [*tops[1:], shape[0]], by_row, strict=True):
        for left, column_weights in zip(lefts, by_column, strict=True):
            logits = network(slice(top, top + height), slice(left, left + width))
            if strip is None:
                strip = np.zeros((len(logits), height, shape[1]), np.float32)
            strip[:, :, left : left + width] += logits * np.outer(row_weights, column_weights)
        assert strip is not None
        done = next_top - top
        yield strip[:, :done].copy()
        for plane in strip:
            plane[: height - done], plane[height - done :] = plane[done:], 0


def _tiles_along(length: int, side: int) -> tuple[list[int], np.ndarray]:
    """Where each tile starts, and its weights, which sum to 1 at every pixel. A tile knows least at its edges."""
    side = min(side, length)
    count = math.ceil((length - side) / (side * (1 - OVERLAP))) + 1
    starts = np.linspace(0, length - side, count).round().astype(int).tolist()
    window, total = np.hanning(side + 2)[1:-1], np.zeros(length)
    for start in starts:
        total[start : start + side] += window
    return starts, np.array([window / total[start : start + side] for start in starts], np.float32)
