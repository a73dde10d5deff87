"""Pairs found objects with true ones: as COCO does for AP, and as cell benchmarks do for mSA and F1."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from .object_overlaps import ANY_CLASS, ObjectArrays, box_areas, box_overlaps, mask_overlaps

# As pycocotools makes them, to the last bit.
IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)


class Outcome(IntEnum):
    """What became of one object, at IoU 0.5."""

    MATCHED = 0
    MISSED = 1
    FALSE = 2
    MERGED = 3  # A found object that holds several true ones, and those true ones.
    SPLIT = 4  # A true object that holds several found ones, and those found ones.
    IGNORED = 5  # A crowd, and what was found in one.


@dataclass(frozen=True)
class Comparison:
    """The overlapping pairs of a found and a true object of one class, in the order of the true ones."""

    found: ObjectArrays
    truth: ObjectArrays
    ours: np.ndarray  # each pair's found object
    theirs: np.ndarray  # and its true one
    iou: np.ndarray  # For a crowd, this is the share of the found object that lies in it.
    share_of_found: np.ndarray
    share_of_true: np.ndarray

    @classmethod
    def of(cls, found: ObjectArrays, truth: ObjectArrays, by_masks: bool) -> "Comparison":
        ours, theirs, both = (mask_overlaps if by_masks else box_overlaps)(found, truth)
        is_unlabelled = truth.crowds & (truth.classes == ANY_CLASS)
        kept = np.flatnonzero((found.classes[ours] == truth.classes[theirs]) | is_unlabelled[theirs])
        kept = kept[np.argsort(theirs[kept], kind="stable")]
        ours, theirs, both = ours[kept], theirs[kept], both[kept]
        found_areas, true_areas = (side.areas if by_masks else box_areas(side.boxes) for side in (found, truth))
        own, other = found_areas[ours], true_areas[theirs]
        iou = both / np.where(truth.crowds[theirs], own, own + other - both)
        return cls(found, truth, ours, theirs, iou, both / own, both / other)

    def in_crowds(self, threshold: float) -> np.ndarray:
        """For each found object, whether that share of it lies in a crowd."""
        is_in = self.truth.crowds[self.theirs] & (self.iou >= threshold)
        return np.bincount(self.ours[is_in], minlength=len(self.found)) > 0

    def by_score(self, threshold: float) -> np.ndarray:
        """For each found object, whether it gets a true one when the surest choose first, as in COCO."""
        pairs = np.flatnonzero(~self.truth.crowds[self.theirs] & (self.iou >= threshold))
        ours, theirs = self.ours[pairs], self.theirs[pairs]
        order = np.lexsort((-theirs, -self.iou[pairs], ours, -self.found.scores[ours]))
        is_matched, taken = np.zeros(len(self.found), bool), set()
        for found, true in zip(ours[order].tolist(), theirs[order].tolist(), strict=True):
            if not is_matched[found] and true not in taken:
                is_matched[found] = True
                taken.add(true)
        return is_matched

    def most_matches(self, threshold: float) -> np.ndarray:
        """For each found object, its true one or -1, such that as many as possible have one. Scores play no part."""
        from scipy.sparse import csgraph, csr_matrix  # It is slow to import, and `predict` needs none of it.

        # The thresholds are sums of floats, and an IoU of exactly 0.85 must reach its own.
        pairs = ~self.truth.crowds[self.theirs] & (self.iou >= round(threshold, 2))
        if not pairs.any():
            return np.full(len(self.found), -1)
        edges = np.ones(pairs.sum(), bool), (self.ours[pairs], self.theirs[pairs])
        return csgraph.maximum_bipartite_matching(csr_matrix(edges, (len(self.found), len(self.truth))), "column")

    def outcomes(self) -> tuple[np.ndarray, np.ndarray]:
        """An `Outcome` for each found object, and one for each true object."""
        partners = self.most_matches(0.5)
        found = np.where(partners >= 0, Outcome.MATCHED, np.where(self.in_crowds(0.5), Outcome.IGNORED, Outcome.FALSE))
        true = np.where(self.truth.crowds, Outcome.IGNORED, Outcome.MISSED)
        true[partners[partners >= 0]] = Outcome.MATCHED
        is_single, is_pair = ~self.truth.crowds[self.theirs], partners[self.ours] == self.theirs
        # An object that has a match of its own is no part of another, even if it lies within that.
        swallowed = is_single & (self.share_of_true > 0.5) & (is_pair | (true[self.theirs] == Outcome.MISSED))
        swallowed &= np.bincount(self.ours[swallowed], minlength=len(found))[self.ours] > 1
        pieces = is_single & (self.share_of_found > 0.5) & (is_pair | (found[self.ours] == Outcome.FALSE))
        pieces &= np.bincount(self.theirs[pieces], minlength=len(true))[self.theirs] > 1
        for pairs, outcome in ((pieces, Outcome.SPLIT), (swallowed, Outcome.MERGED)):
            found[self.ours[pairs]], true[self.theirs[pairs]] = outcome, outcome
        return found, true
