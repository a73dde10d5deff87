"""Accuracy and cross-entropy, from a few numbers a sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from mmpretrain.registry import METRICS

from ...errors import InputError
from ...measures.intervals import interval_by_groups


@dataclass(frozen=True)
class Outcome:
    """`rank` is the true class's place among the predictions: 0 where the prediction is right."""

    label: int
    rank: int
    cross_entropy: float
    group: int | str | None


def accuracy(outcomes: Sequence[Outcome], top: int = 1) -> float:
    return 100 * fmean(outcome.rank < top for outcome in outcomes)


def overall(outcomes: Sequence[Outcome]) -> dict[str, float]:
    return {"top1": accuracy(outcomes), "cross_entropy": fmean(outcome.cross_entropy for outcome in outcomes)}


class OutcomeMetric(BaseMetric):
    """Keeps one `Outcome` a sample. A subclass states what it needs of the model and of the dataset."""

    num_classes: int | None = None
    grouped_by: str | None = None

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            scores, label = sample["pred_score"].cpu().double(), int(sample["gt_label"])
            self._check(sample, len(scores), label)
            self.results.append(self.outcome(scores, label, sample.get("group")))

    def outcome(self, scores: torch.Tensor, label: int, group: Any) -> Any:
        # Like arg-max, a tie goes to the lower index. The comparisons are negated so that NaN is never a hit.
        ahead = (~(scores[:label] < scores[label])).sum() + (~(scores[label + 1 :] <= scores[label])).sum()
        probability = (scores[label] / scores.sum()).clamp(min=torch.finfo(torch.float32).tiny)
        return Outcome(label, int(ahead), -float(probability.log()), group)

    def _check(self, sample: dict, num_classes: int, label: int) -> None:
        name = type(self).__name__
        if self.num_classes not in (None, num_classes):
            raise InputError(f"{name} needs a classifier of {self.num_classes} classes, not of {num_classes}")
        if label >= num_classes:
            raise InputError(f"{sample.get('img_path')} is of class {label}; the model has {num_classes}")
        if self.grouped_by and "group" not in sample:
            raise InputError(f"{name} needs a dataset of type {self.grouped_by}")


@METRICS.register_module()
class AccuracyAndLoss(OutcomeMetric):
    """Top-1 and top-5 accuracy in percent, and the cross-entropy in nats."""

    default_prefix = "accuracy"

    def compute_metrics(self, results: list[Outcome]) -> dict[str, float]:
        return {**overall(results), "top5": accuracy(results, top=5)}


@METRICS.register_module()
class ClassAccuracy(OutcomeMetric):
    """`balanced` is the mean of each class's accuracy, which always naming the commonest class can't win.

    It comes with its 95 % interval over groups, each class's own accuracy, `top1` and the cross-entropy.
    """

    default_prefix = "accuracy"

    def compute_metrics(self, results: list[Outcome]) -> dict[str, float]:
        labels, is_right = np.array([(outcome.label, outcome.rank == 0) for outcome in results]).T

        def of_each_class(weights: np.ndarray) -> dict[int, float]:
            counts, hits = np.bincount(labels, weights), np.bincount(labels, weights * is_right)
            return {int(label): 100 * float(hits[label] / counts[label]) for label in np.flatnonzero(counts)}

        by_class = of_each_class(np.ones(len(results)))
        scores = {"balanced": fmean(by_class.values())}
        groups = [str(index if outcome.group is None else outcome.group) for index, outcome in enumerate(results)]
        if interval := interval_by_groups(lambda weights: fmean(of_each_class(weights).values()), groups, most=100):
            scores |= {"balanced_low": interval[0], "balanced_high": interval[1]}
        names = self.dataset_meta["classes"]
        return scores | overall(results) | {f"top1.{names[label]}": score for label, score in by_class.items()}
