"""An image's logits at its own size, a block at a time. All classes at all pixels would not fit in memory."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from .tiling import Network, Shape, blended_strips

# A block stays in the processor's cache.
_NUMBERS_IN_A_BLOCK, _ROWS_IN_A_BLOCK = 2**18, 32
# Past this, the image is done in several panels side by side, and the tiles where they meet run twice.
_NUMBERS_IN_A_ROW_OF_TILES = 2**25


class Block(NamedTuple):
    place: tuple[slice, slice]
    logits: np.ndarray  # (classes, rows, columns)


@dataclass(frozen=True)
class Segmenter:
    """A network, and how it is run on an image that has been resized for it: whole, or in tiles."""

    network: Network
    classes: int
    tile: Shape | None = None
    align_corners: bool = False

    def blocks(self, image: np.ndarray, shape: Shape) -> Iterator[Block]:
        """The logits of `image`, resized bilinearly to `shape`. Tiles run as their blocks are asked for."""
        rows, columns = (_Axis(old, new, self.align_corners) for old, new in zip(image.shape, shape, strict=False))
        if self.tile is None:
            return _resized(self.network(image[None]), rows, columns, slice(0, shape[1]))
        widest = max(_NUMBERS_IN_A_ROW_OF_TILES // (self.classes * self.tile[0]), self.tile[1])
        panels = _pieces(0, shape[1], math.ceil(shape[1] / math.ceil(image.shape[1] / widest)))
        strips = partial(blended_strips, self.network, image, self.tile)
        return chain.from_iterable(
            _resized(strips(columns.sources(panel)), rows, columns, panel, columns.sources(panel).start)
            for panel in panels
        )


def blocks_of(logits: np.ndarray) -> Iterator[Block]:
    _, height, width = logits.shape
    return _resized([logits], _Axis(height, height), _Axis(width, width), slice(0, width))


class _Axis:
    """Each new pixel lies between the old pixels `low` and `high`, a share `weight` of the way."""

    def __init__(self, old: int, new: int, align_corners: bool = False) -> None:
        centres = np.linspace(0, old - 1, new) if align_corners else (np.arange(new) + 0.5) * old / new - 0.5
        centres = centres.clip(0, old - 1)
        self.low, self.high = np.floor(centres).astype(np.intp), np.ceil(centres).astype(np.intp)
        self.weight, self.is_kept = (centres - self.low).astype(np.float32), old == new

    def sources(self, part: slice, origin: int = 0) -> slice:
        return slice(self.low[part.start] - origin, self.high[part.stop - 1] + 1 - origin)

    def resize(self, sources: np.ndarray, part: slice, axis: int) -> np.ndarray:
        if self.is_kept:
            return sources
        low, high = (sources.take(ends[part] - self.low[part.start], axis) for ends in (self.low, self.high))
        high -= low
        high *= self.weight[part].reshape(-1, *[1] * (sources.ndim - 1 - axis))
        return np.add(low, high, out=low)


def _resized(strips: Iterable[np.ndarray], rows: _Axis, columns: _Axis, panel: slice, left: int = 0) -> Iterator[Block]:
    """`strips` start at the old column `left`, and hold all that the new columns `panel` need."""
    top, done, last_row = 0, 0, None
    for strip in strips:
        held = strip if last_row is None else np.concatenate([last_row, strip], axis=1)
        ready = int(np.searchsorted(rows.high, top + held.shape[1]))
        for down in _pieces(done, ready, _ROWS_IN_A_BLOCK):
            for across in _pieces(panel.start, panel.stop, _NUMBERS_IN_A_BLOCK // (_ROWS_IN_A_BLOCK * len(held))):
                sources = held[:, rows.sources(down, top), columns.sources(across, left)]
                yield Block((down, across), rows.resize(columns.resize(sources, across, 2), down, 1))
        top, done, last_row = top + held.shape[1] - 1, ready, held[:, -1:].copy()


def _pieces(start: int, stop: int, length: int) -> list[slice]:
    return [slice(first, min(first + length, stop)) for first in range(start, stop, length)]
