"""Scores for separate objects: AP as pycocotools computes it, mSA, F1, the count's error, and kinds of mistakes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .object_matching import IOU_THRESHOLDS, Comparison, Outcome
from .object_overlaps import ObjectArrays

Record = Mapping[str, Any]
Measure = Callable[[np.ndarray], float]  # It takes the number of times that each record counts.

MEANINGS = {
    "mask AP": "COCO's average precision of the masks, over IoU 0.5 to 0.95",
    "mask AP50": "the same at IoU 0.5",
    "box AP": "COCO's average precision of the boxes, over IoU 0.5 to 0.95",
    "box AP50": "the same at IoU 0.5",
    "mSA": "matched objects over matched, missed and false ones, as a mean over IoU 0.5 to 0.95 and over images",
    "F1": "the harmonic mean of the objects' precision and recall, at IoU 0.5",
    "count error": "the images' errors in the count, summed, as a share of all true objects",
    "true objects": "in the labels, without crowds",
    "missed": "true objects without a match that are neither merged nor split",
    "false": "found objects without a match that are no merge and no piece of a split",
    "merged": "true objects that were found as one with another",
    "split": "true objects that were found in several pieces",
}
_MISTAKES = ("missed", "false", "merged", "split")
_COUNTS = ("true objects", *_MISTAKES)
LOWER_IS_BETTER = frozenset({"count error", *_MISTAKES})
_RECALLS = np.linspace(0, 1, 101)


def score_objects(found: ObjectArrays, truth: ObjectArrays, candidates: ObjectArrays | None = None) -> dict[str, Any]:
    """One image's record, as JSON. It compares masks where both sides have them, and boxes otherwise.

    AP ranks the `candidates`, which are `found` together with the objects under the least score.
    """
    by_masks = found.runs is not None and truth.runs is not None
    found = found.resized(truth.shape)
    candidates = found if candidates is None else candidates.resized(truth.shape)
    comparison = Comparison.of(found, truth, by_masks)
    matches = [comparison.most_matches(threshold) >= 0 for threshold in IOU_THRESHOLDS]
    is_counted = matches[0] | ~comparison.in_crowds(0.5)
    found_outcomes, true_outcomes = comparison.outcomes()
    kinds = ("mask", "box") if by_masks else ("box",)
    return {
        "true": np.bincount(truth.classes[~truth.crowds]).tolist(),
        "found": int(is_counted.sum()),
        "matched": [int(is_matched.sum()) for is_matched in matches],
        "missed": int(np.sum(true_outcomes == Outcome.MISSED)),
        "false": int(np.sum(found_outcomes == Outcome.FALSE)),
        "merged": int(np.sum(true_outcomes == Outcome.MERGED)),
        "split": int(np.sum(true_outcomes == Outcome.SPLIT)),
        "classes": candidates.classes.tolist(),
        "scores": candidates.scores.tolist(),
        "ranked": {kind: _hits(Comparison.of(candidates, truth, kind == "mask")) for kind in kinds},
    }


def summarise_objects(records: Sequence[Record], names: Sequence[str]) -> dict[str, float]:
    """`names` start with the background. A measure that the records don't define is left out."""
    once = np.ones(len(records))
    scores = {name: measure(once) for name, measure in object_measures(records, names).items()}
    return {name: (int if name in _COUNTS else float)(score) for name, score in scores.items() if not np.isnan(score)}


def object_measures(records: Sequence[Record], names: Sequence[str]) -> dict[str, Measure]:
    """Each measure as a function of the records' weights, so that resampling them is cheap."""
    measures: dict[str, Measure] = {}
    for_each_class: dict[str, Measure] = {}
    for kind in ("mask", "box"):
        if records and all(kind in record["ranked"] for record in records):
            rankings = {label: _Ranking(records, kind, label) for label in range(1, len(names))}
            measures[f"{kind} AP"] = _mean_precision(list(rankings.values()), slice(None))
            measures[f"{kind} AP50"] = _mean_precision(list(rankings.values()), slice(1))
            if len(names) > 2 and not for_each_class:
                for label, ranking in rankings.items():
                    for_each_class[f"{kind} AP.{names[label]}"] = _mean_precision([ranking], slice(None))

    true = np.array([sum(record["true"]) for record in records])
    found = np.array([record["found"] for record in records])
    matched = np.array([record["matched"] for record in records]).reshape(-1, len(IOU_THRESHOLDS))
    accuracy = (matched / np.maximum((true + found)[:, None] - matched, 1)).mean(1)
    # An image that is rightly empty takes no part in the mean, so that finding nothing wins nothing.
    measures["mSA"] = _ratio(accuracy, true + found > 0)
    measures["F1"] = _ratio(2 * matched[:, 0], true + found)
    measures["count error"] = _ratio(np.abs(found - true), true)
    measures["true objects"] = true.dot
    for mistake in _MISTAKES:
        measures[mistake] = np.array([record[mistake] for record in records]).dot
    return measures | for_each_class


def _hits(comparison: Comparison) -> dict[str, list[int]]:
    """For each found object, one bit for each IoU threshold: whether it is right, and whether a crowd excuses it."""
    right, excused = np.zeros((2, len(comparison.found)), int)
    for bit, threshold in enumerate(IOU_THRESHOLDS):
        is_right = comparison.by_score(threshold)
        right += is_right * 2**bit
        excused += (comparison.in_crowds(threshold) & ~is_right) * 2**bit
    return {"right": right.tolist(), "excused": excused.tolist()}


class _Ranking:
    """All records' found objects of one class, from the surest down."""

    def __init__(self, records: Sequence[Record], kind: str, label: int) -> None:
        def joined(lists: list[list[Any]], dtype: type) -> np.ndarray:
            return np.concatenate([np.array(part, dtype) for part in lists])

        own = np.flatnonzero(joined([record["classes"] for record in records], int) == label)
        order = own[np.argsort(-joined([record["scores"] for record in records], float)[own], kind="stable")]
        self.records = np.repeat(np.arange(len(records)), [len(record["scores"]) for record in records])[order]
        self.true = np.array([sum(record["true"][label : label + 1]) for record in records])
        bits = 2 ** np.arange(len(IOU_THRESHOLDS))[:, None]
        self.is_right, self.is_excused = (
            joined([record["ranked"][kind][key] for record in records], int)[order] & bits > 0
            for key in ("right", "excused")
        )

    def average_precision(self, weights: np.ndarray, thresholds: slice) -> float:
        times = weights[self.records]
        right = np.cumsum(self.is_right[thresholds] * times, axis=1)
        counted = np.cumsum(~self.is_excused[thresholds] * times, axis=1)
        # Precision is made to fall, and is 0 at a recall that is never reached.
        precision = np.pad(right / np.maximum(counted, 1), ((0, 0), (0, 1)))
        precision = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        recall = right / self.true.dot(weights)
        return float(np.mean([row[np.searchsorted(at, _RECALLS)] for row, at in zip(precision, recall, strict=True)]))


def _mean_precision(rankings: list[_Ranking], thresholds: slice) -> Measure:
    def measure(weights: np.ndarray) -> float:
        present = [ranking for ranking in rankings if ranking.true.dot(weights)]
        return float(np.mean([one.average_precision(weights, thresholds) for one in present])) if present else np.nan

    return measure


def _ratio(above: np.ndarray, below: np.ndarray) -> Measure:
    return lambda weights: weights.dot(above) / total if (total := weights.dot(below)) else np.nan
