"""Scores of a probability map against a two-class mask: a record for each image, and their summary."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from ..errors import InputError
from . import balance
from .comparison import Comparison
from .intervals import WeightedMeasure, weighted_mean
from .outcomes import count_outcomes, outcome_of
from .table import FOREGROUND_MEASURES

MEASURES = tuple(FOREGROUND_MEASURES)
LOWER_IS_BETTER = frozenset(name for name, measure in FOREGROUND_MEASURES.items() if measure.lower_is_better)
PROTOCOLS = ("field", "authors")

_AUTHORS_SIZE = (1024, 1024)


def score_map(
    probability: np.ndarray,
    mask: np.ndarray,
    protocol: str = "field",
    valid: np.ndarray | None = None,
    decision: np.ndarray | None = None,
) -> dict[str, Any]:
    """Scores uint8 (H, W) round(255 p) against a mask of uint8 grey levels, at the pixels where `valid` is true.

    `decision` is the predicted foreground, where that is not simply the map from 128 on. The record has the image's
    outcome, the counts that BER pools, and each of MEASURES in whose mean the image has a part. It is empty if no
    pixel is valid.
    """
    _check_protocol(protocol)
    for name, array in (("map", probability), ("mask", mask)):
        if array.dtype != np.uint8 or array.ndim != 2 or array.size == 0:
            raise InputError(f"a {name} is a uint8 array of shape (H, W), not {array.dtype} {array.shape}")
    if valid is not None and valid.shape != mask.shape:
        raise InputError(f"`valid` has the shape {valid.shape}, but the mask has {mask.shape}")
    if protocol == "authors":
        mask = resize_labels(mask, _AUTHORS_SIZE)
        valid = None if valid is None else resize_labels(valid.astype(np.uint8), _AUTHORS_SIZE)
    if valid is not None and not valid.any():
        return {}
    # Cutting the resized map gives a finer outline than resizing a decision that was cut from it.
    if decision is not None and np.array_equal(decision, probability >= 128):
        decision = None
    comparison = Comparison(
        levels=_resize_levels(probability, mask.shape),
        mask=np.ascontiguousarray(mask),
        decision=None if decision is None else _resize_levels(decision * np.uint8(255), mask.shape) >= 128,
        valid=None if valid is None or valid.all() else np.ascontiguousarray(valid, bool),
        beta_squared=0.3 if protocol == "authors" else 1,
    )
    scores = {
        name: measure.of_image(comparison)
        for name, measure in FOREGROUND_MEASURES.items()
        if not (measure.needs_foreground and comparison.is_rightly_empty)
    }
    counts = dict(zip(balance.COUNTS, balance.count_for_balance(comparison), strict=True))
    outcome = outcome_of(comparison.true_area, comparison.predicted_area, comparison.intersection)
    return {**scores, **counts, "outcome": outcome}


def summarise(records: Iterable[Mapping[str, Any]], protocol: str = "field") -> dict[str, float]:
    """A measure in whose mean no image has a part is left out."""
    _check_protocol(protocol)
    scored = [record for record in records if record]
    if not scored:
        raise InputError("there is nothing to score: no mask has a labelled pixel")
    scores = {name: foreground_by_weights(scored, name, protocol)(np.ones(len(scored))) for name in MEASURES}
    outcomes = count_outcomes(record["outcome"] for record in scored)
    return {name: score for name, score in scores.items() if not np.isnan(score)} | outcomes


def foreground_by_weights(records: Sequence[Mapping[str, Any]], name: str, protocol: str) -> WeightedMeasure:
    if name == "BER" and protocol == "field":
        counts = np.array([[record.get(count, 0) for count in balance.COUNTS] for record in records], float)
        return lambda weights: (
            balance.balanced_error_rate(*sums) if any(sums := (weights @ counts).tolist()) else np.nan
        )
    return weighted_mean([record.get(name) for record in records])


def resize_labels(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Takes the pixel nearest to each new pixel's centre."""
    rows, columns = ((2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(labels.shape, shape, strict=True))
    return labels if labels.shape == shape else labels.take(rows, axis=0).take(columns, axis=1)


def _resize_levels(levels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    levels = np.ascontiguousarray(levels)
    return levels if levels.shape == shape else cv2.resize(levels, shape[::-1], interpolation=cv2.INTER_LINEAR)


def _check_protocol(protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise InputError(f"the protocol is {' or '.join(map(repr, PROTOCOLS))}, not {protocol!r}")
