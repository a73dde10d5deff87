"""Attention on objects, and the other scores of an attention map against an object mask."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from mmengine.logging import print_log
from mmpretrain.registry import METRICS

from ...engine.attention_hook import AttentionMetric
from ...errors import InputError
from ...measures import focus


@dataclass(frozen=True)
class _Scores:
    share: float
    chance: float
    points_at_object: bool
    average_precision: float
    confusion: list[list[int]]


@METRICS.register_module()
class AoOMetric(AttentionMetric):
    """`AoO` beside its `chance`, the `pointing_game`, and `pixel_accuracy`, `mIoU` and `mAP`, all from 0 to 1.

    They are over `images`. Those with `no_object` in the crop or `no_attention` at all are left out and counted.
    """

    default_prefix = "focus"

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        self.results.extend(self._score(sample) for sample in data_samples)

    def _score(self, sample: dict) -> _Scores | str:
        if "object_mask" not in sample:
            raise InputError("AoOMetric needs a dataset of type ImageNetS, ImageNetSegmentation or CocoObjects")
        attention, stride = self.attention_of(sample)
        mask, valid = sample["object_mask"], sample["valid_mask"]
        share = focus.share_on_mask(attention, mask, stride, valid)
        if share is None:
            return "no_attention" if mask.any() else "no_object"
        confusion, precision = focus.segmentation_scores(attention, mask, stride, valid)
        return _Scores(*share, focus.points_at_mask(attention, mask, stride), precision, confusion.tolist())

    def compute_metrics(self, results: list) -> dict[str, float]:
        scored = [entry for entry in results if isinstance(entry, _Scores)]
        counts = {"images": len(scored), **{cause: results.count(cause) for cause in ("no_object", "no_attention")}}
        if not scored:
            print_log("No AoO: every image was left out.", logger="current", level=logging.WARNING)
            return {**counts}
        confusion = np.sum([entry.confusion for entry in scored], axis=0)
        return {
            "AoO": fmean(entry.share for entry in scored),
            "chance": fmean(entry.chance for entry in scored),
            "pointing_game": fmean(entry.points_at_object for entry in scored),
            "pixel_accuracy": focus.pixel_accuracy(confusion),
            "mIoU": focus.mean_iou(confusion),
            "mAP": fmean(entry.average_precision for entry in scored),
            **counts,
        }
