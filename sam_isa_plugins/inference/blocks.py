"""An image's logits at its own size, a block at a time. All classes at all pixels would not fit in memory."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from ..errors import DivergedError
from .tiling import Network, Shape, blended_strips

# A block stays in the processor's cache.
_NUMBERS_IN_A_BLOCK, _ROWS_IN_A_BLOCK = 2**18, 32
# Up to this, OpenCV resizes an image's logits in one go, which is several times as fast.
_NUMBERS_AT_ONCE = 2**23
# Past this, the image is done in several panels side by side, and the tiles where they meet run twice.
_NUMBERS_IN_A_ROW_OF_TILES = 2**25


class Block(NamedTuple):
    place: tuple[slice, slice]
    logits: np.ndarray  # (classes, rows, columns)


@dataclass(frozen=True)
class Maps:
    """What a network gives for one image. `blocks(shape)` resizes them bilinearly, from `shape` to any other.

    Tiles run as their blocks are asked for, so ask only once. `tile` is their shape, if the network ran in any.
    """

    shape: Shape
    blocks: Callable[[Shape], Iterator[Block]]
    tile: Shape | None = None

    @classmethod
    def of(cls, logits: np.ndarray, align_corners: bool = False) -> "Maps":
        """From whole logits, (channels, H, W)."""
        return cls((logits.shape[1], logits.shape[2]), partial(_blocks_of_whole, require_finite(logits), align_corners))


@dataclass(frozen=True)
class Segmenter:
    """A network, and how it is run on an image that has been resized for it: whole, or in tiles.

    `classes` counts the network's channels.
    """

    network: Network
    classes: int
    tile: Shape | None = None
    align_corners: bool = False

    def run(self, image: np.ndarray) -> Maps:
        if self.tile is None:
            return Maps.of(self.network(image[None])[0], self.align_corners)
        return Maps((image.shape[0], image.shape[1]), partial(self._tiled_blocks, image, self.tile), self.tile)

    def blocks(self, image: np.ndarray, shape: Shape) -> Iterator[Block]:
        """The logits of `image`, resized bilinearly to `shape`."""
        return self.run(image).blocks(shape)

    def _tiled_blocks(self, image: np.ndarray, tile: Shape, shape: Shape) -> Iterator[Block]:
        rows, columns = (_Axis(old, new, self.align_corners) for old, new in zip(image.shape, shape, strict=False))
        widest = max(_NUMBERS_IN_A_ROW_OF_TILES // (self.classes * tile[0]), tile[1])
        panels = _pieces(0, shape[1], math.ceil(shape[1] / math.ceil(image.shape[1] / widest)))
        strips = partial(blended_strips, lambda tiles: require_finite(self.network(tiles)), image, tile)
        return chain.from_iterable(
            _resized(strips(columns.sources(panel)), rows, columns, panel, columns.sources(panel).start)
            for panel in panels
        )


def blocks_of(logits: np.ndarray) -> Iterator[Block]:
    maps = Maps.of(logits)
    return maps.blocks(maps.shape)


def require_finite(logits: np.ndarray) -> np.ndarray:
    """Every comparison with NaN is false, so such logits would pass for an empty mask."""
    if not np.isfinite(logits.max()):
        raise DivergedError("the model's output is NaN or infinite: its weights are damaged, or overflow in float16")
    return logits


def _blocks_of_whole(logits: np.ndarray, align_corners: bool, shape: Shape) -> Iterator[Block]:
    if len(logits) * math.prod(shape) <= _NUMBERS_AT_ONCE and not align_corners:
        resized = np.empty((len(logits), *shape), np.float32)
        for plane, target in zip(logits.astype(np.float32, copy=False), resized, strict=True):
            cv2.resize(plane, shape[::-1], target, interpolation=cv2.INTER_LINEAR)
        yield Block((slice(0, shape[0]), slice(0, shape[1])), resized)
    else:
        rows, columns = (_Axis(old, new, align_corners) for old, new in zip(logits.shape[1:], shape, strict=True))
        yield from _resized([logits], rows, columns, slice(0, shape[1]))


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
