"""Opens an exported model with onnxruntime, on the device that was asked for."""

import os
from pathlib import Path
from typing import Any

from ...checkpoints.hub import HubFile
from ...compat.requirements import require
from ...errors import InputError
from ...io.parallel import usable_cores
from ...io.text import cause_of

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def open_session(model: str | os.PathLike[str], device: str | None = None) -> Any:
    """Returns an `onnxruntime.InferenceSession` for a path or for hf://OWNER/NAME/FILE.onnx."""
    require("onnxruntime")
    import onnxruntime

    name = os.fspath(model)
    path = HubFile.named(name).fetch() if name.startswith("hf://") else Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"{name}: no such file{'; download it first' * ('://' in name)}")
    providers = _providers(device or "auto", _CUDA in onnxruntime.get_available_providers())
    if _CPU not in providers and hasattr(onnxruntime, "preload_dlls"):  # It has that from 1.21 on.
        onnxruntime.preload_dlls()  # Otherwise it doesn't find the CUDA libraries that pip installed.
    try:
        session = onnxruntime.InferenceSession(str(path), session_options(), providers)
    except Exception as error:  # onnxruntime's errors share no other base class.
        raise InputError(f"{path}: onnxruntime can't load it: {cause_of(error)}") from None
    if _CPU not in providers and _CUDA not in session.get_providers():
        raise InputError("onnxruntime can't use the GPU, for the reason that it printed. Add --device cpu")
    return session


def session_options() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()  # In a container, onnxruntime would count the host's cores.
    # Idle threads that spin would take the cores from those that read and write files.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def _providers(device: str, has_cuda: bool) -> list[str | tuple[str, dict[str, str]]]:
    kind, _, index = device.partition(":")
    if device == "cpu" or (device == "auto" and not has_cuda):
        return [_CPU]
    if kind not in ("auto", "cuda") or not (index or "0").isdecimal():
        raise InputError(f"device {device!r}: an ONNX model runs on auto, cpu, cuda or cuda:N")
    if not has_cuda:
        raise InputError(f"device {device!r}: install onnxruntime-gpu in place of onnxruntime")
    return [(_CUDA, {"device_id": index or "0"})]
