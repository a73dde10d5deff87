"""Scores of a probability map against a two-class mask: a record for each image, and their summary."""

from collections.abc import Iterable, Mapping

import cv2
import numpy as np

from ..errors import InputError
from . import histograms
from .boundary import boundary_f_measure
from .structure import split_at_centroid, structure_measure
from .weighted_f import weighted_f_measure

MEASURES = ("Sm", "Em", "wFm", "MAE", "Dice", "IoU", "Dice@0.5", "IoU@0.5", "boundaryF", "BER")
LOWER_IS_BETTER = frozenset({"MAE", "BER"})
PROTOCOLS = ("field", "authors")

_AUTHORS_SIZE = (1024, 1024)
_BER_COUNTS = ("negatives", "positives", "true_negatives", "true_positives")


def score_map(
    probability: np.ndarray, mask: np.ndarray, protocol: str = "field", valid: np.ndarray | None = None
) -> dict[str, float]:
    """Scores uint8 (H, W) round(255 p) against a mask of uint8 grey levels, at the pixels where `valid` is true.

    The record has each of MEASURES and the counts that BER pools. It is empty if no pixel is valid.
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
    valid = None if valid is None or valid.all() else np.ascontiguousarray(valid, bool)
    levels, mask = np.ascontiguousarray(probability), np.ascontiguousarray(mask)
    if levels.shape != mask.shape:
        levels = cv2.resize(levels, mask.shape[::-1], interpolation=cv2.INTER_LINEAR)
    truth = mask > 128 if valid is None else (mask > 128) & valid
    return (
        score_scaled_map(levels, truth, valid, beta_squared=0.3 if protocol == "authors" else 1)
        | _score_decision(levels >= 128, truth, valid)
        | _score_balance(histograms.joint_histogram(levels, mask > 125, valid))
    )


def summarise(records: Iterable[Mapping[str, float]], protocol: str = "field") -> dict[str, float]:
    _check_protocol(protocol)
    scored = [record for record in records if record]
    if not scored:
        raise InputError("there is nothing to score: no mask has a labelled pixel")
    summary = {name: float(np.mean([record[name] for record in scored])) for name in MEASURES}
    if protocol == "field":
        summary["BER"] = _balanced_error_rate(*(sum(record[name] for record in scored) for name in _BER_COUNTS))
    return summary


def score_scaled_map(
    levels: np.ndarray, truth: np.ndarray, valid: np.ndarray | None = None, beta_squared: float = 1
) -> dict[str, float]:
    """The measures that are taken on the min-max scaled map."""
    quadrants = split_at_centroid(levels, truth, valid)
    histogram = np.sum([quadrant.histogram for quadrant in quadrants], axis=0)
    scaled = histograms.scaled_levels(histogram)
    positives = histograms.positives_by_threshold(histogram, scaled)
    dice, iou = histograms.mean_dice_and_iou(positives)
    return {
        "Sm": structure_measure(levels, scaled, quadrants),
        "Em": histograms.enhanced_alignment(positives),
        "wFm": weighted_f_measure(levels, truth, valid, histogram, scaled, beta_squared),
        "MAE": histograms.mean_absolute_error(histogram, scaled),
        "Dice": dice,
        "IoU": iou,
    }


def resize_labels(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Takes the pixel nearest to each new pixel's centre."""
    rows, columns = ((2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(labels.shape, shape, strict=True))
    return labels if labels.shape == shape else labels.take(rows, axis=0).take(columns, axis=1)


def _score_decision(predicted: np.ndarray, truth: np.ndarray, valid: np.ndarray | None) -> dict[str, float]:
    if valid is not None:
        predicted &= valid
    both, either = int(np.count_nonzero(predicted & truth)), int(np.count_nonzero(predicted | truth))
    return {
        "Dice@0.5": 2 * both / (either + both) if either else 1.0,
        "IoU@0.5": both / either if either else 1.0,
        "boundaryF": boundary_f_measure(predicted, truth, valid),
    }


def _score_balance(histogram: np.ndarray) -> dict[str, float]:
    counts = [*histogram.sum(axis=1).tolist(), int(histogram[0, :126].sum()), int(histogram[1, 126:].sum())]
    return {"BER": _balanced_error_rate(*counts), **dict(zip(_BER_COUNTS, counts, strict=True))}


def _balanced_error_rate(negatives: float, positives: float, true_negatives: float, true_positives: float) -> float:
    """Where one class is absent, this is the other's error rate."""
    rates = [right / total for right, total in ((true_negatives, negatives), (true_positives, positives)) if total]
    return 100 * (1 - sum(rates) / len(rates))


def _check_protocol(protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise InputError(f"the protocol is {' or '.join(map(repr, PROTOCOLS))}, not {protocol!r}")
