"""Classifies images with an exported model, on onnxruntime alone."""

import os
from typing import Any

import numpy as np

from ..classifier import BaseClassifier
from .framing import CLASSIFIER, IMAGES, from_metadata
from .session import open_session

OUTPUTS = ("probabilities",)


class OnnxClassifier(BaseClassifier):
    """`cls.Classifier` for a file from `sam-isa export`. `session` is that file, if the caller has opened it."""

    def __init__(
        self, model: str | os.PathLike[str], *, device: str | None = None, tta: bool = False, session: Any = None
    ) -> None:
        self.session = session or open_session(model, device)
        training, self.framing = from_metadata(self.session, CLASSIFIER, model)
        super().__init__(training, tta)

    def classify_batch(self, images: list[np.ndarray]) -> np.ndarray:
        return self.session.run(None, {IMAGES: np.stack([self.framing.frame(image)[0] for image in images])})[0]
