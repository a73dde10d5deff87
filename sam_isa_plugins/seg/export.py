"""Writes a trained model as one ONNX file, and checks that the file gives what PyTorch gives."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import torch
from torch import Tensor, nn

from ..checkpoints.description import Shape
from ..checkpoints.sources import Source
from ..errors import ExportError, InputError
from ..inference import Prediction
from ..inference.onnx.file import candidate_for, describe_check, write_model
from ..inference.onnx.graph import NETWORK_INPUT, NETWORK_OUTPUT, complete
from ..inference.onnx.metadata import INPUT, to_metadata
from ..inference.onnx.session import open_session
from ..io.containers.pictures.images import Picture, rescaled_shape, to_rgb
from ..ops.onnx_tracing import trace
from .network import logits_of
from .predictor import Predictor

# The share of the pixels whose label may differ, and how far the logits may be off, as a share of their spread.
# Rounding stays far below both, even where a model can't decide.
MOST_CHANGED, MOST_ERROR = 1e-2, 1e-2


def export(model: Source, out: Path, *, base: Source | None = None, picture: Picture | None = None) -> dict[str, float]:
    """Returns the logits' `error` and the share of `changed` labels, on `picture` or else on a drawn one."""
    predictor = Predictor(model, base=base, device="cpu", precision="float32")
    description, size, task = predictor.description, _require_one_size(predictor, model), predictor.task
    rgb = _drawn_picture(size, description.scale) if picture is None else to_rgb(picture, predictor.intensity)
    if description.scale:  # The graph takes one tile.
        rgb = np.ascontiguousarray(predictor.prepare(rgb)[: size[0], : size[1], ::-1])
        predictor.description = replace(description, scale=None)
    resized = predictor.prepare(rgb)
    logits = predictor.segmenter.network(resized[None])[0]
    expected = predictor.predict_rgb(rgb)
    with candidate_for(out) as path:
        network = partial(_logits_of_rgb, predictor.model, size, bool(description.scale))
        trace(predictor.model, network, {NETWORK_INPUT: torch.zeros(1, 3, *size)}, path, [NETWORK_OUTPUT])
        del predictor, network  # A large model would otherwise be in memory three times.
        complete(graph := onnx.load(path), size, task.channels, with_labels=task.channels_are_classes)
        write_model(graph, to_metadata(description), path)
        del graph
        return _check(open_session(path, "cpu"), rgb, expected, np.ascontiguousarray(resized[..., ::-1]), logits)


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


def _check(
    session: Any, rgb: np.ndarray, expected: Prediction, resized: np.ndarray, logits: np.ndarray
) -> dict[str, float]:
    """It compares the logits too, since a picture with nothing in it has the same labels under any network.

    Those are of the `resized` picture, because the graph and Pillow round some of its pixels differently.
    """
    check = {"error": _worst_error(session.run(["logits"], {INPUT: resized})[0], logits)}
    is_close = check["error"] <= MOST_ERROR
    if any(output.name == "labels" for output in session.get_outputs()):
        labels, probability = session.run(["labels", "probability"], {INPUT: rgb})
        check["changed"] = float(np.mean(labels != expected.labels))
        is_close &= check["changed"] <= MOST_CHANGED
        is_close &= np.abs(probability - expected.probability).mean() <= MOST_ERROR
    if not is_close:
        raise ExportError(f"against PyTorch, {describe_check(check)}, so the ONNX model was not kept")
    return check


def _worst_error(maps: np.ndarray, expected: np.ndarray) -> float:
    """Each channel is held to its own spread, because a model of objects has sizes in pixels beside its logits."""
    spreads = np.maximum(expected.std(axis=(1, 2)), 0.01 * expected.std())
    return float(np.max(np.sqrt(np.square(maps - expected).mean(axis=(1, 2))) / spreads))
