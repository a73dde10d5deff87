"""Finds boxes with a trained detector."""

from typing import Any

import numpy as np
import torch
from mmengine.dataset import pseudo_collate

from ..checkpoints.sources import Source
from ..engine.config.stored_model import StoredModel
from ..engine.machine.choice import Machine
from ..inference.classifier import Training
from ..inference.detector import BaseDetector
from ..io.objects import Objects

_STEPS = ("Resize", "FixScaleResize", "FixShapeResize", "ResizeShortestEdge", "Pad")
_PACKING = {"type": "PackDetInputs", "meta_keys": ("ori_shape", "img_shape", "scale_factor")}


class Detector(BaseDetector):
    """Call it on a picture, or on a list of them. A prediction has its boxes in `objects`.

    Args:
        model: a training checkpoint of an mmdet config.
        device: by default the GPU, where there is one.
        precision: of the backbone: "float32", "bfloat16" or "float16". By default the fastest that the device has.
        threshold: a box's least score, by default 0.3.
        tta: average the boxes with those of the mirror image.
        min_area: a box's least area, in pixels.
    """

    def __init__(
        self,
        model: Source,
        *,
        device: str | None = None,
        precision: str = "auto",
        threshold: float | None = None,
        tta: bool = False,
        min_area: int = 0,
    ) -> None:
        machine, stored = Machine.choose(device, precision), StoredModel.read(model, "mmdet")
        self.steps, self.pipeline = stored.steps, stored.pipeline(_STEPS, _PACKING)
        self.model = machine.place(stored.build())
        super().__init__(Training(stored.names, stored.intensity, stored.flips), threshold, tta, min_area)

    @torch.no_grad()
    def detect(self, rgb: np.ndarray) -> Objects:
        (prediction,) = self.model.test_step(pseudo_collate([self.pack(rgb)]))
        return as_objects(prediction.pred_instances, rgb.shape)

    def pack(self, rgb: np.ndarray) -> dict[str, Any]:
        """Runs the test pipeline, which takes BGR."""
        shapes = {"img_shape": rgb.shape[:2], "ori_shape": rgb.shape[:2], "scale_factor": (1.0, 1.0)}
        return self.pipeline({"img": rgb[..., ::-1].copy(), **shapes})


def as_objects(instances: Any, shape: tuple[int, ...]) -> Objects:
    """From mmdet's predicted instances, whose classes start at 0."""
    boxes, labels, scores = (instances[key].float().numpy(force=True) for key in ("bboxes", "labels", "scores"))
    return Objects.from_boxes(shape, boxes, labels + 1, scores)
