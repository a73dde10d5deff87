"""Classifies images with a trained model."""

import numpy as np
import torch
from mmengine.dataset import default_collate

from ..checkpoints.sources import Source
from ..engine.config.stored_model import StoredModel
from ..engine.machine.choice import Machine
from ..errors import InputError
from ..inference.classifier import BaseClassifier, Training

_STEPS = ("Resize", "ResizeEdge", "CenterCrop", "EfficientNetCenterCrop")


class Classifier(BaseClassifier):
    """Call it on a picture for the probability of each of `names`, as float32.

    Args:
        model: a training checkpoint of an mmpretrain config.
        device: by default the GPU, where there is one.
        precision: of the backbone: "float32", "bfloat16" or "float16". By default the fastest that the device has.
        tta: average the probabilities with those of the mirror image.
    """

    def __init__(self, model: Source, *, device: str | None = None, precision: str = "auto", tta: bool = False) -> None:
        machine, stored = Machine.choose(device, precision), StoredModel.read(model, "mmpretrain")
        self.steps, self.pipeline = stored.steps, stored.pipeline(_STEPS, {"type": "PackInputs"})
        self.model = machine.place(stored.build())
        if (outputs := getattr(self.model.head, "num_classes", len(stored.names))) != len(stored.names):
            raise InputError(f"{model} has {outputs} outputs, but its dataset named {len(stored.names)} classes")
        super().__init__(Training(stored.names, stored.intensity, stored.flips), tta)

    @torch.no_grad()
    def classify_batch(self, images: list[np.ndarray]) -> np.ndarray:
        packed = [self.pipeline({"img": image[..., ::-1].copy()}) for image in images]  # mmpretrain takes BGR.
        predictions = self.model.test_step(default_collate(packed))
        return torch.stack([prediction.pred_score for prediction in predictions]).float().numpy(force=True)
