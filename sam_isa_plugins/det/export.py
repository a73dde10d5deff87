"""Writes a trained ISA-DINO as one ONNX file with a free batch size, once that gives what PyTorch gives."""

from pathlib import Path

import numpy as np
import onnx
import torch
from mmengine.dataset import pseudo_collate

from ..checkpoints.sources import Source
from ..errors import ExportError, InputError
from ..inference.classifier import Training
from ..inference.framing import Framing, pictures_to_check
from ..inference.onnx.detector import OUTPUTS, OnnxDetector
from ..inference.onnx.file import candidate_for, write_model
from ..inference.onnx.framing import DETECTOR, IMAGES, SIZES, to_metadata
from ..io.containers.pictures.images import Picture
from ..io.objects import Objects
from ..ops.onnx_tracing import trace
from .network import DetectorNetwork
from .predictor import Detector, as_objects

# A detection counts as the same where its score, and its corners as shares of the image, are within MOST_ERROR.
# DINO ranks its proposals, and rounding can swap two of them, so a few detections may differ by more.
MOST_CHANGED, MOST_ERROR = 0.1, 1e-2


def export(model: Source, out: Path, *, picture: Picture | None = None) -> dict[str, float]:
    """Returns the share of `changed` detections and their median `error`, in batches of one and of three pictures."""
    detector = Detector(model, device="cpu", precision="float32")
    framing, network = Framing.of_steps(detector.steps, model), DetectorNetwork(detector.model)
    if framing.fit == "crop":
        raise InputError(f"{model}: its test pipeline crops the image, and boxes can't be placed in what is cut off")
    training = Training(detector.classes.names[1:], detector.intensity, detector.description.flips)
    pictures = pictures_to_check(framing.size, picture, training.intensity)
    examples = {IMAGES: torch.zeros(2, *framing.size, 3, dtype=torch.uint8)}
    if framing.fit == "pad":
        examples[SIZES] = torch.tensor([framing.size] * 2, dtype=torch.float32)
    with candidate_for(out) as path:
        trace(network, network, examples, path, OUTPUTS, free_batch=True)
        write_model(onnx.load(path), to_metadata(DETECTOR, training, framing), path)
        expected = [_in_frame(detector, framing, one) for one in pictures]
        exported = OnnxDetector(path, device="cpu")
        return _check([exported.detect(pictures[0]), *exported.detect_batch(pictures)], [expected[0], *expected])


@torch.no_grad()
def _in_frame(detector: Detector, framing: Framing, rgb: np.ndarray) -> Objects:
    """What mmdet finds in a batch whose largest image fills the frame. The backbone sees a batch's padding."""
    packed, model = detector.pack(rgb), detector.model
    filler = {**detector.pack(rgb), "inputs": torch.zeros(3, *framing.size, dtype=torch.uint8)}
    batch = model.data_preprocessor(pseudo_collate([packed, filler]), False)
    (prediction,) = model.predict(batch["inputs"][:1], batch["data_samples"][:1])
    return as_objects(prediction.pred_instances, rgb.shape)


def _check(found: list[Objects], expected: list[Objects]) -> dict[str, float]:
    errors = np.concatenate([_distances(ours, theirs).min(0) for ours, theirs in zip(found, expected, strict=True)])
    changed, error = float(np.mean(~(errors <= MOST_ERROR))), float(np.median(errors))
    if changed > MOST_CHANGED:
        raise ExportError(f"the ONNX model differs from PyTorch's in {changed:.1%} of the boxes, so it was not kept")
    return {"changed": changed, "error": error}


def _distances(found: Objects, expected: Objects) -> np.ndarray:
    """The largest difference in class, score or corner, between each found and each expected detection."""
    ours, theirs = (
        np.column_stack([objects.classes, objects.scores, objects.boxes / np.tile(objects.shape[::-1], 2)])
        for objects in (found, expected)
    )
    return np.abs(ours[:, None] - theirs).max(2)
