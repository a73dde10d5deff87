"""Finds boxes with an exported model, on onnxruntime alone."""

import os
from typing import Any

import numpy as np

from ...io.objects import Objects
from ..detector import BaseDetector
from .framing import DETECTOR, IMAGES, SIZES, from_metadata
from .session import open_session

OUTPUTS = ("boxes", "scores", "labels")


class OnnxDetector(BaseDetector):
    """`det.Detector` for a file from `sam-isa export`. `session` is that file, if the caller has opened it."""

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        device: str | None = None,
        threshold: float | None = None,
        tta: bool = False,
        min_area: int = 0,
        session: Any = None,
    ) -> None:
        self.session = session or open_session(model, device)
        training, self.framing = from_metadata(self.session, DETECTOR, model)
        super().__init__(training, threshold, tta, min_area)

    def detect(self, rgb: np.ndarray) -> Objects:
        return self.detect_batch([rgb])[0]

    def detect_batch(self, images: list[np.ndarray]) -> list[Objects]:
        framed, shapes = zip(*map(self.framing.frame, images), strict=True)
        inputs = {IMAGES: np.stack(framed)}
        if self.framing.fit == "pad":
            inputs[SIZES] = np.array(shapes, np.float32)
        return [
            Objects.from_boxes(shape, boxes, labels + 1, scores).resized(image.shape)
            for image, shape, boxes, scores, labels in zip(images, shapes, *self.session.run(None, inputs), strict=True)
        ]
