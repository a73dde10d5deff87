"""Attention on detected objects: the share of a backbone's attention that falls inside the detector's boxes."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from mmdet.registry import METRICS

from ..engine.attention_hook import AttentionMetric
from ..errors import InputError
from ..measures.focus import Share, share_on_mask

# Gathering trims the sampler's repeats by position, so every image needs an entry, and it drops any that is None.
_LEFT_OUT = Share(math.nan, math.nan)


@METRICS.register_module()
class AoDOMetric(AttentionMetric):
    """Reports the mean over images, the share that flat attention would get, and how many images were left out.

    An image is left out if it has no box with a score of at least `score_thr`, or no attention at all.
    """

    default_prefix = "focus"

    def __init__(self, score_thr: float = 0.3, **options: Any) -> None:
        super().__init__(**options)
        if not 0 <= score_thr <= 1:
            raise InputError(f"AoDOMetric: score_thr={score_thr} must be from 0 to 1")
        self.score_thr = score_thr

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            values, stride = self.attention_of(sample)
            self.results.append(share_on_mask(values, self._detected_pixels(sample), stride) or _LEFT_OUT)

    def compute_metrics(self, results: list[tuple[float, float]]) -> dict[str, float]:
        shares = [(value, chance) for value, chance in results if not math.isnan(value)]
        value, chance = map(fmean, zip(*shares, strict=True)) if shares else _LEFT_OUT
        return {"AoDO": value, "chance": chance, "left_out": len(results) - len(shares)}

    def _detected_pixels(self, sample: dict) -> np.ndarray:
        """The union of the boxes, over the resized image without its padding."""
        if any(np.any(sample.get(key, 0)) for key in ("border", "pad_param")):
            raise InputError("AoDOMetric needs a test pipeline that pads only below and to the right of the image")
        found = sample["pred_instances"]
        scale_x, scale_y = sample.get("scale_factor", (1, 1))[:2]
        boxes = found["bboxes"][found["scores"] >= self.score_thr].cpu().double().numpy() * ([scale_x, scale_y] * 2)
        # `img_shape` would not do, since a `Pad` in the pipeline sets it to the padded size.
        height, width = sample["ori_shape"][:2]
        pixels = np.zeros((round(height * scale_y), round(width * scale_x)), bool)
        # A pixel is in a box if its centre is.
        for left, top, right, bottom in np.ceil(boxes - 0.5).clip(0).astype(int):
            pixels[top:bottom, left:right] = True
        return pixels
