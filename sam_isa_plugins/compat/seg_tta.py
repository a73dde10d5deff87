"""`SegTTAModel` merges the views' labels but keeps the last view's logits, which soft measures would then score."""

from typing import Any

import torch
from mmengine.structures import PixelData
from mmseg.models import SegTTAModel


def apply() -> None:
    stock_merge = SegTTAModel.merge_preds

    def merge_preds(self: SegTTAModel, data_samples_list: list[list[Any]]) -> list[Any]:
        merged = stock_merge(self, data_samples_list)
        for sample, views in zip(merged, data_samples_list, strict=True):
            if self.module.out_channels > 1:
                probability = torch.stack([view.seg_logits.data.softmax(0) for view in views]).mean(0)
                sample.seg_logits = PixelData(data=probability.clamp_min(torch.finfo(probability.dtype).tiny).log())
            else:  # One channel holds probabilities already; the stock merge applies a second sigmoid.
                probability = torch.stack([view.seg_logits.data for view in views]).mean(0)
                sample.seg_logits = PixelData(data=probability)
                sample.pred_sem_seg = PixelData(data=(probability > self.module.decode_head.threshold).to(probability))
        return merged

    SegTTAModel.merge_preds = merge_preds
