"""The separate objects of one image, as labelled or as predicted."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from pycocotools import mask as coco_masks

from ..measures.object_overlaps import ANY_CLASS, spread

__all__ = ["ANY_CLASS", "Mask", "Objects", "Placed"]

_PIXELS_AT_ONCE, _RUNS_AT_ONCE = 2**22, 2**16


class Placed(Protocol):
    """A boolean `patch`, and the place of its top left pixel in the image."""

    @property
    def left(self) -> int: ...
    @property
    def top(self) -> int: ...
    @property
    def patch(self) -> np.ndarray: ...


class Mask(NamedTuple):
    """One object's pixels, within the smallest box that holds them."""

    left: int
    top: int
    patch: np.ndarray

    @property
    def place(self) -> tuple[slice, slice]:
        height, width = self.patch.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)


@dataclass(frozen=True, eq=False)
class Objects:
    """Masks may overlap, and are kept as runs along the rows, so that memory follows their outlines.

    Make them with `from_numbered`, `from_masks` or `from_boxes`.

    Attributes:
        shape: the image's (height, width).
        classes: (N,) indices into the list of classes, in which 0 is the background.
        boxes: (N, 4) as left, top, right, bottom. They run along the pixels' edges, so the first pixel is 0, 0, 1, 1.
        scores: (N,) from 0 to 1. Labels have 1.
        crowds: (N,) true for a region of objects that were not told apart.
        runs: (R, 4) as object, row, first column, and the column after the last; sorted. None for boxes alone.
    """

    shape: tuple[int, int]
    classes: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    crowds: np.ndarray
    runs: np.ndarray | None = None

    @classmethod
    def from_boxes(
        cls,
        shape: tuple[int, ...],
        boxes: ArrayLike,
        classes: ArrayLike = 1,
        scores: ArrayLike = 1.0,
        crowds: ArrayLike = False,
    ) -> "Objects":
        """Here and in the other constructors, one class, score or crowd flag may stand for all objects."""
        corners = np.array(boxes, np.float64).reshape(-1, 4)

        def for_each(values: ArrayLike, dtype: Any) -> np.ndarray:
            return np.broadcast_to(np.asarray(values, dtype), len(corners)).copy()

        height, width = map(int, shape[:2])
        return cls((height, width), for_each(classes, int), corners, for_each(scores, float), for_each(crowds, bool))

    @classmethod
    def from_masks(
        cls,
        shape: tuple[int, ...],
        masks: Iterable[Placed],
        classes: ArrayLike = 1,
        scores: ArrayLike = 1.0,
        crowds: ArrayLike = False,
        boxes: ArrayLike | None = None,
    ) -> "Objects":
        """Each mask must lie inside the image. Give `boxes` where a file states its own, as COCO's does."""
        pieces = []
        for index, mask in enumerate(masks):
            runs = _runs_of(np.asarray(mask.patch, bool))
            runs += np.array([index - 1, mask.top, mask.left, mask.left], np.int32)
            pieces.append(runs)
        runs = np.concatenate([np.empty((0, 4), np.int32), *pieces])
        boxes = _boxes_around(runs, len(pieces)) if boxes is None else boxes
        return replace(cls.from_boxes(shape, boxes, classes, scores, crowds), runs=runs)

    @classmethod
    def from_numbered(
        cls, numbers: np.ndarray, classes: ArrayLike = 1, scores: ArrayLike = 1.0, crowds: ArrayLike = False
    ) -> "Objects":
        """Each value but 0 is one object, connected or not. The objects come in the order of their values."""
        runs = _runs_of(numbers)
        runs[:, 0] = np.unique(runs[:, 0], return_inverse=True)[1]
        return cls.from_runs(numbers.shape, runs, int(runs[:, 0].max(initial=-1)) + 1, classes, scores, crowds)

    @classmethod
    def from_runs(
        cls,
        shape: tuple[int, ...],
        runs: np.ndarray,
        count: int,
        classes: ArrayLike = 1,
        scores: ArrayLike = 1.0,
        crowds: ArrayLike = False,
    ) -> "Objects":
        """`runs` may come in any order. Those of one object must not overlap."""
        runs = runs[np.lexsort(runs.T[2::-1])].astype(np.int32)
        return replace(cls.from_boxes(shape, _boxes_around(runs, count), classes, scores, crowds), runs=runs)

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def has_masks(self) -> bool:
        return self.runs is not None

    @property
    def nbytes(self) -> int:
        return sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))

    @property
    def coco_boxes(self) -> np.ndarray:
        """(N, 4) as left, top, width, height."""
        return np.hstack([self.boxes[:, :2], self.boxes[:, 2:] - self.boxes[:, :2]])

    @property
    def areas(self) -> np.ndarray:
        """In pixels: of the masks, or of the boxes where there are none."""
        if self.runs is None:
            return np.prod(self.coco_boxes[:, 2:], axis=1)
        return self._sum_over_pixels(1).astype(np.int64)

    @property
    def centres(self) -> np.ndarray:
        """(N, 2) as x, y in the boxes' coordinates: the masks' centroids, or the middles of the boxes."""
        if self.runs is None:
            return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2
        _, rows, starts, stops = self.runs.T
        sums = np.column_stack([self._sum_over_pixels((starts + stops) / 2), self._sum_over_pixels(rows + 0.5)])
        return sums / np.maximum(self.areas, 1)[:, None]

    def select(self, which: ArrayLike) -> "Objects":
        """Those that a boolean array or a list of indices picks, in that order."""
        picked = np.arange(len(self))[np.asarray(which) if np.size(which) else np.empty(0, int)]
        runs = self.runs
        if runs is not None:
            firsts = np.searchsorted(runs[:, 0], np.arange(len(self) + 1))
            owners, places = spread(firsts[picked], firsts[picked + 1])
            runs = runs[places]
            runs[:, 0] = owners
        columns = (self.classes, self.boxes, self.scores, self.crowds)
        classes, boxes, scores, crowds = (column[picked] for column in columns)
        return Objects(self.shape, classes, boxes, scores, crowds, runs)

    def masks(self) -> Iterable[Mask]:
        """One for each object, made as it is asked for. A box without a mask gives the pixels that it covers."""
        if self.runs is None:
            limits = self.shape[::-1]
            corners = np.round(self.boxes[:, :2]).clip(0, np.subtract(limits, 1)).astype(int)
            sizes = np.round(self.boxes[:, 2:]).clip(corners + 1, limits).astype(int) - corners
            for (left, top), (width, height) in zip(corners.tolist(), sizes.tolist(), strict=True):
                yield Mask(left, top, np.ones((height, width), bool))
            return
        firsts = np.searchsorted(self.runs[:, 0], np.arange(len(self) + 1)).tolist()
        for index, (left, top, right, bottom) in enumerate(_boxes_around(self.runs, len(self)).tolist()):
            _, rows, starts, stops = self.runs[firsts[index] : firsts[index + 1]].T
            edges = np.zeros((bottom - top, right - left + 1), np.int8)
            edges[rows - top, starts - left] = 1
            edges[rows - top, stops - left] -= 1
            yield Mask(left, top, edges.cumsum(1, dtype=np.int8)[:, :-1].view(bool))

    def paint(self, values: ArrayLike, dtype: Any) -> np.ndarray:
        """An image with each object's value, and 0 elsewhere. Smaller objects lie on larger ones, and all on crowds."""
        canvas, order = np.zeros(self.shape, dtype), np.lexsort((-self.areas, ~self.crowds))
        ordered, values = self.select(order), np.asarray(values)[order]
        if ordered.runs is None:
            for mask, value in zip(ordered.masks(), values, strict=True):
                canvas[mask.place] = value
            return canvas
        for first in range(0, len(ordered.runs), _RUNS_AT_ONCE):
            runs = ordered.runs[first : first + _RUNS_AT_ONCE]
            for value, row, start, stop in zip(values[runs[:, 0]].tolist(), *runs[:, 1:].T.tolist(), strict=True):
                canvas[row, start:stop] = value
        return canvas

    def numbered(self) -> np.ndarray:
        """The objects' numbers, from 1, as uint16, or as uint32 where there are more than 65,535."""
        return self.paint(np.arange(1, len(self) + 1), np.uint16 if len(self) < 2**16 else np.uint32)

    def labels(self) -> np.ndarray:
        """The class of each pixel, as uint8."""
        return self.paint(self.classes, np.uint8)

    def resized(self, shape: tuple[int, ...]) -> "Objects":
        """For the same image at another size. Each pixel takes after its nearest, so a speck may lose its mask."""
        height, width = map(int, shape[:2])
        if (height, width) == self.shape:
            return self
        down, across = height / self.shape[0], width / self.shape[1]
        runs = self.runs
        if runs is not None:
            # A new pixel belongs to a run if its centre lies within that.
            tops, bottoms = (np.ceil((runs[:, 1] + edge) * down - 0.5).astype(int) for edge in (0, 1))
            sources, rows = spread(tops, bottoms)
            runs = np.column_stack([runs[sources, 0], rows, np.ceil(runs[sources, 2:] * across - 0.5)]).astype(np.int32)
            runs = runs[runs[:, 2] < runs[:, 3]]
            runs = runs[np.lexsort(runs.T[2::-1])]
        return replace(self, shape=(height, width), boxes=self.boxes * (across, down, across, down), runs=runs)

    def coco_masks(self) -> Iterable[dict[str, Any]]:
        """Each mask as COCO's compressed run lengths, ready for JSON. No array of the image's size is made."""
        height, width = self.shape
        for mask in self.masks():
            _, columns, starts, stops = _runs_of(mask.patch.T).astype(np.int64).T
            offsets = (columns + mask.left) * height + mask.top
            edges = np.column_stack([offsets + starts, offsets + stops]).ravel()
            # A run that goes on at the top of the next column is one run.
            edges, times = np.unique(edges, return_counts=True)
            counts = np.trim_zeros(np.diff(edges[times == 1], prepend=0, append=height * width), "b")
            encoded = coco_masks.frPyObjects({"size": [height, width], "counts": counts.tolist()}, height, width)
            yield {"size": [height, width], "counts": encoded["counts"].decode()}

    def _sum_over_pixels(self, mean_of_run: Any) -> np.ndarray:
        assert self.runs is not None
        return np.bincount(self.runs[:, 0], (self.runs[:, 3] - self.runs[:, 2]) * mean_of_run, len(self))


def _runs_of(values: np.ndarray) -> np.ndarray:
    """(R, 4) as value, row, first column and the column after the last, for each run of a value other than 0."""
    dtype = np.int32 if np.can_cast(values.dtype, np.int32) else np.int64
    pieces, (height, width) = [np.empty((0, 4), dtype)], values.shape
    step = max(_PIXELS_AT_ONCE // max(width, 1), 1)
    for top in range(0, height if width else 0, step):
        band = values[top : top + step]
        is_start = np.ones(band.shape, bool)
        np.not_equal(band[:, 1:], band[:, :-1], out=is_start[:, 1:])
        firsts = np.flatnonzero(is_start)
        rows, starts = np.divmod(firsts, width)
        runs = np.column_stack([band[rows, starts], rows + top, starts, starts + np.diff(firsts, append=band.size)])
        pieces.append(runs[runs[:, 0] != 0].astype(dtype))
    return np.concatenate(pieces)


def _boxes_around(runs: np.ndarray, count: int) -> np.ndarray:
    """An object without a run gets an empty box at the origin."""
    boxes = np.zeros((count, 4), np.int64)
    if len(runs):
        firsts = np.flatnonzero(np.diff(runs[:, 0], prepend=-1))
        least, most = np.minimum.reduceat(runs, firsts), np.maximum.reduceat(runs, firsts)
        boxes[least[:, 0]] = np.column_stack([least[:, 2], least[:, 1], most[:, 3], most[:, 1] + 1])
    return boxes
