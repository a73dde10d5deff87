"""The pixels of an image that may lie in an object, with what the network says of each."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from ...measures.object_overlaps import spread
from ..blocks import Block
from ..tiling import Shape
from .channels import CENTRALITY, INSIDE, OFFSET, QUALITY, SIZE

# A pixel that is less likely to lie in an object is not kept, so that memory follows the objects' area.
LEAST_INSIDE = 0.15
_LEAST_SIZE = 0.5


@dataclass(frozen=True)
class Pixels:
    """The arrays other than `probability` have one entry for each kept pixel, in the order of the rows."""

    probability: np.ndarray  # (H, W), of lying in an object
    places: np.ndarray  # row × width + column
    boxes: np.ndarray  # (pixels, 4), of the object that the pixel takes itself to be in
    quality: np.ndarray
    centrality: np.ndarray  # for the likeliest class
    classes: np.ndarray

    @classmethod
    def of(cls, blocks: Iterable[Block], shape: Shape) -> "Pixels":
        probability = np.empty(shape, np.float32)
        columns: list[list[np.ndarray]] = [[] for _ in range(5)]
        for (down, across), maps in blocks:
            probability[down, across] = inside = sigmoid(maps[INSIDE])
            y, x = np.nonzero(inside >= LEAST_INSIDE)
            kept, y, x = maps[:, y, x], y + down.start, x + across.start
            centres, halves = kept[OFFSET] + np.stack([x, y]) + 0.5, np.maximum(kept[SIZE], _LEAST_SIZE) / 2
            parts = (
                y * shape[1] + x,
                np.concatenate([centres - halves, centres + halves]).T.astype(np.float32, order="C"),
                sigmoid(kept[QUALITY]),
                sigmoid(kept[CENTRALITY].max(0)),
                (kept[CENTRALITY].argmax(0) + 1).astype(np.uint8),
            )
            for column, part in zip(columns, parts, strict=True):
                column.append(part)
        order = np.argsort(np.concatenate(columns[0]), kind="stable")
        # One column is joined at a time, and its pieces are freed.
        return cls(probability, *(np.concatenate(columns.pop(0))[order] for _ in range(len(columns))))

    @property
    def shape(self) -> Shape:
        return self.probability.shape[0], self.probability.shape[1]

    def inside(self, indices: np.ndarray) -> np.ndarray:
        return self.probability.ravel()[self.places[indices]]

    def peaks(self) -> np.ndarray:
        """The indices of the pixels that are at least as central as the eight around them."""
        levels = np.zeros(self.shape, np.uint16)
        levels.ravel()[self.places] = own = (self.centrality * 2**12).round().astype(np.uint16)
        return np.flatnonzero(cv2.dilate(levels, np.ones((3, 3), np.uint8)).ravel()[self.places] == own)

    def neighbours(self, indices: np.ndarray, down: int, across: int) -> np.ndarray:
        """(2, pairs): those of the pixels that have a kept pixel that far from them, and that one."""
        places, width = self.places[indices], self.shape[1]
        wanted, columns = places + down * width + across, places % width + across
        beside = self.places.searchsorted(wanted).clip(max=len(self.places) - 1)
        return np.stack([indices, beside])[:, (self.places[beside] == wanted) & (columns >= 0) & (columns < width)]

    def within(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        """The indices of the pixels in a box, which must lie inside the image."""
        rows = np.arange(top, bottom) * self.shape[1]
        return spread(self.places.searchsorted(rows + left), self.places.searchsorted(rows + right))[1]


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-30, 30)))
