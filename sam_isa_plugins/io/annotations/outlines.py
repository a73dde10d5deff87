"""From labels to polygons. No format's polygon can have a hole, so a cut of no width joins each to its outline."""

from bisect import bisect
from collections.abc import Callable, Iterator
from itertools import pairwise

import cv2
import numpy as np
from PIL import Image, ImageDraw

from .shapes import polygons_shape

# People will correct a polygon, so it gets the widest of these tolerances, in pixels, that keeps its region.
_TOLERANCES = (4.0, 2.0, 1.0, 0.6, 0.3)
_LEAST_IOU = 0.995

# From a region, 1 on 0, to a path round it as (x, y, whether the point must stay).
# And from a polygon to its pixels, as each of its readers draws them.
Tracer = Callable[[np.ndarray], np.ndarray]
Painter = Callable[[np.ndarray, tuple[int, ...]], list[np.ndarray]]


def coco_polygons(labels: np.ndarray, first: int) -> list[tuple[int, int, np.ndarray]]:
    """The label, area and corners of each region from the label `first` on. COCO's polygons run round the pixels."""

    def trace(region: np.ndarray) -> np.ndarray:
        return (_path_round(region.repeat(2, 0).repeat(2, 1)) + np.array([0.5, 0.5, 0])) / 2

    def paint(polygon: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
        drawn, canvas = polygons_shape("", [polygon], (shape[1], shape[0])), np.zeros(shape, np.uint8)
        canvas[drawn.top :, drawn.left :][: len(drawn.patch), : drawn.patch.shape[1]] = drawn.patch
        return [canvas]

    return _polygons(labels, first, trace, paint)


def labelme_polygons(labels: np.ndarray, first: int) -> list[tuple[int, int, np.ndarray]]:
    """The same for LabelMe, whose polygons run through the outermost pixels."""

    def paint(polygon: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
        ImageDraw.Draw(canvas := Image.new("L", (shape[1], shape[0]))).polygon(polygon.ravel().tolist(), 1, 1)
        return [np.asarray(canvas), cv2.fillPoly(np.zeros(shape, np.uint8), [polygon.astype(np.int32)], 1)]

    return _polygons(labels, first, _path_round, paint)


def _polygons(labels: np.ndarray, first: int, trace: Tracer, paint: Painter) -> list[tuple[int, int, np.ndarray]]:
    """The largest come first, so that where two overlap the smaller is drawn on top."""
    found = []
    for label in range(first, int(labels.max()) + 1):
        for corner, region in _regions((labels == label).view(np.uint8)):
            path, area = trace(region), np.count_nonzero(region)
            for tolerance in (*_TOLERANCES, 0):
                polygon = _simplified(path, tolerance)
                wrong = max(np.count_nonzero(drawn != region) for drawn in paint(polygon, region.shape))
                if wrong <= (1 - _LEAST_IOU) * area:
                    break
            found.append((label, int(area), polygon + corner))
    return sorted(found, key=lambda shape: -shape[1])


def _regions(mask: np.ndarray) -> Iterator[tuple[tuple[int, int], np.ndarray]]:
    """Each connected region within its box, and that box's top left corner."""
    contours, family = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings: dict[int, list[np.ndarray]] = {}
    for index, contour in enumerate(contours):
        rings.setdefault(parent if (parent := family[0, index, 3]) >= 0 else index, []).append(contour)
    for outline, with_holes in rings.items():
        left, top, width, height = cv2.boundingRect(contours[outline])
        yield (left, top), cv2.fillPoly(np.zeros((height, width), np.uint8), with_holes, 1, offset=(-left, -top))


def _path_round(region: np.ndarray) -> np.ndarray:
    """Each hole is joined by a cut to the left, which ends on the outline or on a hole that starts further left."""
    contours, family = cv2.findContours(region, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    rings = []
    for contour, (*_, parent) in zip(contours, family[0], strict=True):
        points = np.roll(contour[:, 0], -contour[:, 0, 0].argmin(), axis=0)
        ring = np.pad(np.concatenate([points, points[:1]]), ((0, 0), (0, 1)))
        ring[[0, np.abs(points - points[0]).sum(1).argmax(), -1], 2] = 1
        rings.append((parent >= 0, ring[0, 0], ring))
    ordered = [ring for *_, ring in sorted(rings, key=lambda entry: entry[:2])]
    points, starts = np.concatenate(ordered), np.cumsum([0, *map(len, ordered)]).tolist()
    places, first_at = np.unique(points[:, 1].astype(np.int64) * region.shape[1] + points[:, 0], return_index=True)
    cuts: dict[int, list[tuple[int, int]]] = {}  # for each ring: where on it a cut ends, and the hole that it leads to
    for number, hole in enumerate(ordered[1:], 1):
        x, y, _ = hole[0].tolist()
        edge = 1 + np.flatnonzero(region[y, :x] == 0).max(initial=-1)
        at = int(first_at[np.searchsorted(places, y * region.shape[1] + edge)])
        points[at, 2] = 1
        cuts.setdefault(bisect(starts, at) - 1, []).append((at, number))
    pieces, waiting = [], [(0, 0)]  # Each is a ring, and the point on it to go on from.
    for ends in cuts.values():
        ends.sort(reverse=True)
    while waiting:
        number, start = waiting.pop()
        if cuts.get(number):
            at, inner = cuts[number].pop()
            waiting += [(number, at), (inner, starts[inner])]
        else:
            at = starts[number + 1] - 1
        pieces.append(points[start : at + 1])
    return np.concatenate(pieces)


def _simplified(path: np.ndarray, tolerance: float) -> np.ndarray:
    points = path[:, :2].astype(np.float32)
    pieces = (points[start : stop + 1] for start, stop in pairwise(np.flatnonzero(path[:, 2])))
    polygon = np.concatenate([cv2.approxPolyDP(piece, tolerance, closed=False)[:, 0] for piece in pieces])
    polygon = polygon[(polygon != np.roll(polygon, 1, axis=0)).any(1) | (len(polygon) < 3)]
    # A speck or a line has fewer corners than a polygon needs.
    return np.resize(polygon if len(polygon) else points[:1], (max(len(polygon), 3), 2)).astype(float)
