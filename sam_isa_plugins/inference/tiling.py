"""Predicts a large image in overlapping tiles, blended so that no seam shows."""

import math
from collections.abc import Callable, Iterator

import numpy as np

OVERLAP = 0.25
# Small tiles go through the network together, up to this many pixels.
_BATCHED_PIXELS = 2**18

Shape = tuple[int, int]
Network = Callable[[np.ndarray], np.ndarray]  # from images, (batch, h, w, 3), to their logits, (batch, classes, h, w)


def blended_strips(
    network: Network, image: np.ndarray, tile: Shape, columns: slice = slice(None)
) -> Iterator[np.ndarray]:
    """The logits of those `columns` from top to bottom, as (classes, rows, columns). One row of tiles is held.

    The network always gets whole tiles: as in training, a smaller image goes on in its reflection.
    """
    (tops, by_row), (lefts, by_column) = map(_tiles_along, image.shape[:2], tile)
    height, width = by_row.shape[1], by_column.shape[1]
    start, stop, _ = columns.indices(image.shape[1])
    needed = [(left, weights) for left, weights in zip(lefts, by_column, strict=True) if start - width < left < stop]
    origin, batch = needed[0][0], max(_BATCHED_PIXELS // math.prod(tile), 1)
    padding = (0, 0), (0, tile[0] - height), (0, tile[1] - width), (0, 0)
    strip = None
    for top, next_top, row_weights in zip(tops, [*tops[1:], len(image)], by_row, strict=True):
        for group in (needed[first : first + batch] for first in range(0, len(needed), batch)):
            tiles = np.stack([image[top : top + height, left : left + width] for left, _ in group])
            for (left, weights), logits in zip(group, network(np.pad(tiles, padding, "symmetric")), strict=True):
                if strip is None:
                    strip = np.zeros((len(logits), height, needed[-1][0] + width - origin), np.float32)
                strip[:, :, left - origin :][..., :width] += logits[:, :height, :width] * np.outer(row_weights, weights)
        assert strip is not None
        done = next_top - top
        yield strip[:, :done, start - origin : stop - origin].copy()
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
