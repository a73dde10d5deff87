"""IoU and Dice of several classes, from pixel counts pooled over a set, as mmseg has them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..errors import InputError
from .foreground import resize_labels

_IGNORE = 255


def score_labels(predicted: np.ndarray, labels: np.ndarray, num_classes: int) -> dict[str, list[int]]:
    """Counts each class's pixels in both arrays of class indices, and in either. 255 in `labels` is left out."""
    if predicted.ndim != 2 or labels.ndim != 2:
        raise InputError(f"labels have the shape (H, W), not {predicted.shape} and {labels.shape}")
    valid = labels != _IGNORE
    predicted, labels = resize_labels(predicted, labels.shape)[valid], labels[valid]
    both, true, found = (
        np.bincount(part, minlength=num_classes)
        for part in (labels[labels == predicted], labels, predicted[predicted != _IGNORE])
    )
    highest = max(len(true), len(found)) - 1
    if highest >= num_classes:
        raise InputError(f"the label {highest} is none of {num_classes} classes")
    return {"intersection": both.tolist(), "union": (true + found - both).tolist()}


def summarise_classes(records: Iterable[Mapping[str, Sequence[int]]], names: Sequence[str]) -> dict[str, float]:
    """A class that is neither in a mask nor predicted has no score, and no part in the means."""
    counts = np.array([(record["intersection"], record["union"]) for record in records])
    if not counts.any():
        raise InputError("there is nothing to score: no mask has a labelled pixel")
    present = [(name, both, either) for name, both, either in zip(names, *counts.sum(axis=0), strict=True) if either]
    ious = {f"IoU.{name}": float(both / either) for name, both, either in present}
    dices = {f"Dice.{name}": float(2 * both / (either + both)) for name, both, either in present}
    return {"mIoU": sum(ious.values()) / len(ious), "mDice": sum(dices.values()) / len(dices), **ious, **dices}
