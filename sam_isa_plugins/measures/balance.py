"""The balanced error rate of shadow detection. The field cuts both the map and the mask at 125 for it."""

from .comparison import Comparison
from .histograms import joint_histogram

COUNTS = ("negatives", "positives", "true_negatives", "true_positives")


def count_for_balance(comparison: Comparison) -> list[int]:
    """Returns the pixel counts that COUNTS names."""
    histogram = joint_histogram(comparison.levels, comparison.mask > 125, comparison.valid)
    return [*histogram.sum(axis=1).tolist(), int(histogram[0, :126].sum()), int(histogram[1, 126:].sum())]


def balanced_error_rate(negatives: float, positives: float, true_negatives: float, true_positives: float) -> float:
    """Where one class is absent, this is the other's error rate."""
    rates = [right / total for right, total in ((true_negatives, negatives), (true_positives, positives)) if total]
    return 100 * (1 - sum(rates) / len(rates))
