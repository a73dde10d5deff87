"""Predicts masks with an exported model, on onnxruntime alone."""

import os
from pathlib import Path

import numpy as np

from ...checkpoints.hub import HubFile
from ...compat.requirements import require
from ...errors import InputError
from ...io.parallel import usable_cores
from ...io.text import cause_of
from ..blocks import Segmenter
from ..predictor import BasePredictor
from .metadata import INPUT, from_metadata

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class OnnxPredictor(BasePredictor):
    """`seg.Predictor` for a file from `sam-isa export`. It runs in float32, and needs neither PyTorch nor a toolbox.

    Args:
        model: a path, or hf://OWNER/NAME/FILE.onnx.
        device: "cpu", "cuda" or "cuda:N". By default a GPU, where onnxruntime is a build for one.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        device: str | None = None,
        threshold: float | None = None,
        tta: bool = False,
    ) -> None:
        require("onnxruntime")
        import onnxruntime

        name = os.fspath(model)
        path = HubFile.named(name).fetch() if name.startswith("hf://") else Path(name).expanduser()
        if not path.is_file():
            raise InputError(f"{name}: no such file{'; download it first' * ('://' in name)}")
        providers = _providers(device or "auto", _CUDA in onnxruntime.get_available_providers())
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = usable_cores()  # Its own count is the host's, in a container too.
        options.add_session_config_entry("session.force_spinning_stop", "1")  # Files are written between its runs.
        try:
            self.session = onnxruntime.InferenceSession(str(path), options, providers)
        except Exception as error:  # Its errors share no other base.
            raise InputError(f"{path}: onnxruntime can't load it: {cause_of(error)}") from None
        if _CPU not in providers and _CUDA not in self.session.get_providers():
            raise InputError("onnxruntime can't use the GPU, for the reason that it printed. Add --device cpu")
        description = from_metadata(self.session.get_modelmeta().custom_metadata_map, name)
        super().__init__(
            Segmenter(self._logits, len(description.classes), description.tile), description, threshold, tta
        )

    def _logits(self, images: np.ndarray) -> np.ndarray:
        return np.stack([self.session.run(["logits"], {INPUT: image})[0] for image in images])


def _providers(device: str, has_cuda: bool) -> list[str | tuple[str, dict[str, str]]]:
    kind, _, index = device.partition(":")
    if device == "cpu" or (device == "auto" and not has_cuda):
        return [_CPU]
    if kind not in ("auto", "cuda") or not (index or "0").isdecimal():
        raise InputError(f"device {device!r}: an ONNX model runs on auto, cpu, cuda or cuda:N")
    if not has_cuda:
        raise InputError(f"device {device!r}: install onnxruntime-gpu in place of onnxruntime")
    return [(_CUDA, {"device_id": index or "0"})]
