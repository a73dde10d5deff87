"""What the predictors of classifiers share, whichever library runs their network."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass, field

import numpy as np

from ..checkpoints.description import HORIZONTAL
from ..io import Intensity
from .blocks import require_finite
from .predictor import UNMIRRORED, Classifier


@dataclass(frozen=True)
class Training:
    """What a classifier or a detector was trained on: its classes, how its images were read, and the allowed flips."""

    names: tuple[str, ...]
    intensity: Intensity = field(default_factory=Intensity)
    flips: tuple[str, ...] = (HORIZONTAL,)

    def allows_tta(self) -> bool:
        """It warns where it doesn't."""
        if HORIZONTAL not in self.flips:
            warnings.warn(UNMIRRORED, stacklevel=4)
        return HORIZONTAL in self.flips


class BaseClassifier(Classifier):
    def __init__(self, training: Training, tta: bool) -> None:
        super().__init__(training.names, training.intensity)
        self.flips, self.tta = training.flips, tta and training.allows_tta()

    def classify_rgb(self, rgb: np.ndarray) -> np.ndarray:
        views = [rgb, np.ascontiguousarray(rgb[:, ::-1])] if self.tta else [rgb]
        probabilities = self.classify_batch(views).mean(0)
        require_finite(probabilities)
        return probabilities

    @abstractmethod
    def classify_batch(self, images: list[np.ndarray]) -> np.ndarray:
        """Returns float32 (images, classes), for RGB images of one size."""
