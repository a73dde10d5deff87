"""Predicts masks with a trained model."""

import copy
import os
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import ConfigDict
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope
from mmseg.registry import MODELS
from torch import nn

from ..checkpoints.description import Description
from ..checkpoints.fit import load_exactly
from ..checkpoints.sources import Source
from ..engine.config.loading import nested_dicts
from ..engine.config.registered_types import only_registered_types
from ..engine.machine.choice import Machine
from ..errors import InputError
from ..inference.predictor import BasePredictor
from ..models.encoders.frozen_base import RANDOM
from ..models.tuning.lora import merge_lora
from .network import segmenter_of
from .trained import read_trained_model

# Steps that look up no further types while they run, so that a stored pipeline can't name code through them.
_PREPARATION_STEPS = ("Stretch", "Rescale", "Resize", "ResizeShortestEdge", "ResizeToMultiple", "CLAHE", "AdjustGamma")


class Predictor(BasePredictor):
    """Call it on a picture, or on a list of them.

    Args:
        model: an adapter file, a training checkpoint, a checkpoint of the SAM-Adapter authors' code, or hf://OWNER/NAME.
        base: where the encoder's weights are, if no longer where `model` says.
        device: by default the GPU, where there is one.
        precision: of the backbone: "float32", "bfloat16" or "float16". By default the fastest that the device has.
        threshold: the probability from which a pixel is not background. By default the likeliest class wins.
        tta: average the probabilities with those of the mirror image.
        min_area: regions and objects of fewer pixels are dropped.
    """

    def __init__(
        self,
        model: Source,
        *,
        base: Source | None = None,
        device: str | None = None,
        precision: str = "auto",
        threshold: float | None = None,
        tta: bool = False,
        min_area: int = 0,
    ) -> None:
        machine = Machine.choose(device, precision)
        trained = read_trained_model(model)
        if unknown := [
            step.get("type") for step in trained.description.steps if step.get("type") not in _PREPARATION_STEPS
        ]:
            raise InputError(f"{model}: its test pipeline has {unknown[0]!r}. Use mmseg's init_model, with its config")
        config = copy.deepcopy(trained.description.parts)
        with DefaultScope.overwrite_default_scope("mmseg"), only_registered_types({"model": config}, os.fspath(model)):
            module = MODELS.build(ConfigDict(_for_prediction(config, base, model)))
        load_exactly(module, trained.state, model)
        self._adopt(machine.place(module), trained.description, machine, os.fspath(model), threshold, tta, min_area)

    @classmethod
    def around(cls, module: nn.Module, description: Description, machine: Machine) -> "Predictor":
        """For a model that is on `machine` already, with its trained weights."""
        predictor = cls.__new__(cls)
        predictor._adopt(module, description, machine)
        return predictor

    def prepare(self, rgb: np.ndarray) -> np.ndarray:
        """mmseg's pipelines, and so its models, take BGR."""
        if self.description.size:
            return super().prepare(rgb)[..., ::-1]
        return self.steps({"img": rgb[..., ::-1].copy(), "img_shape": rgb.shape[:2], "ori_shape": rgb.shape[:2]})["img"]

    def _adopt(
        self,
        module: Any,
        description: Description,
        machine: Machine,
        source: str = "the model",
        threshold: float | None = None,
        tta: bool = False,
        min_area: int = 0,
    ) -> None:
        merge_lora(module)
        self.model, self.machine, self.device = module.eval(), machine, machine.device
        self.images_in_flight = machine.images_in_flight
        self.is_thread_safe = machine.device.type == "cpu" and getattr(module.backbone, "is_thread_safe", False)
        steps = list(description.steps)
        with DefaultScope.overwrite_default_scope("mmseg"), only_registered_types({"steps": steps}, source):
            self.steps = Compose(steps)
        super().__init__(segmenter_of(module), description, threshold, tta, min_area)


def _for_prediction(config: dict[str, Any], base: Source | None, source: Source) -> dict[str, Any]:
    for part in nested_dicts(config):
        # What the model started from is replaced by its trained state, so it need not be at hand.
        for key in ("init_cfg", "pretrained"):
            part.pop(key, None)
        stores_its_base = getattr(MODELS.get(part["type"]), "stores_its_base", None) if "base" in part else None
        if stores_its_base is not None:
            part["base"] = RANDOM if stores_its_base else base or _require_present(part["base"], source)
        part.pop("trunk_dtype", None)  # It was the precision of the machine that trained it.
    return config


def _require_present(base: str, source: Source) -> str:
    if base != RANDOM and "://" not in base and not Path(base).expanduser().exists():
        raise InputError(f"{source} was trained on the weights in {base}, which aren't here: give them with --base")
    return base
