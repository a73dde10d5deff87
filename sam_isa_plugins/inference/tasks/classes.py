"""Each pixel has one class. Two classes get the field's foreground measures, and more get IoU and Dice for each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...checkpoints.description import Description
from ...io import IGNORE, Sample
from ...io.labels.classes import is_background
from ...io.labels.codes import Colour
from ...measures import LOWER_IS_BETTER, score_labels, score_map, summarise, summarise_classes
from ...measures.by_volume import VOLUME_MEASURES, score_volume, summarise_volumes, volumes_by_weights
from ...measures.classes import CLASS_MEANS, classes_by_weights
from ...measures.foreground import foreground_by_weights
from ...measures.intervals import WeightedMeasure
from ...measures.outcomes import FALSE_ALARM, FOUND, MISSED, OUTCOMES
from ...measures.table import FOREGROUND_MEASURES
from ...report.overlay import overlay_with_legend
from ...report.panels import compare_labels, error_colours
from ..blocks import Maps
from ..prediction import Prediction, softmax
from ..regions import without_specks
from ..tiling import Shape
from .base import Record, Task


class ClassesTask(Task):
    channels_are_classes = scores_volumes = True

    def __init__(self, description: Description, protocol: str = "field") -> None:
        super().__init__(description)
        self.protocol, self.is_binary = protocol, len(self.classes) == 2
        named = (label for label, name in enumerate(self.classes.names) if is_background(name))
        self.background = 0 if self.is_binary else next(named, None)

    @property
    def channels(self) -> int:
        return len(self.classes)

    @property
    def headline(self) -> str:
        return "Dice@0.5" if self.is_binary else "mIoU"

    @property
    def error_colours(self) -> Mapping[str, Colour]:
        return error_colours(self.classes)

    @property
    def meanings(self) -> Mapping[str, str]:
        meanings = {name: measure.meaning for name, measure in FOREGROUND_MEASURES.items()}
        return meanings | CLASS_MEANS | VOLUME_MEASURES | OUTCOMES

    @property
    def lower_is_better(self) -> frozenset[str]:
        return LOWER_IS_BETTER | {MISSED, FALSE_ALARM, *VOLUME_MEASURES}

    def decode(self, maps: Maps, shape: Shape, threshold: float | None = None, min_area: int = 0) -> Prediction:
        prediction = Prediction.of(maps.blocks(shape), shape, threshold)
        if min_area > 1:
            return replace(prediction, labels=without_specks(prediction.labels, min_area, self.classes.has_background))
        return prediction

    def merge_mirrored(self, plain: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
        """Returns logits whose softmax is the mean of both views' probabilities."""
        return np.log(softmax(plain, axis=1) + softmax(mirrored, axis=1))

    def score(self, prediction: Prediction, sample: Sample) -> Record:
        """At the mask's own size and with its soft edges, as the field scores."""
        if self.is_binary:
            return self.score_foreground(prediction, *sample.foreground(self.classes))
        return self.score_labels(prediction, sample.labels(self.classes))

    def score_foreground(self, prediction: Prediction, levels: np.ndarray, valid: np.ndarray | None) -> Record:
        return score_map(prediction.map, levels, self.protocol, valid, prediction.labels == 1)

    def score_labels(self, prediction: Prediction, labels: np.ndarray) -> Record:
        if self.is_binary:
            return self.score_foreground(prediction, (labels == 1) * np.uint8(255), labels != IGNORE)
        return score_labels(prediction.labels, labels, len(self.classes), self.background)

    def score_volume(self, predicted: np.ndarray, truth: np.ndarray, spacing: Sequence[float] | None) -> Record:
        return score_volume(predicted, truth, self.classes.names, self.background, spacing)

    def summarise(self, records: Sequence[Record]) -> dict[str, float]:
        if _are_volumes(records):
            return summarise_volumes(records, self.classes.names, self.background)
        if self.is_binary:
            return summarise(records, self.protocol)
        return summarise_classes(records, self.classes.names, self.background)

    def shows_something(self, record: Record) -> bool:
        return any(record["union"]) if self.background is None else record.get("outcome") in (FOUND, MISSED)

    def measure_by_weights(self, records: Sequence[Record], name: str) -> WeightedMeasure:
        if _are_volumes(records):
            return volumes_by_weights(records, name, self.classes.names, self.background)
        if self.is_binary:
            return foreground_by_weights(records, name, self.protocol)
        return classes_by_weights(records, name, self.classes.names, self.background)

    def draw(self, rgb: np.ndarray, prediction: Prediction) -> np.ndarray:
        return overlay_with_legend(rgb, prediction.labels, self.classes)

    def compare(self, rgb: np.ndarray, prediction: Prediction, sample: Sample) -> dict[str, np.ndarray]:
        return compare_labels(rgb, sample.labels(self.classes), prediction.labels, self.classes)


def _are_volumes(records: Sequence[Record]) -> bool:
    return any("of_volume" in record for record in records)
