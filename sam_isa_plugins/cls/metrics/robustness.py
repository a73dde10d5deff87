"""The robustness benchmarks' scores, in percent. Each metric goes with the dataset of the same benchmark."""

import logging
from collections import Counter
from typing import Any

import torch
from mmengine.logging import print_log
from mmpretrain.registry import METRICS

from ...errors import InputError
from ..corruptions import ALEXNET, IMAGENET_C, Errors, corruption_means
from ..imagenet_classes import CARTON, IMAGENET_R_CLASSES
from .accuracy import Outcome, OutcomeMetric, accuracy, overall


@METRICS.register_module()
class WatermarkMetric(OutcomeMetric):
    """Clean `top1` and `cross_entropy`, and what the watermark adds to accuracy: `gap` and `carton_gap`."""

    default_prefix = "imagenet_w"
    num_classes = 1000
    grouped_by = "ImageNetW"

    def compute_metrics(self, results: list[Outcome]) -> dict[str, float]:
        clean, marked = _in_group(results, "clean"), _in_group(results, "watermarked")
        if len(clean) != len(marked):
            raise InputError("ImageNetW lists each image twice: `indices` must keep both or neither")
        metrics = {**overall(clean), "watermarked_top1": accuracy(marked)}
        metrics["gap"] = accuracy(marked) - accuracy(clean)
        if cartons := [outcome for outcome in results if outcome.label == CARTON]:
            clean, marked = _in_group(cartons, "clean"), _in_group(cartons, "watermarked")
            metrics["carton_gap"] = accuracy(marked) - accuracy(clean)
        else:
            _warn(f"No carton gap: no image is of class {CARTON}.")
        return metrics


@METRICS.register_module()
class ImageNetRMetric(OutcomeMetric):
    """`top1` and `cross_entropy` among ImageNet-R's 200 classes only."""

    default_prefix = "imagenet_r"
    num_classes = 1000

    def outcome(self, scores: torch.Tensor, label: int, group: Any) -> Outcome:
        if label not in IMAGENET_R_CLASSES:
            raise InputError(f"Class {label} is not in ImageNet-R; ImageNetRMetric needs the ImageNetR dataset")
        return super().outcome(scores[list(IMAGENET_R_CLASSES)], IMAGENET_R_CLASSES.index(label), group)

    def compute_metrics(self, results: list[Outcome]) -> dict[str, float]:
        return overall(results)


@METRICS.register_module()
class WaterbirdsMetric(OutcomeMetric):
    """Plain `top1` and `cross_entropy`, the accuracy of `group0` to `group3`, and `worst_group`."""

    default_prefix = "waterbirds"
    num_classes = 2
    grouped_by = "Waterbirds"

    def compute_metrics(self, results: list[Outcome]) -> dict[str, float]:
        groups = {f"group{number}": _in_group(results, number) for number in range(4)}
        by_group = {name: accuracy(outcomes) for name, outcomes in groups.items() if outcomes}
        if empty := [name for name in groups if name not in by_group]:
            _warn(f"No worst group: no image is in {', '.join(empty)}.")
            return overall(results) | by_group
        return overall(results) | by_group | {"worst_group": min(by_group.values())}


@METRICS.register_module()
class CorruptionMetric(OutcomeMetric):
    """The error under each corruption, and over a whole benchmark `mean_error`.

    ImageNet-C also gets `mCE`, and `relative_mCE` if the model's `clean_error` (100 − top-1) is given.
    """

    default_prefix = "corruption"
    num_classes = 1000
    grouped_by = "ImageNetC or ImageNetCBar"

    def __init__(self, clean_error: float | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.clean_error = clean_error

    def outcome(self, scores: torch.Tensor, label: int, group: Any) -> int:
        # ImageNet-C has 3.75 million samples, and Python shares its small integers.
        is_wrong = super().outcome(scores, label, group).rank > 0
        return 2 * self._corruptions.index(group) + is_wrong

    def compute_metrics(self, results: list[int]) -> dict[str, float]:
        counts = Counter(results)
        errors = {}
        for index, name in enumerate(self._corruptions):
            right, wrong = counts[2 * index], counts[2 * index + 1]
            if right + wrong:  # The dataset has made sure that all severities are equally large.
                errors[name] = 100 * wrong / (right + wrong)
        if missing := [name for name in self._corruptions if name not in errors]:
            _warn(f"No means over the benchmark: {', '.join(missing)} not evaluated.")
            return errors
        baseline = ALEXNET if self._corruptions == IMAGENET_C else None
        return corruption_means(Errors(errors, self.clean_error), baseline) | errors

    @property
    def _corruptions(self) -> tuple[str, ...]:
        return tuple(self.dataset_meta["corruptions"])


def _in_group(outcomes: list[Outcome], group: int | str) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.group == group]


def _warn(message: str) -> None:
    print_log(message, logger="current", level=logging.WARNING)
