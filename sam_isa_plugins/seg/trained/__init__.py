"""The three kinds of file that hold a trained model. Importing this lets `load_from` and `init_model` take them all."""

from pathlib import Path
from typing import Any

from mmengine.runner import CheckpointLoader
from mmengine.runner import checkpoint as mm_checkpoint
from mmengine.runner import runner as mm_runner
from torch import nn

from ...checkpoints.adapter_file import is_adapter_file, read_adapter_file, write_adapter_file
from ...checkpoints.hub import ADAPTER_FILE
from ...checkpoints.safe_loading import load_file
from ...checkpoints.sources import Source, locate_weights
from ...checkpoints.trained_model import TrainedModel
from ...errors import InputError
from ...io import BINARY
from ...models import SAMAdapterViT
from ..dataset import dataset_meta
from .authors import from_authors, is_from_authors, state_from_authors
from .training_checkpoint import from_training_checkpoint

__all__ = ["TrainedModel", "read_trained_model", "write_adapter_file"]


def read_trained_model(source: Source) -> TrainedModel:
    """From an adapter file, a training checkpoint, or a checkpoint of the SAM-Adapter authors' code."""
    path = locate_weights(source, ADAPTER_FILE)
    if is_adapter_file(path):
        return read_adapter_file(path)
    content = load_file(path)
    if is_from_authors(content):
        return from_authors(content, path)
    if "state_dict" in content and "cfg" in content.get("meta", {}):
        return from_training_checkpoint(content, path)
    raise InputError(f"{path} is no adapter file, training checkpoint or checkpoint of the SAM-Adapter authors' code")


def _load_adapter_files_too(filename: str, *args: Any, **kwargs: Any) -> Any:
    if not _is_whole_adapter_file(path := Path(filename).expanduser()):
        return _load_checkpoint(filename, *args, **kwargs)
    trained = read_adapter_file(path)
    meta = dataset_meta(trained.description.classes, trained.description.intensity)
    return {"state_dict": trained.state, "meta": {"dataset_meta": meta}}


def _is_whole_adapter_file(path: Path) -> bool:
    try:
        return is_adapter_file(path)
    except InputError:  # Nothing says that it is ours, so mmengine's loader gives the verdict.
        return False


def _load_authors_checkpoints_too(model: nn.Module, checkpoint: Any, *args: Any, **kwargs: Any) -> Any:
    """Here and not in the loader, which can't tell our model from a port that keeps the authors' own names."""
    if any(isinstance(part, SAMAdapterViT) for part in model.modules()) and is_from_authors(checkpoint):
        checkpoint = {"state_dict": state_from_authors(checkpoint), "meta": {"dataset_meta": dataset_meta(BINARY)}}
    return _load_to_model(model, checkpoint, *args, **kwargs)


_load_checkpoint, _load_to_model = CheckpointLoader.load_checkpoint, mm_checkpoint._load_checkpoint_to_model
CheckpointLoader.load_checkpoint = staticmethod(_load_adapter_files_too)
mm_checkpoint._load_checkpoint_to_model = mm_runner._load_checkpoint_to_model = _load_authors_checkpoints_too
