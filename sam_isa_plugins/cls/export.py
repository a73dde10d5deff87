"""Writes a trained classifier as one ONNX file with a free batch size, once that gives what PyTorch gives."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..checkpoints.sources import Source
from ..errors import ExportError
from ..inference.classifier import Training
from ..inference.framing import Framing, pictures_to_check
from ..inference.onnx.classifier import OUTPUTS, OnnxClassifier
from ..inference.onnx.framing import CLASSIFIER, IMAGES, to_metadata
from ..io.containers.pictures.images import Picture
from ..models.encoders.normalisation import normalised
from ..ops.onnx_tracing import trace
from .predictor import Classifier

# How far the log-probabilities may be off, as a share of their spread. Rounding stays far below it.
MOST_ERROR = 1e-2


class ClassifierNetwork(nn.Module):
    """A classifier as a function of tensors, for exporters: from RGB bytes (batch, H, W, 3) to probabilities."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        preprocessor = self.model.data_preprocessor
        return self.model(normalised(images, preprocessor, preprocessor.to_rgb), mode="tensor").softmax(-1)


def export(model: Source, out: Path, *, picture: Picture | None = None) -> dict[str, float]:
    """Returns the share of `changed` classes and the logits' `error`, in batches of one and of three pictures."""
    import onnx  # `ClassifierNetwork` serves `torch.export` without it.

    from ..inference.onnx.file import candidate_for, write_model

    classifier = Classifier(model, device="cpu", precision="float32")
    framing, network = Framing.of_steps(classifier.steps, model), ClassifierNetwork(classifier.model)
    training = Training(classifier.names, classifier.intensity, classifier.flips)
    pictures = pictures_to_check(framing.size, picture, training.intensity)
    with candidate_for(out) as path:
        example = torch.zeros(2, *framing.size, 3, dtype=torch.uint8)
        trace(network, network, {IMAGES: example}, path, OUTPUTS, free_batch=True)
        write_model(onnx.load(path), to_metadata(CLASSIFIER, training, framing), path)
        exported = OnnxClassifier(path, device="cpu")
        found = np.concatenate([exported.classify_batch(batch) for batch in (pictures[:1], pictures)])
        return _check(found, np.stack([classifier(one) for one in (pictures[0], *pictures)]))


def _check(found: np.ndarray, expected: np.ndarray) -> dict[str, float]:
    ours, theirs = (np.log(probabilities.clip(1e-30)) for probabilities in (found, expected))
    spread = max(float(np.linalg.norm(theirs - theirs.mean(1, keepdims=True))), 1e-2)
    error = float(np.linalg.norm(ours - theirs)) / spread
    if not error <= MOST_ERROR:
        raise ExportError(f"the ONNX model differs from PyTorch's by {error:.2%} in its logits, so it was not kept")
    return {"changed": float(np.mean(found.argmax(1) != expected.argmax(1))), "error": error}
