"""Separate objects, each with a class, a score and a box. `ObjectsTask` gives them masks too."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from ...errors import InputError
from ...io import Sample
from ...io.labels.codes import Colour
from ...io.objects import Objects
from ...measures.intervals import WeightedMeasure
from ...measures.objects import LOWER_IS_BETTER, MEANINGS, object_measures, score_objects, summarise_objects
from ...report.objects import ERROR_COLOURS, compare_objects, draw_objects
from ..blocks import Maps
from ..objects.channels import OFFSET, count_channels
from ..objects.decoding import boxes_of, masks_of, with_holes_filled
from ..objects.grouping import group_for_boxes, group_for_masks
from ..objects.pixels import Pixels
from ..prediction import Prediction
from ..tiling import Shape
from .base import Record, Task

# Objects are reported from the first score on. AP ranks them from the second on, as detectors are scored.
LEAST_SCORE, LEAST_RANKED = 0.4, 0.05


class BoxesTask(Task):
    @property
    def channels(self) -> int:
        return count_channels(len(self.classes))

    @property
    def headline(self) -> str:
        return "box AP"

    @property
    def error_colours(self) -> Mapping[str, Colour]:
        return ERROR_COLOURS

    @property
    def meanings(self) -> Mapping[str, str]:
        return MEANINGS

    @property
    def lower_is_better(self) -> frozenset[str]:
        return LOWER_IS_BETTER

    def decode(self, maps: Maps, shape: Shape, threshold: float | None = None, min_area: int = 0) -> Prediction:
        pixels = Pixels.of(maps.blocks(maps.shape), maps.shape)
        return Prediction.of_boxes(
            *_choose(boxes_of(pixels, group_for_boxes(pixels, maps.tile), shape), threshold, min_area)
        )

    def merge_mirrored(self, plain: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
        merged = (plain + mirrored) / 2
        merged[:, OFFSET.start] -= mirrored[:, OFFSET.start]  # The mirror image's offsets point the other way.
        return merged

    def truth(self, sample: Sample) -> Objects:
        return replace(sample.objects(self.classes, boxes=True), runs=None)

    def score(self, prediction: Prediction, sample: Sample) -> Record:
        return score_objects(_objects_of(prediction), self.truth(sample), prediction.candidates)

    def summarise(self, records: Sequence[Record]) -> dict[str, float]:
        return summarise_objects(records, self.classes.names)

    def shows_something(self, record: Record) -> bool:
        return any(record["true"])

    def measure_by_weights(self, records: Sequence[Record], name: str) -> WeightedMeasure:
        return object_measures(records, self.classes.names).get(name, lambda weights: np.nan)

    def draw(self, rgb: np.ndarray, prediction: Prediction) -> np.ndarray:
        return draw_objects(rgb, _objects_of(prediction), self.classes)

    def compare(self, rgb: np.ndarray, prediction: Prediction, sample: Sample) -> dict[str, np.ndarray]:
        return compare_objects(rgb, self.truth(sample), _objects_of(prediction), self.classes)


class ObjectsTask(BoxesTask):
    @property
    def headline(self) -> str:
        return "mask AP"

    def truth(self, sample: Sample) -> Objects:
        return sample.objects(self.classes, boxes=False)

    def decode(self, maps: Maps, shape: Shape, threshold: float | None = None, min_area: int = 0) -> Prediction:
        pixels = Pixels.of(maps.blocks(maps.shape), maps.shape)
        found = masks_of(pixels, group_for_masks(pixels, maps.tile), shape)
        names = self.description.decoding.get("holders", ())
        holders = {label for label, name in enumerate(self.classes.names) if name in names}
        objects, candidates = _choose(with_holes_filled(found, holders), threshold, min_area)
        probability = pixels.probability if shape == maps.shape else cv2.resize(pixels.probability, shape[::-1])
        return Prediction(objects.labels(), probability, objects, candidates)


def _choose(found: Objects, threshold: float | None, min_area: int) -> tuple[Objects, Objects]:
    """The objects to report and those to rank, both with the surest first."""
    least, order = threshold or LEAST_SCORE, np.argsort(-found.scores, kind="stable")
    is_kept = (found.areas >= max(min_area, 1)) & (found.scores >= min(least, LEAST_RANKED))
    candidates = found.select(order[is_kept[order]])
    return candidates.select(candidates.scores >= least), candidates


def _objects_of(prediction: Prediction) -> Objects:
    if prediction.objects is None:
        raise InputError("this prediction has classes only, and no separate objects")
    return prediction.objects
