"""Scores predictions with the measures that suit their number of classes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..io import IGNORE, MaskClasses, Sample
from ..measures import score_labels, score_map, summarise, summarise_classes
from .prediction import Prediction

Record = Mapping[str, Any]


def score_against_pair(
    prediction: Prediction, pair: Sample, classes: MaskClasses | None, protocol: str = "field"
) -> Record:
    """At the mask's own size and with its soft edges, as the field scores."""
    if classes and len(classes) > 2:
        return score_against_labels(prediction, pair.labels(classes), len(classes))
    levels, valid = pair.foreground(classes)
    return score_map(prediction.map, levels, protocol, valid)


def score_against_labels(prediction: Prediction, labels: np.ndarray, count: int, protocol: str = "field") -> Record:
    if count > 2:
        return score_labels(prediction.labels, labels, count)
    valid = labels != IGNORE
    return score_map(prediction.map, (labels == 1) * np.uint8(255), protocol, None if valid.all() else valid)


def summarise_records(records: Sequence[Record], names: Sequence[str], protocol: str = "field") -> dict[str, float]:
    return summarise_classes(records, names) if len(names) > 2 else summarise(records, protocol)
