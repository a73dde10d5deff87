"""Predicts masks with a trained model."""

import copy
import os
from typing import Any

import numpy as np
import torch
from mmengine.config import ConfigDict
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope
from mmseg.registry import MODELS
from PIL import Image
from torch import nn

from ..checkpoints.sources import Source
from ..checkpoints.trained_model import TrainedModel
from ..engine.config import nested_dicts
from ..engine.machine import Machine
from ..engine.registered_types import only_registered_types
from ..errors import InputError
from ..inference.prediction import Prediction
from ..io import read_image, to_rgb
from ..models.encoders.frozen_base import RANDOM
from ..models.tuning.lora import merge_lora
from .logits import prediction_of
from .trained import read_trained_model

# Steps that look up no further types while they run, so that a stored pipeline can't name code through them.
_PREPARATION_STEPS = ("Stretch", "Rescale", "Resize", "ResizeShortestEdge", "ResizeToMultiple", "CLAHE", "AdjustGamma")


class Predictor:
    """Call it on a path, an RGB array or a PIL image, for a `Prediction` at that image's size.

    Args:
        model: an adapter file, a training checkpoint, or a checkpoint of the SAM-Adapter authors' code.
        base: where the encoder's weights are, if no longer where `model` says.
        device: by default the GPU, where there is one.
        precision: of the backbone: "float32", "bfloat16" or "float16". By default the fastest that the device has.
    """

    def __init__(
        self, model: Source, *, base: Source | None = None, device: str | None = None, precision: str = "auto"
    ) -> None:
        machine = Machine.choose(device, precision)
        trained = read_trained_model(model)
        if unknown := [step.get("type") for step in trained.preparation if step.get("type") not in _PREPARATION_STEPS]:
            raise InputError(f"{model}: its test pipeline has {unknown[0]!r}. Use mmseg's init_model, with its config")
        config = self._for_prediction(trained.model, base)
        with DefaultScope.overwrite_default_scope("mmseg"), only_registered_types({"model": config}, os.fspath(model)):
            module = MODELS.build(ConfigDict(config))
        try:
            module.load_state_dict(trained.state)
        except (InputError, RuntimeError) as error:
            raise InputError(f"{model}: {' '.join(str(error).split())}") from None
        self._adopt(machine.place(module), trained, machine, os.fspath(model))

    @classmethod
    def around(cls, module: nn.Module, trained: TrainedModel, machine: Machine) -> "Predictor":
        """For a model that is on `machine` already, with `trained`'s weights."""
        predictor = cls.__new__(cls)
        predictor._adopt(module, trained, machine, "the model")
        return predictor

    def __call__(self, image: Source | np.ndarray | Image.Image) -> Prediction:
        if isinstance(image, np.ndarray | Image.Image):
            return self.predict_rgb(to_rgb(image, self.intensity))
        return self.predict_rgb(read_image(os.fspath(image), self.intensity))

    @torch.inference_mode()
    def predict_rgb(self, rgb: np.ndarray) -> Prediction:
        """On what `read_image` gives under `self.intensity`."""
        packed = self.prepare({"img": rgb[..., ::-1].copy(), "img_shape": rgb.shape[:2], "ori_shape": rgb.shape[:2]})
        (sample,) = self.model.test_step({key: [value] for key, value in packed.items()})
        return prediction_of(sample.seg_logits.data)

    def _adopt(self, module: Any, trained: TrainedModel, machine: Machine, source: str) -> None:
        merge_lora(module)
        self.model, self.machine, self.device = module.eval(), machine, machine.device
        self.classes, self.intensity = trained.classes, trained.intensity
        steps = [*trained.preparation, {"type": "PackSegInputs"}]
        with DefaultScope.overwrite_default_scope("mmseg"), only_registered_types({"steps": steps}, source):
            self.prepare = Compose(steps)

    def _for_prediction(self, stored: dict[str, Any], base: Source | None) -> dict[str, Any]:
        config = copy.deepcopy(stored)
        for part in nested_dicts(config):
            # What the model started from is replaced by its trained state, so it need not be at hand.
            for key in ("init_cfg", "pretrained"):
                part.pop(key, None)
            if part.get("type") == "SAMDecoderHead":
                part["base"] = RANDOM
            if part.get("type") in ("SAMAdapterViT", "TimmEncoder"):
                part["base"] = base or part.get("base")
                part.pop("trunk_dtype", None)  # It was the precision of the machine that trained it.
        return config
