"""A prediction as it is saved and scored. The metric and `sam-isa predict` share it, so their figures agree."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..allocator import return_freed_memory
from ..io import IGNORE
from ..io.containers.pictures.decode import LARGE_PIXELS
from ..io.labels.codes import count_codes
from ..io.objects import Objects
from .blocks import Block
from .tiling import Shape


@dataclass(frozen=True)
class Prediction:
    """What a model found in one image.

    Attributes:
        labels: the class of each pixel, as uint8 (H, W).
        probability: that a pixel is not of the first class, as float32 (H, W).
        objects: the separate objects, for a model of objects or boxes.
        candidates: those, and the ones with too low a score. AP ranks them all.
    """

    labels: np.ndarray
    probability: np.ndarray
    objects: Objects | None = None
    candidates: Objects | None = None

    @classmethod
    def of_boxes(cls, objects: Objects, candidates: Objects | None = None) -> "Prediction":
        """Boxes claim no pixel, so the labels are all background, and take no memory."""
        labels, probability = np.broadcast_to(np.uint8(0), objects.shape), np.broadcast_to(np.float32(0), objects.shape)
        return cls(labels, probability, objects, candidates)

    @classmethod
    def of(cls, blocks: Iterable[Block], shape: Shape, threshold: float | None = None) -> "Prediction":
        """With a `threshold`, a pixel is of the first class unless `probability` reaches that."""
        if math.prod(shape) > LARGE_PIXELS:  # What decoding it has freed would lie idle beside these.
            return_freed_memory()
        labels, probability = np.empty(shape, np.uint8), np.empty(shape, np.float32)
        for place, logits in blocks:
            probability[place] = _probability_of_foreground(logits)
            if len(logits) == 2:
                labels[place] = probability[place] >= (threshold or 0.5)
            elif threshold is None:
                labels[place] = _likeliest(logits)
            else:
                labels[place] = (_likeliest(logits[1:]) + 1) * (probability[place] >= threshold)
        return cls(labels, probability)

    def with_regions_as_objects(self) -> "Prediction":
        """Each connected region of a class becomes an object, whose score is its mean probability."""
        numbers, classes = np.zeros(self.labels.shape, np.int32), [0]
        for label in set(count_codes(self.labels)) - {0, IGNORE}:
            count, regions = cv2.connectedComponents((self.labels == label).view(np.uint8))
            np.copyto(numbers, regions + (len(classes) - 1), where=regions > 0)
            classes += [label] * (count - 1)
        sums, areas = (np.bincount(numbers.ravel(), weights)[1:] for weights in (self.probability.ravel(), None))
        return replace(self, objects=Objects.from_numbered(numbers, classes[1:], sums / areas))

    @property
    def map(self) -> np.ndarray:
        """The probability from 0 to 255, as it is saved and scored."""
        return cv2.convertScaleAbs(self.probability, alpha=255)


def softmax(logits: np.ndarray, axis: int = 0) -> np.ndarray:
    # The floor keeps clear of subnormal numbers, which are many times as slow.
    shares = np.exp(np.maximum(logits - logits.max(axis, keepdims=True), -60))
    return np.divide(shares, shares.sum(axis, keepdims=True), out=shares)


def _probability_of_foreground(logits: np.ndarray) -> np.ndarray:
    if len(logits) > 2:
        return 1 - softmax(logits)[0]
    # The softmax of two is the sigmoid of their difference, which takes a third of the time.
    odds = logits[0] - logits[1]
    np.exp(odds.clip(-60, 60, out=odds), out=odds)
    odds += 1
    return np.reciprocal(odds, out=odds)


def _likeliest(logits: np.ndarray) -> np.ndarray:
    """`argmax(0)`, which NumPy does a pixel at a time."""
    countdown = np.arange(len(logits), dtype=np.uint8)[::-1, None, None]
    return countdown[0] - ((logits == logits.max(0)) * countdown).max(0)
