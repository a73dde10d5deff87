"""Predicts masks with an exported model, on onnxruntime alone."""

import os
from typing import Any

import numpy as np

from ..blocks import Segmenter
from ..predictor import BasePredictor
from ..tasks import task_of
from .metadata import INPUT, from_metadata
from .session import open_session


class OnnxPredictor(BasePredictor):
    """`seg.Predictor` for a file from `sam-isa export`. It runs in float32, and needs neither PyTorch nor a toolbox.

    Args:
        model: a path, or hf://OWNER/NAME/FILE.onnx.
        device: "cpu", "cuda" or "cuda:N". By default a GPU, where onnxruntime is a build for one.
        session: what `open_session` gave for `model`, if it is open already.
    """

    is_thread_safe = True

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
        description = from_metadata(self.session.get_modelmeta().custom_metadata_map, os.fspath(model))
        segmenter = Segmenter(self._logits, task_of(description).channels, description.tile)
        super().__init__(segmenter, description, threshold, tta, min_area)

    def _logits(self, images: np.ndarray) -> np.ndarray:
        return np.stack([self.session.run(["logits"], {INPUT: image})[0] for image in images])
