"""`SegTTAModel` merges the views' labels but keeps the last view's logits, which soft measures would then score."""

from types import MethodType
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from mmengine.structures import PixelData
from mmseg.models import SegTTAModel
from mmseg.registry import MODELS


@MODELS.register_module()
class MeanProbabilityTTAModel(SegTTAModel):
    """Leaves the views' mean probability in `seg_logits`."""

    def merge_preds(self, data_samples_list: list[list[Any]]) -> list[Any]:
        merged = SegTTAModel.merge_preds(self, data_samples_list)
        for sample, views in zip(merged, data_samples_list, strict=True):
            if self.module.out_channels > 1:
                probability = torch.stack([view.seg_logits.data.softmax(0) for view in views]).mean(0)
                sample.seg_logits = PixelData(data=probability.clamp_min(torch.finfo(probability.dtype).tiny).log())
            else:  # One channel holds probabilities already; the stock merge applies a second sigmoid.
                probability = torch.stack([view.seg_logits.data for view in views]).mean(0)
                sample.seg_logits = PixelData(data=probability)
                sample.pred_sem_seg = PixelData(data=(probability > self.module.decode_head.threshold).to(probability))
        return merged


class MeanProbabilityHook(Hook):
    """For a config that scores with `ForegroundMetric` but names the stock `SegTTAModel`."""

    def before_run(self, runner: Runner) -> None:
        model = runner.model.module if is_model_wrapper(runner.model) else runner.model
        if type(model) is SegTTAModel:
            model.merge_preds = MethodType(MeanProbabilityTTAModel.merge_preds, model)
