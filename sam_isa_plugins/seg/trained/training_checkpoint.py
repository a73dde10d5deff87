"""A checkpoint that mmengine's runner wrote."""

from pathlib import Path
from typing import Any

from ...checkpoints.description import Description
from ...checkpoints.stored_config import read_stored_setting
from ...checkpoints.trained_model import TrainedModel
from ...engine.config.loading import datasets_in
from ...errors import InputError
from ...io import MaskClasses

_READING_AND_PACKING = {"ReadImage", "LoadImageFromFile", "ReadMask", "LoadAnnotations", "PackSegInputs"}


def from_training_checkpoint(checkpoint: dict[str, Any], path: Path) -> TrainedModel:
    scope, model, loader = (
        read_stored_setting(checkpoint["meta"]["cfg"], name, path)
        for name in ("default_scope", "model", "test_dataloader")
    )
    if scope != "mmseg" or not model or not (datasets := datasets_in(loader)):
        raise InputError(f"{path} is not from an mmseg config with a test pipeline")
    dataset_meta = checkpoint["meta"].get("dataset_meta") or {}
    stored = {"classes": _classes(dataset_meta, path).to_dict(), "intensity": dataset_meta.get("intensity")}
    purpose = dataset_meta.get("purpose", {})
    description = Description.from_dict({**purpose, **stored, "size": None, "scale": None, "parts": model})
    return TrainedModel(
        description.prepared_by(_preparation_in(datasets[0]["pipeline"])), dict(checkpoint["state_dict"])
    )


def _preparation_in(pipeline: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [step for step in pipeline if step.get("type") not in _READING_AND_PACKING]


def _classes(dataset_meta: dict[str, Any], path: Path) -> MaskClasses:
    if "mask_classes" in dataset_meta:
        return MaskClasses.from_dict(dataset_meta["mask_classes"])
    if not (names := dataset_meta.get("classes")):
        raise InputError(f"{path} does not say which classes it was trained on")
    first = int(bool(dataset_meta.get("reduce_zero_label")))  # One of mmseg's own datasets, whose masks hold indices.
    return MaskClasses(tuple(names), tuple(range(first, first + len(names))))
