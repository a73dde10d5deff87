"""A prediction as it is saved and scored. The metric and `sam-isa predict` share it, so their figures agree."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Prediction:
    """Both are (H, W): the class of each pixel as uint8, and the probability that it is not the first as float32."""

    labels: np.ndarray
    probability: np.ndarray

    @property
    def map(self) -> np.ndarray:
        """The probability from 0 to 255, as it is saved and scored."""
        return np.rint(self.probability * np.float32(255)).astype(np.uint8)
