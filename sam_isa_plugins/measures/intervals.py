"""How far a score would move on other images of the same kind."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy

# Gives a set's score with each record counted so many times. It is NaN where the counted records have no such score.
WeightedMeasure = Callable[[np.ndarray], float]

_DRAWS = 1000


def interval_by_groups(measure: WeightedMeasure, groups: Sequence[str], most: float = 1) -> tuple[float, float] | None:
    """The bootstrap's 95 % interval of a measure that runs from 0 to `most`. `groups` names each record's group.

    A group is drawn whole: slices of one patient rise and fall together, so singly they would narrow the interval.
    """
    names, group_of_record = np.unique(groups, return_inverse=True)
    if len(names) < 2:
        return None
    random = np.random.default_rng(0)
    draws = (np.bincount(random.integers(len(names), size=len(names)), minlength=len(names)) for _ in range(_DRAWS))
    scores = np.array([measure(times_drawn[group_of_record]) for times_drawn in draws])
    if np.isnan(scores).all():
        return None
    score, ends = measure(np.ones(len(groups), int)), np.nanpercentile(scores, [2.5, 97.5])
    low, high = (score + _widening(len(names)) * (ends - score)).clip(0, most)
    return float(low), float(high)


def _widening(groups: int) -> float:
    """Draws from a few groups vary less than new groups would. This turns their interval of a mean into Student's."""
    return (groups / (groups - 1)) ** 0.5 * scipy.special.stdtrit(groups - 1, 0.975) / scipy.special.ndtri(0.975)


def weighted_mean(values: Sequence[float | None]) -> WeightedMeasure:
    """A value of None has no part in the mean."""
    counted = np.array([value is not None for value in values], float)
    numbers = np.array([value or 0 for value in values], float)
    return lambda weights: float(weights @ numbers / total) if (total := weights @ counted) else np.nan
