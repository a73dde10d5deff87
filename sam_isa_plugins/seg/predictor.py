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
from ..engine.registered_types import only_registered_types
from ..errors import InputError
from ..inference.prediction import Prediction
from ..io import read_image, to_rgb
from ..models.encoders.sam_weights import RANDOM
from .logits import prediction_of
from .trained import read_trained_model

# Steps that look up no further types while they run, so that a stored pipeline can't name code through them.
_PREPARATION_STEPS = ("Stretch", "Resize", "ResizeShortestEdge", "ResizeToMultiple", "CLAHE", "AdjustGamma")


class Predictor:
    """Call it on a path, an RGB array or a PIL image, for a `Prediction` at that image's size.

    Args:
        model: an adapter file, a training checkpoint, or a checkpoint of the SAM-Adapter authors' code.
        base: where SAM's weights are, if no longer where `model` says.
        device: by default the GPU, where there is one.
    """

    def __init__(self, model: Source, *, base: Source | None = None, device: str | None = None) -> None:
        trained = read_trained_model(model)
        self.device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        if unknown := [step.get("type") for step in trained.preparation if step.get("type") not in _PREPARATION_STEPS]:
            raise InputError(f"{model}: its test pipeline has {unknown[0]!r}. Use mmseg's init_model, with its config")
        config = self._for_prediction(trained.model, base)
        with DefaultScope.overwrite_default_scope("mmseg"), only_registered_types({"model": config}, os.fspath(model)):
            module = MODELS.build(ConfigDict(config))
        try:
            module.load_state_dict(trained.state)
        except (InputError, RuntimeError) as error:
            raise InputError(f"{model}: {' '.join(str(error).split())}") from None
        self._adopt(module.to(self.device), trained, os.fspath(model))

    @classmethod
    def around(cls, module: nn.Module, trained: TrainedModel) -> "Predictor":
        """For a model that is in memory already, with `trained`'s weights."""
        predictor = cls.__new__(cls)
        predictor.device = next(module.parameters()).device
        predictor._adopt(module, trained, "the model")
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

    def _adopt(self, module: Any, trained: TrainedModel, source: str) -> None:
        self.model = module.eval()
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
            if part.get("type") == "SAMAdapterViT":
                part["base"] = base or part.get("base")
                if self.device.type == "cpu":  # Most CPUs only emulate half precision.
                    part["trunk_dtype"] = "float32"
        return config
