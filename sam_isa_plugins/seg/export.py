"""Writes a trained model as one ONNX file, once that gives what PyTorch gives."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from torch import Tensor, nn

from ..checkpoints.description import Shape
from ..checkpoints.sources import Source
from ..errors import ExportError, InputError
from ..inference import OnnxPredictor, Prediction
from ..inference.onnx.file import candidate_for, write_model
from ..inference.onnx.graph import NETWORK_INPUT, NETWORK_OUTPUT, complete
from ..inference.onnx.metadata import INPUT, OUTPUTS, to_metadata
from ..io.containers.pictures.images import Picture, rescaled_shape, to_rgb
from ..ops.onnx_tracing import trace
from .network import logits_of
from .predictor import Predictor

# Of the pixels, those whose label may differ; of the logits' spread, how far they may be off.
# Rounding stays far below both, even where a model can't decide.
MOST_CHANGED, MOST_ERROR = 1e-2, 1e-2


def export(model: Source, out: Path, *, base: Source | None = None, picture: Picture | None = None) -> dict[str, float]:
    """Returns the share of `changed` labels, and the logits' `error`, on `picture` or else on a drawn one."""
    predictor = Predictor(model, base=base, device="cpu", precision="float32")
    description, size = predictor.description, _require_one_size(predictor, model)
    rgb = _drawn_picture(size, description.scale) if picture is None else to_rgb(picture, predictor.intensity)
    if description.scale:  # The graph takes one tile.
        rgb = np.ascontiguousarray(predictor.prepare(rgb)[: size[0], : size[1], ::-1])
        predictor.description = replace(description, scale=None)
    logits, expected = predictor.segmenter.network(predictor.prepare(rgb)[None])[0], predictor.predict_rgb(rgb)
    with candidate_for(out) as path:
        network = partial(_logits_of_rgb, predictor.model, size, bool(description.scale))
        trace(predictor.model, network, {NETWORK_INPUT: torch.zeros(1, 3, *size)}, path, [NETWORK_OUTPUT])
        del predictor, network
        complete(graph := onnx.load(path), size, len(logits))
        write_model(graph, to_metadata(description), path)
        del graph
        return _check(OnnxPredictor(path, device="cpu"), rgb, expected, logits)


def _require_one_size(predictor: Predictor, source: Source) -> Shape:
    description, segmenter = predictor.description, predictor.segmenter
    if description.size and segmenter.tile == description.tile and not segmenter.align_corners:
        return description.size
    raise InputError(
        f"{source}: an exported network has one size, so its test pipeline must be Stretch, or Rescale with tiles, "
        "and its head must have align_corners=False"
    )


def _logits_of_rgb(model: nn.Module, size: Shape, is_tile: bool, rgb: Tensor) -> Tensor:
    return logits_of(model, rgb[:, [2, 1, 0]], size, is_tile)


def _drawn_picture(input_size: Shape, scale: float | None) -> np.ndarray:
    """Blotches of many sizes, in a picture that has to be shrunk along one side and enlarged along the other."""
    height, width = rescaled_shape(input_size, 1 / (scale or 1))
    random, size = np.random.default_rng(0), (round(1.3 * width), round(0.8 * height) + 1)
    layers = [cv2.resize(random.normal(0, 45, (side, side, 3)), size) for side in (3, 9, 27, 81)]
    return (128 + np.sum(layers, axis=0)).clip(0, 255).astype(np.uint8)


def _check(exported: OnnxPredictor, rgb: np.ndarray, expected: Prediction, logits: np.ndarray) -> dict[str, float]:
    """The logits too, since a picture with nothing in it has the same labels under any network."""
    labels, probability, own_logits = exported.session.run(list(OUTPUTS), {INPUT: rgb})
    changed = float(np.mean(labels != expected.labels))
    error = float(np.linalg.norm(own_logits - logits) / np.linalg.norm(logits - logits.mean()))
    is_close = error <= MOST_ERROR and np.abs(probability - expected.probability).mean() <= MOST_ERROR
    if not (changed <= MOST_CHANGED and is_close):
        raise ExportError(
            f"the ONNX model differs from PyTorch's in {changed:.2%} of the labels and by {error:.2%} in its logits, "
            "so it was not kept"
        )
    return {"changed": changed, "error": error}
