"""A prediction as it is saved and scored. The metric and `sam-isa predict` share it, so their figures agree."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from ..allocator import return_freed_memory
from ..io.containers.pictures.decode import LARGE_PIXELS
from .blocks import Block
from .tiling import Shape


@dataclass(frozen=True)
class Prediction:
    """Both are (H, W): the class of each pixel as uint8, and the probability that it is not the first as float32."""

    labels: np.ndarray
    probability: np.ndarray

    @classmethod
    def of(cls, blocks: Iterable[Block], shape: Shape, threshold: float | None = None) -> "Prediction":
        """With a `threshold`, a pixel is of the first class unless `probability` reaches that."""
        if math.prod(shape) > LARGE_PIXELS:  # What decoding it has freed would lie idle beside these.
            return_freed_memory()
        labels, probability = np.empty(shape, np.uint8), np.empty(shape, np.float32)
        for place, logits in blocks:
            probability[place] = 1 - softmax(logits)[0]
            if threshold is None and len(logits) > 2:
                labels[place] = _likeliest(logits)
            else:
                labels[place] = (_likeliest(logits[1:]) + 1) * (probability[place] >= (threshold or 0.5))
        return cls(labels, probability)

    @property
    def map(self) -> np.ndarray:
        """The probability from 0 to 255, as it is saved and scored."""
        return cv2.convertScaleAbs(self.probability, alpha=255)


def softmax(logits: np.ndarray, axis: int = 0) -> np.ndarray:
    # The floor keeps clear of subnormal numbers, which are many times as slow.
    shares = np.exp(np.maximum(logits - logits.max(axis, keepdims=True), -60))
    return np.divide(shares, shares.sum(axis, keepdims=True), out=shares)


def _likeliest(logits: np.ndarray) -> np.ndarray:
    """`argmax(0)`, which NumPy does a pixel at a time."""
    countdown = np.arange(len(logits), dtype=np.uint8)[::-1, None, None]
    return countdown[0] - ((logits == logits.max(0)) * countdown).max(0)
