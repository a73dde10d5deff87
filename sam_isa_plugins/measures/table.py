"""The two-class measures. A new one is a function of a `Comparison`, and a line in this table."""

from collections.abc import Callable
from dataclasses import dataclass

from . import histograms
from .balance import balanced_error_rate, count_for_balance
from .boundary import boundary_f_measure
from .comparison import Comparison
from .structure import structure_measure
from .weighted_f import weighted_f_measure


@dataclass(frozen=True)
class Measure:
    """A set's score is the mean of `of_image`. With `needs_foreground`, rightly empty images leave that mean."""

    meaning: str
    of_image: Callable[[Comparison], float]
    lower_is_better: bool = False
    needs_foreground: bool = False


def _weighted_f(c: Comparison) -> float:
    return weighted_f_measure(c.levels, c.truth, c.valid, c.histogram, c.scaled, c.beta_squared)


def _dice(c: Comparison) -> float:
    return 2 * c.intersection / (c.true_area + c.predicted_area)


def _iou(c: Comparison) -> float:
    return c.intersection / (c.true_area + c.predicted_area - c.intersection)


def _boundary_f(c: Comparison) -> float:
    # A mask that fills its image has no boundary, and must not pass for an empty one.
    return boundary_f_measure(c.decision, c.truth, c.valid) if c.true_area and c.predicted_area else 0.0


FOREGROUND_MEASURES = {
    "Sm": Measure("structure measure", lambda c: structure_measure(c.levels, c.scaled, c.quadrants)),
    "Em": Measure("mean enhanced alignment", lambda c: histograms.enhanced_alignment(c.positives)),
    "wFm": Measure("weighted F-measure", _weighted_f),
    "MAE": Measure("mean absolute error", lambda c: histograms.mean_absolute_error(c.histogram, c.scaled), True),
    "Dice": Measure("mean over thresholds", lambda c: histograms.mean_dice_and_iou(c.positives)[0]),
    "IoU": Measure("mean over thresholds", lambda c: histograms.mean_dice_and_iou(c.positives)[1]),
    "Dice@0.5": Measure("of the saved masks, without rightly empty images", _dice, needs_foreground=True),
    "IoU@0.5": Measure("of the saved masks, without rightly empty images", _iou, needs_foreground=True),
    "boundaryF": Measure("agreement of the outlines", _boundary_f, needs_foreground=True),
    "BER": Measure("balanced error rate, in %", lambda c: balanced_error_rate(*count_for_balance(c)), True),
}
