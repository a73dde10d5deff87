"""IoU and Dice of several classes, from pixel counts pooled over a set, as mmseg has them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from .foreground import resize_labels
from .histograms import joint_histogram
from .intervals import WeightedMeasure
from .outcomes import count_outcomes, outcome_of

_IGNORE = 255
CLASS_MEANS = {
    "mIoU": "mean over classes",
    "mDice": "mean over classes",
    "mIoU_foreground": "mean over classes, without the background",
    "mDice_foreground": "mean over classes, without the background",
}


def score_labels(
    predicted: np.ndarray, labels: np.ndarray, num_classes: int, background: int | None = None
) -> dict[str, Any]:
    """Counts each class's pixels in both arrays of class indices, and in either. 255 in `labels` is left out.

    Given the index of a `background`, the record also says whether the other classes were found.
    """
    if predicted.ndim != 2 or labels.ndim != 2:
        raise InputError(f"labels have the shape (H, W), not {predicted.shape} and {labels.shape}")
    if not (0 <= min(predicted.min(), labels.min()) <= max(predicted.max(), labels.max()) <= _IGNORE):
        raise InputError(f"labels are class indices from 0 to {_IGNORE}")
    predicted, labels = (part.astype(np.uint8, copy=False) for part in (resize_labels(predicted, labels.shape), labels))
    confusion = joint_histogram(predicted, labels, kinds=256)[:_IGNORE]
    both, true, found = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)[:_IGNORE]
    highest = np.flatnonzero(true + found).max(initial=0)
    if highest >= num_classes:
        raise InputError(f"the label {highest} is none of {num_classes} classes")
    record = {"intersection": both[:num_classes].tolist(), "union": (true + found - both)[:num_classes].tolist()}
    if background is None or not true.any():
        return record
    things = [label for label in range(num_classes) if label != background]
    overlap = confusion[np.ix_(things, things)].sum()
    return {**record, "outcome": outcome_of(true[things].sum(), found[things].sum(), overlap)}


def summarise_classes(
    records: Iterable[Mapping[str, Any]], names: Sequence[str], background: int | None = None
) -> dict[str, float]:
    """A class that is neither in a mask nor predicted has no score, and no part in the means."""
    records = list(records)
    counts = _counts_of(records)
    if not counts.any():
        raise InputError("there is nothing to score: no mask has a labelled pixel")
    outcomes = count_outcomes(record["outcome"] for record in records if "outcome" in record)
    return _scores_of_counts(counts.sum(axis=0), names, background) | outcomes


def classes_by_weights(
    records: Sequence[Mapping[str, Any]], measure: str, names: Sequence[str], background: int | None
) -> WeightedMeasure:
    counts = _counts_of(records).astype(float)
    return lambda weights: _scores_of_counts(np.tensordot(weights, counts, 1), names, background).get(measure, np.nan)


def with_means(by_class: Mapping[str, Mapping[str, float]], background: str | None) -> dict[str, float]:
    """From each measure's score for each class, as in {"IoU": {"cat": 0.5}}, to the keys `mIoU` and `IoU.cat`."""
    means = {f"m{measure}": list(scores.values()) for measure, scores in by_class.items()}
    if background is not None:
        for measure, scores in by_class.items():
            means[f"m{measure}_foreground"] = [score for name, score in scores.items() if name != background]
    return {
        **{key: math.fsum(scores) / len(scores) for key, scores in means.items() if scores},
        **{f"{measure}.{name}": score for measure, scores in by_class.items() for name, score in scores.items()},
    }


def _counts_of(records: Sequence[Mapping[str, Any]]) -> np.ndarray:
    return np.array([(record["intersection"], record["union"]) for record in records])


def _scores_of_counts(counts: np.ndarray, names: Sequence[str], background: int | None) -> dict[str, float]:
    present = [(name, both, either) for name, both, either in zip(names, *counts.tolist(), strict=True) if either]
    by_class = {
        "IoU": {name: both / either for name, both, either in present},
        "Dice": {name: 2 * both / (either + both) for name, both, either in present},
    }
    return with_means(by_class, None if background is None else names[background])
