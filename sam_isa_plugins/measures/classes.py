"""IoU and Dice of several classes, from pixel counts pooled over a set, as mmseg has them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..errors import InputError
from .foreground import resize_labels
from .histograms import joint_histogram

_IGNORE = 255


def score_labels(predicted: np.ndarray, labels: np.ndarray, num_classes: int) -> dict[str, list[int]]:
    """Counts each class's pixels in both arrays of class indices, and in either. 255 in `labels` is left out."""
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
    return {"intersection": both[:num_classes].tolist(), "union": (true + found - both)[:num_classes].tolist()}


def summarise_classes(records: Iterable[Mapping[str, Sequence[int]]], names: Sequence[str]) -> dict[str, float]:
    """A class that is neither in a mask nor predicted has no score, and no part in the means."""
    counts = np.array([(record["intersection"], record["union"]) for record in records])
    if not counts.any():
        raise InputError("there is nothing to score: no mask has a labelled pixel")
    present = [(name, both, either) for name, both, either in zip(names, *counts.sum(axis=0), strict=True) if either]
    ious = {f"IoU.{name}": float(both / either) for name, both, either in present}
    dices = {f"Dice.{name}": float(2 * both / (either + both)) for name, both, either in present}
    return {"mIoU": sum(ious.values()) / len(ious), "mDice": sum(dices.values()) / len(dices), **ious, **dices}
