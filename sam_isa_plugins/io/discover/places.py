"""Pairs GeoTIFFs with GeoJSON files or label rasters whose names differ from theirs."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..containers import open_container
from ..containers.maps.geojson import geojson_footprint
from ..folders import suffix_of
from .names import stem_of
from .stems import Matches

_TIFFS = (".tif", ".tiff")


def match_by_place(images: Sequence[Path], labels: Sequence[Path]) -> Matches:
    """Gives each image the labels that lie on it. An empty GeoJSON file lies nowhere, so only its name can pair it."""
    if suffix_of(images[0]) not in _TIFFS or _footprint(images[0]) is None:
        return {}
    placed, footprints = zip(*((image, bounds) for image in images if (bounds := _footprint(image))), strict=True)
    boxes = np.array(footprints)
    covering: Matches = defaultdict(list)
    touching: Matches = defaultdict(list)
    nowhere = set()
    for label in labels:
        if (bounds := _footprint(label)) is None:
            nowhere.add(label)
            continue
        shared = _area(np.maximum(boxes[:, :2], bounds[:2]), np.minimum(boxes[:, 2:], bounds[2:]))
        own = _area(np.array(bounds[:2]), np.array(bounds[2:]))
        # Labels cover most of an image, or else belong to the image that holds the most of them.
        covers = (2 * shared > _area(boxes[:, :2], boxes[:, 2:])) | ((2 * shared > own) & (shared == shared.max()))
        for index in np.flatnonzero(shared):
            (covering if covers[index] else touching)[placed[index]].append(label)
    # Where one file labels a whole area, the images at its edge overlap it only a little.
    at_edge = touching if len(labels) == 1 else {}
    by_name = _match_by_stem_end(images, labels)
    unplaced = {
        image: found for image, found in by_name.items() if found[0] in nowhere and suffix_of(found[0]) not in _TIFFS
    }
    # Boxes in degrees overlap a little, so a neighbour's labels may seem to lie here. Names that agree settle it.
    agreeing = {
        image: found
        for image, found in by_name.items()
        if found[0] in (*covering.get(image, ()), *touching.get(image, ()))
    }
    if len(labels) > 1 and 2 * len(agreeing) > len(covering):
        return unplaced | agreeing
    return {**at_edge, **covering, **unplaced, **agreeing}


def _match_by_stem_end(images: Sequence[Path], labels: Sequence[Path]) -> Matches:
    """Pairs `scene_733601_3724734` with `geoms_733601_3724734`, by as many last words as pair the most files."""
    words = {file: tuple(stem_of(file).replace("-", "_").split("_")) for file in (*images, *labels)}

    def by_last(count: int) -> Matches:
        of_labels = defaultdict(list)
        for label in labels:
            of_labels[words[label][-count:]].append(label)
        return {image: found for image in images if len(found := of_labels[words[image][-count:]]) == 1}

    return max(map(by_last, range(max(map(len, words.values())), 0, -1)), key=len)


def _footprint(path: Path) -> tuple[float, float, float, float] | None:
    if suffix_of(path) in _TIFFS:
        return open_container(path, axis="channels").footprint
    return geojson_footprint(path) if suffix_of(path) in (".geojson", ".json") else None


def _area(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (high - low).clip(0).prod(axis=-1)
