"""Scores of volumes. Each is scored whole and counts once, however many slices it has."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from .classes import score_labels, with_means
from .intervals import WeightedMeasure, weighted_mean
from .outcomes import count_outcomes
from .volume import hausdorff95

_IGNORE = 255
VOLUME_MEASURES = {
    "HD95": "95th percentile of the distances between the surfaces",
    "volumeError": "absolute error of the volume",
}
_OVERLAPS = ("IoU", "Dice")
# What two classes call them, as for pictures.
_OF_FOREGROUND = {"Dice@0.5": "Dice", "IoU@0.5": "IoU", **{name: name for name in VOLUME_MEASURES}}


def score_volume(
    predicted: np.ndarray,
    truth: np.ndarray,
    names: Sequence[str],
    background: int | None,
    spacing: Sequence[float] | None = None,
) -> dict[str, Any]:
    """Both are class indices, (slices, H, W). Under `of_volume`, the record has the scores of each that is in either.

    Sizes are in millimetres, or in voxels without a `spacing`. A class that is in only one of them gets the volume's
    diagonal as its HD95, so that missing it can't improve the mean.
    """
    width = truth.shape[-1]
    counts = score_labels(predicted.reshape(-1, width), truth.reshape(-1, width), len(names), background)
    sides = spacing or (1, 1, 1)
    diagonal, by_class = math.hypot(*np.multiply(truth.shape, sides)), {}
    for label, (name, both, either) in enumerate(zip(names, counts["intersection"], counts["union"], strict=True)):
        if either:
            by_class[name] = {"IoU": both / either, "Dice": 2 * both / (either + both)}
        if either and label != background:
            regions = (predicted == label) & (truth != _IGNORE), truth == label
            found, true = (float(np.count_nonzero(region) * math.prod(sides)) for region in regions)
            distance = hausdorff95(*regions, spacing)
            by_class[name]["HD95"] = diagonal if distance is None else distance
            by_class[name] |= {"volumeError": abs(found - true), "volume": found, "trueVolume": true}
    return {**counts, "of_volume": by_class, "unit": "mm" if spacing else "voxels"}


def summarise_volumes(
    records: Sequence[Mapping[str, Any]], names: Sequence[str], background: int | None
) -> dict[str, float]:
    """Each class's scores are means over the volumes that have or predict it."""
    if not any(record["of_volume"] for record in records):
        raise InputError("there is nothing to score: no mask has a labelled voxel")
    outcomes = count_outcomes(record["outcome"] for record in records if "outcome" in record)
    return _scores(_class_means(records, names), names, background, np.ones(len(records))) | outcomes


def volumes_by_weights(
    records: Sequence[Mapping[str, Any]], measure: str, names: Sequence[str], background: int | None
) -> WeightedMeasure:
    means = _class_means(records, names)
    return lambda weights: _scores(means, names, background, weights).get(measure, np.nan)


def units_of(records: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """A stack that doesn't state its spacing is measured in voxels."""
    units = sorted({record["unit"] for record in records})
    return {"HD95": " or ".join(units), "volumeError": " or ".join(units).replace("mm", "mm³")}


def _class_means(records: Sequence[Mapping[str, Any]], names: Sequence[str]) -> dict[str, dict[str, WeightedMeasure]]:
    return {
        measure: {
            name: weighted_mean([one["of_volume"].get(name, {}).get(measure) for one in records]) for name in names
        }
        for measure in (*_OVERLAPS, *VOLUME_MEASURES)
    }


def _scores(
    means: Mapping[str, Mapping[str, WeightedMeasure]],
    names: Sequence[str],
    background: int | None,
    weights: np.ndarray,
) -> dict[str, float]:
    by_class = {
        measure: {name: score for name, mean in of_classes.items() if not math.isnan(score := mean(weights))}
        for measure, of_classes in means.items()
    }
    if len(names) == 2:
        return {key: by_class[own][names[1]] for key, own in _OF_FOREGROUND.items() if names[1] in by_class[own]}
    scores = with_means({name: by_class[name] for name in _OVERLAPS}, None if background is None else names[background])
    for measure in VOLUME_MEASURES:
        if of_classes := by_class[measure]:
            scores[measure] = math.fsum(of_classes.values()) / len(of_classes)
            scores |= {f"{measure}.{name}": score for name, score in of_classes.items()}
    return scores
