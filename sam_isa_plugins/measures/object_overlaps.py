"""Which objects of two sets overlap, and by how much. The cost follows the overlaps, not the number of all pairs."""

from typing import NamedTuple, Protocol

import numpy as np

# A crowd of this class is a region that nobody labelled: it may hold objects of any class.
ANY_CLASS = 0


class ObjectArrays(Protocol):
    """What the measures read of an `io.objects.Objects`."""

    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def classes(self) -> np.ndarray: ...
    @property
    def boxes(self) -> np.ndarray: ...
    @property
    def scores(self) -> np.ndarray: ...
    @property
    def crowds(self) -> np.ndarray: ...
    @property
    def areas(self) -> np.ndarray: ...
    @property
    def runs(self) -> np.ndarray | None: ...
    def resized(self, shape: tuple[int, ...]) -> "ObjectArrays": ...
    def __len__(self) -> int: ...


class Overlaps(NamedTuple):
    """One entry for each pair that shares some area."""

    found: np.ndarray
    true: np.ndarray
    area: np.ndarray


def mask_overlaps(found: ObjectArrays, truth: ObjectArrays) -> Overlaps:
    (found_owners, found_spans), (true_owners, true_spans) = map(_spans_of_masks, (found, truth))
    ours, theirs = _meeting(found_spans, true_spans)
    lengths = _shared(found_spans[ours], true_spans[theirs])[:, 0]
    pairs, pair_of_run = np.unique(found_owners[ours] * len(truth) + true_owners[theirs], return_inverse=True)
    found_of_pair, true_of_pair = np.divmod(pairs, max(len(truth), 1))
    return Overlaps(found_of_pair, true_of_pair, np.bincount(pair_of_run, lengths))


def box_overlaps(found: ObjectArrays, truth: ObjectArrays) -> Overlaps:
    """Boxes are sorted into bands of rows, and those of a band meet as spans along it."""
    boxes = np.concatenate([found.boxes, truth.boxes])
    boxes -= boxes.min(initial=0)
    band = max(float(np.mean(boxes[:, 3] - boxes[:, 1])), 1.0) if len(boxes) else 1.0
    owners, bands = spread((boxes[:, 1] // band).astype(int), (boxes[:, 3] // band).astype(int) + 1)
    spans = boxes[owners][:, [0, 2]] + (bands * (boxes.max(initial=0) + 1))[:, None]
    is_found = owners < len(found)
    ours, theirs = _meeting(spans[is_found], spans[~is_found])
    pairs = np.unique(owners[is_found][ours] * len(truth) + owners[~is_found][theirs] - len(found))
    ours, theirs = np.divmod(pairs, max(len(truth), 1))
    areas = _shared(found.boxes[ours], truth.boxes[theirs]).prod(1)
    return Overlaps(ours[areas > 0], theirs[areas > 0], areas[areas > 0])


def box_areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def box_iou(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Of each box with its counterpart, or with the one other box. No box may be empty."""
    sides = _shared(boxes, others)
    both = sides[..., 0] * sides[..., 1]
    return both / (box_areas(boxes) + box_areas(others) - both)


def spread(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every whole number in each of the ranges, as the range's index and the number."""
    lengths = np.maximum(stops - starts, 0)
    ranges = np.repeat(np.arange(len(lengths)), lengths)
    return ranges, np.arange(len(ranges)) + (starts - (lengths.cumsum() - lengths))[ranges]


def _shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The length that spans or boxes have in common along each axis."""
    axes = first.shape[-1] // 2
    lengths = np.minimum(first[..., axes:], second[..., axes:]) - np.maximum(first[..., :axes], second[..., :axes])
    return np.maximum(lengths, 0)


def _spans_of_masks(objects: ObjectArrays) -> tuple[np.ndarray, np.ndarray]:
    """Each run's object, and its start and stop with the image's rows laid end to end."""
    assert objects.runs is not None
    runs = objects.runs.astype(np.int64)
    return runs[:, 0], runs[:, 2:] + runs[:, 1:2] * objects.shape[1]


def _meeting(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of all pairs of spans that overlap. Of two such spans, one starts within the other."""

    def starting_within(outer: np.ndarray, inner: np.ndarray, may_tie: bool) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(inner[:, 0], kind="stable")
        starts = inner[order, 0]
        lowest = np.searchsorted(starts, outer[:, 0], "left" if may_tie else "right")
        outers, places = spread(lowest, np.searchsorted(starts, outer[:, 1]))
        return outers, order[places]

    earlier, later = starting_within(first, second, True), starting_within(second, first, False)
    return np.concatenate([earlier[0], later[1]]), np.concatenate([earlier[1], later[0]])
