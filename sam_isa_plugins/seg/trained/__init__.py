"""The three kinds of file that hold a trained model."""

from dataclasses import replace

from ...checkpoints.adapter_file import is_adapter_file, read_adapter_file, write_adapter_file
from ...checkpoints.hub import ADAPTER_FILE
from ...checkpoints.local_base import with_base_found
from ...checkpoints.safe_loading import load_file
from ...checkpoints.sources import Source, locate_weights
from ...checkpoints.trained_model import TrainedModel
from ...errors import InputError
from .authors import from_authors, is_from_authors
from .training_checkpoint import from_training_checkpoint

__all__ = ["TrainedModel", "read_trained_model", "write_adapter_file"]


def read_trained_model(source: Source) -> TrainedModel:
    """From an adapter file, a training checkpoint, or a checkpoint of the SAM-Adapter authors' code."""
    path = locate_weights(source, ADAPTER_FILE)
    if is_adapter_file(path):
        trained = read_adapter_file(path)
        return replace(trained, description=with_base_found(trained.description, path))
    content = load_file(path)
    if is_from_authors(content):
        return from_authors(content, path)
    if "state_dict" in content and "cfg" in content.get("meta", {}):
        return from_training_checkpoint(content, path)
    raise InputError(f"{path} is no adapter file, training checkpoint or checkpoint of the SAM-Adapter authors' code")
