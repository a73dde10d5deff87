"""Rebuilds a classifier or a detector from its training checkpoint alone, without running anything in that file."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine.config import ConfigDict
from mmengine.dataset import Compose
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS, DefaultScope

from ...checkpoints.description import HORIZONTAL
from ...checkpoints.fit import load_exactly
from ...checkpoints.hub import ADAPTER_FILE
from ...checkpoints.safe_loading import load_file
from ...checkpoints.sources import Source, locate_weights
from ...checkpoints.stored_config import read_stored_setting
from ...errors import InputError
from ...io import Intensity
from .loading import datasets_in, nested_dicts
from .registered_types import only_registered_types

_READING_AND_PACKING = ("LoadImageFromFile", "LoadAnnotations", "PackInputs", "PackDetInputs")


def toolbox_of(model: Source) -> str:
    """The toolbox of a training checkpoint. Adapter files and the SAM-Adapter authors' checkpoints are mmseg's."""
    path = locate_weights(model, ADAPTER_FILE)
    text = "" if path.suffix.lower() == ".safetensors" else _config_in(load_file(path))
    return read_stored_setting(text, "default_scope", path) or "mmseg"


@dataclass(frozen=True)
class StoredModel:
    """`config` is the model's, and `steps` are those of its test pipeline that change the image."""

    path: Path
    toolbox: str
    config: dict[str, Any]
    steps: list[dict[str, Any]]
    state: dict[str, Any]
    names: tuple[str, ...]
    intensity: Intensity
    flips: tuple[str, ...]

    @classmethod
    def read(cls, source: Source, toolbox: str) -> "StoredModel":
        path = locate_weights(source)
        checkpoint = load_file(path)
        scope, config, preprocessor, loader = (
            read_stored_setting(_config_in(checkpoint), name, path)
            for name in ("default_scope", "model", "data_preprocessor", "test_dataloader")
        )
        if scope != toolbox or not config or "state_dict" not in checkpoint or not (datasets := datasets_in(loader)):
            raise InputError(f"{path} is no training checkpoint of an {toolbox} config with a test pipeline")
        meta = checkpoint["meta"].get("dataset_meta") or {}
        if not meta.get("classes"):
            raise InputError(f"{path} does not say which classes it was trained on")
        return cls(
            path,
            toolbox,
            {"data_preprocessor": preprocessor, **config},
            [step for step in datasets[0]["pipeline"] if step.get("type") not in _READING_AND_PACKING],
            checkpoint["state_dict"],
            tuple(map(str, meta["classes"])),
            Intensity.from_dict(meta.get("intensity")),
            tuple(meta.get("flips", [HORIZONTAL])),
        )

    def build(self) -> Any:
        """The model with its weights, on the CPU and ready to predict."""
        config = copy.deepcopy(self.config)
        for part in nested_dicts(config):  # What the model started from need not be at hand any more.
            part.pop("init_cfg", None)
            part.pop("pretrained", None)
        with DefaultScope.overwrite_default_scope(self.toolbox), only_registered_types(config, str(self.path)):
            model = revert_sync_batchnorm(MODELS.build(ConfigDict(config)))
        load_exactly(model, self.state, self.path)
        model.eval()
        return model

    def pipeline(self, allowed: Collection[str], packing: dict[str, Any]) -> Compose:
        """`allowed` are the steps that look up no further types while they run, and so can't name any code."""
        if unknown := [step.get("type") for step in self.steps if step.get("type") not in allowed]:
            raise InputError(f"{self.path}: its test pipeline has {unknown[0]!r}. Use {self.toolbox}'s Inferencer")
        steps = [*copy.deepcopy(self.steps), packing]
        with DefaultScope.overwrite_default_scope(self.toolbox), only_registered_types({"": steps}, str(self.path)):
            return Compose(steps)


def _config_in(checkpoint: Mapping[str, Any]) -> str:
    meta = checkpoint.get("meta")
    return str(meta.get("cfg", "")) if isinstance(meta, Mapping) else ""
