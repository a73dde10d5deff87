"""Validation and testing by the route of `predict`, which never holds every class at the image's size."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from mmengine.evaluator import Evaluator
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from mmengine.structures import PixelData
from mmseg.models import EncoderDecoder

from ..inference.blocks import Maps, blocks_of
from ..inference.prediction import Prediction
from ..inference.tiling import Shape
from .network import segmenter_of
from .tiled import TiledEncoderDecoder

_STEPS = ("val_step", "test_step")


class BlockwisePredictionHook(Hook):
    """While no metric reads `seg_logits`, a segmentor's samples carry a `prediction` in their place.

    A metric says so with `takes_predictions`, and its `decode` makes the prediction from the network's maps.
    """

    def before_val_epoch(self, runner: Runner) -> None:
        self._take_over(runner, runner.val_evaluator)

    def before_test_epoch(self, runner: Runner) -> None:
        self._take_over(runner, runner.test_evaluator)

    def _after_epoch(self, runner: Runner, mode: str = "train") -> None:
        for name in _STEPS:
            if getattr(vars(_model_of(runner)).get(name), "func", None) is _predict:
                delattr(_model_of(runner), name)

    def _take_over(self, runner: Runner, evaluator: Evaluator) -> None:
        model = _model_of(runner)
        is_unread = all(getattr(metric, "takes_predictions", False) for metric in evaluator.metrics)
        if is_unread and type(model) in (EncoderDecoder, TiledEncoderDecoder):
            vars(model).update(dict.fromkeys(_STEPS, partial(_predict, model, evaluator.metrics[0].decode)))


def prediction_in(sample: dict[str, Any]) -> Prediction:
    if "prediction" in sample:
        return sample["prediction"]
    logits = sample["seg_logits"]["data"].float().numpy(force=True)
    if len(logits) == 1:  # mmseg has made one channel a probability already.
        return Prediction((logits[0] >= 0.5).view(np.uint8), logits[0])
    return Prediction.of(blocks_of(logits), logits.shape[1:])


def _predict(model: Any, decode: Callable[[Maps, Shape], Prediction], batch: dict[str, Any]) -> list[Any]:
    samples, segmenter = batch["data_samples"], segmenter_of(model)
    if any(sample.get("flip") for sample in samples):  # mmseg turns those back.
        return type(model).test_step(model, batch)
    for image, sample in zip(batch["inputs"], samples, strict=True):
        if "gt_sem_seg" in sample:  # mmseg packs a label into eight bytes.
            sample.gt_sem_seg.data = sample.gt_sem_seg.data.to(torch.uint8)
        shape = sample.ori_shape[0], sample.ori_shape[1]
        sample.prediction = decode(segmenter.run(image.permute(1, 2, 0).numpy()), shape)
        sample.predicted_classes = segmenter.classes
        labels = np.require(sample.prediction.labels, requirements="W")  # Those of boxes are a read-only view.
        sample.pred_sem_seg = PixelData(data=torch.from_numpy(labels[None]))
    return samples


def _model_of(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model
