"""The three kinds of file that hold a trained model. Importing this lets `load_from` and `init_model` take them all."""

from pathlib import Path
from typing import Any

from mmengine.runner import CheckpointLoader

from ...checkpoints.adapter_file import is_adapter_file, read_adapter_file, write_adapter_file
from ...checkpoints.safe_loading import load_file
from ...checkpoints.sources import Source, locate_weights
from ...checkpoints.trained_model import TrainedModel
from ...errors import InputError
from ...io import BINARY
from ..dataset import dataset_meta
from .authors import from_authors, is_from_authors, state_from_authors
from .training_checkpoint import from_training_checkpoint

__all__ = ["TrainedModel", "read_trained_model", "write_adapter_file"]


def read_trained_model(source: Source) -> TrainedModel:
    """From an adapter file, a training checkpoint, or a checkpoint of the SAM-Adapter authors' code."""
    path = locate_weights(source)
    if is_adapter_file(path):
        return read_adapter_file(path)
    content = load_file(path)
    if is_from_authors(content):
        return from_authors(content, path)
    if "state_dict" in content and "cfg" in content.get("meta", {}):
        return from_training_checkpoint(content, path)
    raise InputError(f"{path} is no adapter file, training checkpoint or checkpoint of the SAM-Adapter authors' code")


def _load_any_checkpoint(filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
    if is_adapter_file(path := Path(filename).expanduser()):
        trained = read_adapter_file(path)
        return {"state_dict": trained.state, "meta": {"dataset_meta": dataset_meta(trained.classes)}}
    content = _load_checkpoint(filename, *args, **kwargs)
    if is_from_authors(content):
        return {"state_dict": state_from_authors(content), "meta": {"dataset_meta": dataset_meta(BINARY)}}
    return content


_load_checkpoint = CheckpointLoader.load_checkpoint
CheckpointLoader.load_checkpoint = staticmethod(_load_any_checkpoint)
