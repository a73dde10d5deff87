"""Scores a detector's boxes with the measures of `finetune` and `score`."""

from collections.abc import Sequence
from typing import Any

from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from ..errors import InputError
from ..inference.detector import LEAST_SCORE
from ..measures.intervals import interval_by_groups
from ..measures.objects import object_measures, score_objects, summarise_objects
from .predictor import as_objects

_HEADLINE = "box AP"


@METRICS.register_module()
class BoxMetric(BaseMetric):
    """Box AP with its 95 % interval over groups, and the other measures of objects, with `_` for each space.

    AP ranks all boxes. F1 and the counts take those with a score of at least `score_thr`.
    """

    default_prefix = "boxes"

    def __init__(self, score_thr: float = LEAST_SCORE, **options: Any) -> None:
        super().__init__(**options)
        self.score_thr = score_thr

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            if "true_objects" not in sample:
                raise InputError("BoxMetric needs a dataset of type BoxDataset")
            found = as_objects(sample["pred_instances"], sample["ori_shape"])
            record = score_objects(found.select(found.scores >= self.score_thr), sample["true_objects"], found)
            self.results.append((record, sample["group"]))

    def compute_metrics(self, results: list[tuple[dict, str]]) -> dict[str, float]:
        records, groups = zip(*results, strict=True)
        names = ("background", *self.dataset_meta["classes"])
        scores = summarise_objects(records, names)
        if _HEADLINE in scores and (interval := interval_by_groups(object_measures(records, names)[_HEADLINE], groups)):
            scores |= {f"{_HEADLINE} low": interval[0], f"{_HEADLINE} high": interval[1]}
        return {name.replace(" ", "_"): score for name, score in scores.items()}
