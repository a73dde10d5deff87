"""What a two-class measure is given: one image's prediction beside its mask."""

import numpy as np

from . import histograms
from .structure import split_at_centroid


class Comparison:
    """All arrays have the mask's shape. The histograms are made once, because most measures need nothing else.

    Attributes:
        levels: the probability map, as uint8 round(255 p).
        truth: the mask's foreground, as booleans.
        decision: the predicted foreground, as booleans. By default it is where the map reaches 128.
        valid: the pixels that count, or None where all do. `truth` and `decision` are false elsewhere.
        scaled: the probability that each level stands for, once the map is min-max scaled.
    """

    def __init__(
        self,
        levels: np.ndarray,
        mask: np.ndarray,
        decision: np.ndarray | None = None,
        valid: np.ndarray | None = None,
        beta_squared: float = 1,
    ) -> None:
        self.levels, self.mask, self.valid, self.beta_squared = levels, mask, valid, beta_squared
        self.truth, self.decision = mask > 128, levels >= 128 if decision is None else decision
        if valid is not None:
            self.truth, self.decision = self.truth & valid, self.decision & valid
        self.intersection = int(np.count_nonzero(self.decision & self.truth))
        self.true_area, self.predicted_area = int(np.count_nonzero(self.truth)), int(np.count_nonzero(self.decision))
        self.quadrants = split_at_centroid(levels, self.truth, valid)
        self.histogram = np.sum([quadrant.histogram for quadrant in self.quadrants], axis=0)
        self.scaled = histograms.scaled_levels(self.histogram)
        self.positives = histograms.positives_by_threshold(self.histogram, self.scaled)

    @property
    def is_rightly_empty(self) -> bool:
        return not (self.true_area or self.predicted_area)
