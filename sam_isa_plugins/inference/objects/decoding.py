"""Gives each group of pixels its class, score, box and mask, at the image's own size."""

from collections.abc import Collection, Iterator

import cv2
import numpy as np

from ...io.objects import Mask, Objects
from ..tiling import Shape
from .grouping import NOBODY, Groups
from .pixels import Pixels

# A pixel's vote for a side of its box counts as if the pixel were at least this share of the box away from it.
_NEAREST = 0.1


def masks_of(pixels: Pixels, groups: Groups, shape: Shape) -> Objects:
    """An object ends where the probability is half that at its seed, so that a doubtful one has a mask too."""
    cuts = pixels.inside(groups.seeds) / 2
    members = np.flatnonzero(groups.owners != NOBODY)
    members = members[pixels.inside(members) >= cuts[groups.owners[members]]]
    places, owners = pixels.places[members], groups.owners[members]
    rows, columns = np.divmod(places, pixels.shape[1])
    firsts = np.flatnonzero((np.diff(places, prepend=-2) != 1) | (np.diff(owners, prepend=-1) != 0) | (columns == 0))
    starts = columns[firsts]
    runs = np.column_stack([owners[firsts], rows[firsts], starts, starts + np.diff(firsts, append=len(places))])
    objects = Objects.from_runs(pixels.shape, runs, len(cuts), *_classes_and_scores(pixels, groups, members))
    if shape == pixels.shape:
        return objects
    return Objects.from_masks(shape, _resized_masks(objects, pixels, cuts, shape), objects.classes, objects.scores)


def with_holes_filled(objects: Objects, holders: Collection[int]) -> Objects:
    """A pixel has one owner, so a facade comes out with a hole for each window. Its labels may have had none."""

    def filled(mask: Mask) -> Mask:
        outside = np.pad(mask.patch.view(np.uint8), 1)
        cv2.floodFill(outside, None, (0, 0), (2,))
        return mask._replace(patch=outside[1:-1, 1:-1] != 2)

    if not holders:
        return objects
    masks = zip(objects.masks(), objects.classes, strict=True)
    whole = (filled(mask) if label in holders else mask for mask, label in masks)
    return Objects.from_masks(objects.shape, whole, objects.classes, objects.scores)


def boxes_of(pixels: Pixels, groups: Groups, shape: Shape) -> Objects:
    """Each side of a box is the mean of its pixels' votes, in which those near that side count most."""
    members = np.flatnonzero(groups.owners != NOBODY)
    owners, votes, count = groups.owners[members], pixels.boxes[members], len(groups.seeds)
    centres = np.tile(np.column_stack(np.divmod(pixels.places[members], pixels.shape[1])[::-1]) + 0.5, 2)
    distances = np.abs(votes - centres) / np.tile(votes[:, 2:] - votes[:, :2], 2)
    weights = (pixels.centrality[members] * groups.fits[members] ** 2)[:, None] / (distances + _NEAREST) ** 3
    boxes = np.column_stack([_means(owners, *side, count) for side in zip(votes.T, weights.T, strict=True)])
    boxes = boxes.clip(0, pixels.shape[::-1] * 2)
    boxes[:, 2:] = np.maximum(boxes[:, :2], boxes[:, 2:])
    return Objects.from_boxes(pixels.shape, boxes, *_classes_and_scores(pixels, groups, members)).resized(shape)


def _classes_and_scores(pixels: Pixels, groups: Groups, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A score is high if the object has a clear middle, is surely there, and is expected to have the right box."""
    owners, weights, count = groups.owners[members], pixels.centrality[members], len(groups.seeds)
    quality, inside = (_means(owners, own, weights, count) for own in (pixels.quality[members], pixels.inside(members)))
    return pixels.classes[groups.seeds], np.sqrt(pixels.centrality[groups.seeds]) * quality * inside


def _means(owners: np.ndarray, values: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(owners, values * weights, count) / np.maximum(np.bincount(owners, weights, count), 1e-30)


def _resized_masks(objects: Objects, pixels: Pixels, cuts: np.ndarray, shape: Shape) -> Iterator[Mask]:
    """The probability is resized, not the mask, so that outlines are smooth."""
    old, new = np.array(pixels.shape), np.array(shape)
    steps = old / new
    for mask, cut in zip(objects.masks(), cuts, strict=True):
        corner = np.array([mask.top, mask.left])
        start, stop = np.maximum(corner - 1, 0), np.minimum(corner + mask.patch.shape + 1, old)
        height = np.abs(pixels.probability[start[0] : stop[0], start[1] : stop[1]] - cut)
        signs = np.full(height.shape, -1, np.float32)
        top, left = (corner - start).tolist()
        signs[top:, left:][: len(mask.patch), : mask.patch.shape[1]][mask.patch] = 1
        first, last = np.floor(start / steps).astype(int), np.minimum(np.ceil(stop / steps).astype(int), new)
        y, x = (first + 0.5) * steps - 0.5 - start
        to_old, flags = np.array([[steps[1], 0, x], [0, steps[0], y]]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        resized = cv2.warpAffine(
            height * signs, to_old, (last - first)[::-1].tolist(), None, flags, cv2.BORDER_REPLICATE
        )
        yield Mask(int(first[1]), int(first[0]), resized > 0)
