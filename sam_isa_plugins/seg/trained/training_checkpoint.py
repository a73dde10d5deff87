"""A checkpoint that mmengine's runner wrote."""

from pathlib import Path
from typing import Any

from ...engine.config import nested_dicts
from ...engine.stored_config import read_stored_setting
from ...errors import InputError
from ...io import MaskClasses
from .model import TrainedModel

_READING_AND_PACKING = {"ReadImage", "LoadImageFromFile", "ReadMask", "LoadAnnotations", "PackSegInputs"}


def from_training_checkpoint(checkpoint: dict[str, Any], path: Path) -> TrainedModel:
    text = checkpoint["meta"]["cfg"]
    loader = read_stored_setting(text, "test_dataloader", str(path))
    pipeline = next((dataset["pipeline"] for dataset in nested_dicts(loader) if "pipeline" in dataset), None)
    if pipeline is None or read_stored_setting(text, "default_scope", str(path)) != "mmseg":
        raise InputError(f"{path} is not from an mmseg config with a test pipeline")
    return TrainedModel(
        model=read_stored_setting(text, "model", str(path)),
        preparation=[step for step in pipeline if step.get("type") not in _READING_AND_PACKING],
        classes=_classes(checkpoint["meta"].get("dataset_meta") or {}, path),
        state=dict(checkpoint["state_dict"]),
    )


def _classes(dataset_meta: dict[str, Any], path: Path) -> MaskClasses:
    if "mask_classes" in dataset_meta:
        return MaskClasses.from_dict(dataset_meta["mask_classes"])
    if not (names := dataset_meta.get("classes")):
        raise InputError(f"{path} does not say which classes it was trained on")
    first = int(bool(dataset_meta.get("reduce_zero_label")))  # One of mmseg's own datasets, whose masks hold indices.
    return MaskClasses(tuple(names), tuple(range(first, first + len(names))))
