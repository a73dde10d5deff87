"""Writes a trained model as one ONNX file, once that gives what PyTorch gives."""

import io
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ..checkpoints.sources import Source
from ..errors import ExportError, InputError
from ..inference import OnnxPredictor, Prediction
from ..inference.onnx_file import INPUT, OUTPUTS, Description
from ..inference.onnx_graph import NETWORK_INPUT, NETWORK_OUTPUT, OPSET, complete
from ..io.atomic import open_atomically
from ..io.pixels.images import Picture, rescaled_shape, to_rgb
from .network import logits_of
from .predictor import Predictor
from .transforms import Rescale, Stretch

# Of the pixels, those whose label may differ; of the logits' spread, how far they may be off.
MOST_CHANGED, MOST_ERROR = 1e-3, 1e-2


def export(model: Source, out: Path, *, base: Source | None = None, picture: Picture | None = None) -> dict[str, float]:
    """Returns the share of `changed` labels, and the logits' `error`, on `picture` or else on a drawn one."""
    predictor = Predictor(model, base=base, device="cpu", precision="float32")
    description = _describe(predictor, model)
    rgb = _drawn_picture(description) if picture is None else to_rgb(picture, predictor.intensity)
    if description.scale:  # The graph takes one tile.
        rgb = np.ascontiguousarray(predictor.prepare(rgb)[: description.size[0], : description.size[1], ::-1])
        predictor.preparation.transforms[:] = [Stretch(description.size)]
    logits, labels = predictor.segmenter.network(predictor.prepare(rgb)[None])[0], predictor.predict_rgb(rgb).labels
    out.parent.mkdir(parents=True, exist_ok=True)
    # Beside the result, since a temporary folder may be too small for a large model.
    with TemporaryDirectory(prefix=".", dir=out.parent) as folder:
        _trace(predictor, description, traced := Path(folder, "network.onnx"))
        del predictor
        graph = onnx.load(traced)
    complete(graph, description)
    with open_atomically(out, "wb") as file:
        file.write(graph.SerializeToString())
        file.flush()
        del graph
        return _check(OnnxPredictor(file.name, device="cpu"), rgb, labels, logits)


def _describe(predictor: Predictor, source: Source) -> Description:
    match predictor.preparation.transforms, predictor.segmenter:
        case [Stretch(size=(height, width))], segmenter if not (segmenter.tile or segmenter.align_corners):
            return Description(predictor.classes, predictor.intensity, (height, width), None)
        case [Rescale(scale=scale)], segmenter if segmenter.tile and not segmenter.align_corners:
            return Description(predictor.classes, predictor.intensity, segmenter.tile, scale)
    raise InputError(
        f"{source}: an exported network has one size, so its test pipeline must be Stretch, or Rescale with tiles, "
        "and its head must have align_corners=False"
    )


class _Network(nn.Module):
    def __init__(self, model: nn.Module, description: Description) -> None:
        super().__init__()
        self.model, self.description = model, description

    def forward(self, rgb: Tensor) -> Tensor:
        return logits_of(self.model, rgb[:, [2, 1, 0]], self.description.size, bool(self.description.scale))


class _ResizedPositionsAsConstants(TorchFunctionMode):
    """timm resizes its position embedding in each pass, with antialiasing, which the exporter lacks."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not F.interpolate or not kwargs.get("antialias"):
            return func(*args, **kwargs or {})
        tracing = torch._C._get_tracing_state()
        torch._C._set_tracing_state(None)
        try:
            return func(*args, **kwargs | {"size": [int(side) for side in kwargs["size"]]})
        finally:
            torch._C._set_tracing_state(tracing)


def _trace(predictor: Predictor, description: Description, path: Path) -> None:
    """By TorchScript's exporter, which is quick, and which every supported PyTorch has."""
    network = _Network(predictor.model, description).eval().requires_grad_(False)
    names = {"input_names": [NETWORK_INPUT], "output_names": [NETWORK_OUTPUT]}
    choice = {"dynamo": False} if torch.__version__ >= (2, 5) else {}
    with warnings.catch_warnings(), redirect_stdout(io.StringIO()), torch.no_grad(), _ResizedPositionsAsConstants():
        warnings.simplefilter("ignore")  # They say that the graph is for one size.
        try:
            example = torch.zeros(1, 3, *description.size)
            torch.onnx.export(network, (example,), str(path), opset_version=OPSET, **names, **choice)
        except torch.onnx.errors.OnnxExporterError as error:
            raise ExportError(f"PyTorch can't export this model: {str(error).partition(chr(10))[0]}") from error


def _drawn_picture(description: Description) -> np.ndarray:
    """Blotches of many sizes, in a picture that has to be shrunk along one side and enlarged along the other."""
    height, width = rescaled_shape(description.size, 1 / (description.scale or 1))
    random, size = np.random.default_rng(0), (round(1.3 * width), round(0.8 * height) + 1)
    layers = [cv2.resize(random.normal(0, 45, (side, side, 3)), size) for side in (3, 9, 27, 81)]
    return (128 + sum(layers)).clip(0, 255).astype(np.uint8)


def _check(exported: OnnxPredictor, rgb: np.ndarray, labels: np.ndarray, logits: np.ndarray) -> dict[str, float]:
    """The logits too, since a picture with nothing in it has the same labels under any network."""
    *prediction, own_logits = exported.session.run(list(OUTPUTS), {INPUT: rgb})
    changed = float(np.mean(Prediction(*prediction).labels != labels))
    error = float(np.linalg.norm(own_logits - logits) / np.linalg.norm(logits - logits.mean()))
    if not (changed <= MOST_CHANGED and error <= MOST_ERROR):
        raise ExportError(
            f"the ONNX model differs from PyTorch's in {changed:.2%} of the labels and by {error:.2%} in its logits, "
            "so it was not kept"
        )
    return {"changed": changed, "error": error}
