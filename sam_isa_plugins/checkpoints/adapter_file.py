"""`adapter.safetensors`: the trained tensors, and the model's description as JSON in the header."""

import json
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError, safe_open

from ..errors import InputError
from ..io.atomic import open_atomically
from .description import Description
from .formats import FORMAT_VERSION, require_known_format
from .safe_loading import load_file
from .trained_model import TrainedModel

_HEADER_KEY = "sam_isa_plugins"


def write_adapter_file(path: Path, trained: TrainedModel) -> None:
    description = {"format_version": FORMAT_VERSION, **trained.description.to_dict()}
    tensors = {key: tensor.contiguous() for key, tensor in trained.state.items()}
    with open_atomically(path, "wb") as file:
        file.write(safetensors.torch.save(tensors, {_HEADER_KEY: json.dumps(description)}))


def is_adapter_file(path: Path) -> bool:
    return path.suffix.lower() == ".safetensors" and path.is_file() and _HEADER_KEY in _header(path)


def read_adapter_file(path: Path) -> TrainedModel:
    try:
        description = json.loads(_header(path)[_HEADER_KEY])
        require_known_format(description["format_version"], path)
        return TrainedModel(Description.from_dict(description), load_file(path))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: its description of the model is damaged ({error!r})") from None


def _header(path: Path) -> dict[str, str]:
    try:
        with safe_open(path, "pt") as file:
            return file.metadata() or {}
    except SafetensorError as error:
        raise InputError(f"{path} is truncated, damaged or no weights file ({error})") from None
