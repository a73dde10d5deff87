"""Finds the objects among an image's pixels: a seed at each peak of centrality, and the pixels that share its box."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ...measures.object_overlaps import box_iou, spread
from ..tiling import OVERLAP, Shape
from .pixels import Pixels

NOBODY = -1
_LEAST_PEAK = 0.05
# Two boxes may be of one object if 1 − IoU is within this many times the error that the network expects of both.
# So objects that hide each other stay apart, as far as their boxes can be trusted.
_DOUBT_FACTOR = 2.0
# Boxes that differ by less than the first are always of one object, and by more than the second only if they touch.
_LEAST_DOUBT, _MOST_DOUBT = 0.001, 0.5
_MOST_DOUBT_OF_BOXES = 0.65
# A pixel joins a seed only if their boxes have this IoU, and it lies within this share of the box's size of the box.
_LEAST_FIT, _MARGIN = 0.3, 0.2
# Two pieces have no edge between them if the pass from one to the other is this share of the higher one's peak.
_LEAST_PASS = 0.6


@dataclass(frozen=True)
class Groups:
    """`seeds` has the index of each object's most central pixel, and `owners` each pixel's object or `NOBODY`."""

    seeds: np.ndarray
    owners: np.ndarray
    fits: np.ndarray  # the IoU of each pixel's box with that of its seed


def group_for_masks(pixels: Pixels, tile: Shape | None) -> Groups:
    return _join_pieces(pixels, _gather(pixels, _choose_seeds(pixels, _LEAST_DOUBT, _MOST_DOUBT)), tile)


def group_for_boxes(pixels: Pixels, tile: Shape | None) -> Groups:
    """Ellipses overlap with no valley between them, so pieces can't be joined, and suppression must do more."""
    least_doubt = _MOST_DOUBT_OF_BOXES if tile else _LEAST_DOUBT  # However sure a tile is, a seam may cut its box.
    return _gather(pixels, _choose_seeds(pixels, least_doubt, _MOST_DOUBT_OF_BOXES))


def _choose_seeds(pixels: Pixels, least_doubt: float, most_doubt: float) -> np.ndarray:
    """Non-maximum suppression among the peaks. The best seed comes first."""
    peaks = pixels.peaks()
    peaks = peaks[pixels.centrality[peaks] >= _LEAST_PEAK]
    peaks = peaks[np.argsort(-pixels.centrality[peaks] * pixels.quality[peaks], kind="stable")]
    boxes, doubts = pixels.boxes[peaks], 1 - pixels.quality[peaks]
    # A box is suppressed only by one that holds its centre, as any does with which it has an IoU of 0.5.
    centres = _Points((boxes[:, :2] + boxes[:, 2:]) / 2)
    is_open, seeds = np.ones(len(peaks), bool), []
    for index in range(len(peaks)):
        if is_open[index]:
            seeds.append(index)
            near = centres.within(boxes[index])
            allowed = (_DOUBT_FACTOR * (doubts[near] + doubts[index])).clip(least_doubt, most_doubt)
            is_open[near[1 - box_iou(boxes[near], boxes[index]) <= allowed]] = False
    return peaks[seeds]


def _gather(pixels: Pixels, seeds: np.ndarray) -> Groups:
    """Each pixel goes to the seed whose box is most like its own."""
    boxes = pixels.boxes[seeds]
    margins = _MARGIN * (boxes[:, 2:] - boxes[:, :2]) + 1
    windows = np.concatenate([np.floor(boxes[:, :2] - margins), np.ceil(boxes[:, 2:] + margins)], axis=1)
    owners, best = np.full(len(pixels.places), NOBODY, np.int32), np.full(len(pixels.places), _LEAST_FIT, np.float32)
    for index, window in enumerate(windows.clip(0, pixels.shape[::-1] * 2).astype(int).tolist()):
        near = pixels.within(*window)
        fits = box_iou(pixels.boxes[near], boxes[index])
        wins = fits > best[near]
        owners[near[wins]], best[near[wins]] = index, fits[wins]
    return Groups(seeds, _with_strays(pixels, owners), best)


def _with_strays(pixels: Pixels, owners: np.ndarray) -> np.ndarray:
    """A pixel that fits no seed climbs the centrality, and joins the first object that it meets."""
    strays, uphill = np.flatnonzero(owners == NOBODY), np.arange(len(owners))
    for down, across in product((-1, 0, 1), repeat=2):
        own, beside = pixels.neighbours(strays, down, across)
        climbs = pixels.centrality[beside] > pixels.centrality[uphill[own]]
        uphill[own[climbs]] = beside[climbs]
    while (uphill[strays] != (further := uphill[uphill[strays]])).any():
        uphill[strays] = further
    return owners[uphill]


def _join_pieces(pixels: Pixels, groups: Groups, tile: Shape | None) -> Groups:
    """Centrality falls to 0 between two objects, but not between two pieces of one.

    Pieces arise where boxes are in doubt, and at seams: a tile gives the box of only the part that it sees.
    """
    sides = _borders(pixels, groups.owners)  # (2, pairs of pixels)
    ends = groups.seeds[groups.owners[sides]]
    starts, stops = pixels.boxes[ends, :2], pixels.boxes[ends, 2:]
    difference = 1 - box_iou(*pixels.boxes[ends])
    may_be_one = difference <= _DOUBT_FACTOR * (1 - pixels.quality[ends]).sum(0)
    if tile:
        is_long = (stops.max(0) - starts.min(0) > OVERLAP * np.array(tile[::-1])).any(1)
        may_be_one |= is_long | (difference <= _MOST_DOUBT)
    # An object of a pixel's width is central up to its edge. But its box doesn't reach into a neighbour's.
    may_be_one &= (stops.min(0) - starts.max(0) > 0.5).all(1) & (pixels.classes[ends[0]] == pixels.classes[ends[1]])
    has_no_edge = pixels.centrality[sides].min(0) >= _LEAST_PASS * pixels.centrality[ends].max(0)
    joined, leaders = groups.owners[sides[:, may_be_one & has_no_edge]], np.arange(len(groups.seeds))
    while (leaders[joined[0]] != leaders[joined[1]]).any():
        np.minimum.at(leaders, joined.ravel(), np.tile(leaders[joined].min(0), 2))
    kept, renumbered = np.unique(leaders, return_inverse=True)
    return Groups(groups.seeds[kept], np.append(renumbered, NOBODY).astype(np.int32)[groups.owners], groups.fits)


def _borders(pixels: Pixels, owners: np.ndarray) -> np.ndarray:
    """The pairs of pixels that lie side by side, or one above the other, and have different owners."""
    owned = np.flatnonzero((owners != NOBODY) & (pixels.centrality >= _LEAST_PEAK))
    pairs = (pixels.neighbours(owned, *step) for step in ((0, 1), (1, 0)))
    borders = [pair[:, (owners[pair[0]] != owners[pair[1]]) & (owners[pair[1]] != NOBODY)] for pair in pairs]
    return np.concatenate(borders, axis=1)


class _Points:
    """Points sorted into bands of rows, so that finding those in a box doesn't look at all of them."""

    _BAND, _ROW = 16, 2.0**32

    def __init__(self, points: np.ndarray) -> None:
        keys = points[:, 1].astype(float) // self._BAND * self._ROW + points[:, 0]
        self.order = np.argsort(keys)
        self.keys = keys[self.order]

    def within(self, box: np.ndarray) -> np.ndarray:
        """The indices of all points in the box, and of some above and below it."""
        left, top, right, bottom = box.tolist()
        bands = np.arange(top // self._BAND, bottom // self._BAND + 1) * self._ROW
        return self.order[spread(self.keys.searchsorted(bands + left), self.keys.searchsorted(bands + right))[1]]
