"""What the network should give for one view of an image's objects."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from ...inference.objects.channels import CENTRALITY, INSIDE, OFFSET, QUALITY, SIZE, count_channels
from ...io.objects import Objects

UNLABELLED = -1
# A box of which a view shows a smaller share may or may not hold some of its object there.
_LEAST_SHOWN = 0.25
_CERTAIN = 1e-4


@dataclass(frozen=True)
class Targets:
    """Each pixel belongs to one object at most, and an object's box holds what the view shows of it.

    Attributes:
        numbers: (H, W), with 0 for the background, -1 where nothing is known, and the objects from 1.
        centrality: (H, W), which is 1 at the most central pixel of each object.
        boxes: (N, 4) as left, top, right, bottom.
        classes: (N,), from 1.
    """

    numbers: np.ndarray
    centrality: np.ndarray
    boxes: np.ndarray
    classes: np.ndarray

    @classmethod
    def of_masks(cls, numbers: np.ndarray, classes: np.ndarray) -> "Targets":
        """Centrality is the distance to the object's edge. Where the view or the labels end, an object may go on."""
        numbers, present = _renumbered(numbers)
        centrality, boxes = np.zeros(numbers.shape, np.float32), np.zeros((len(present), 4), np.float32)
        for index, (rows, columns) in enumerate(ndimage.find_objects(numbers.clip(0))):
            boxes[index] = columns.start, rows.start, columns.stop, rows.stop
            place = np.s_[max(rows.start - 1, 0) : rows.stop + 1, max(columns.start - 1, 0) : columns.stop + 1]
            is_own = numbers[place] == index + 1
            may_be_own = is_own | (numbers[place] == UNLABELLED)
            depth = cv2.distanceTransform(may_be_own.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[is_own] - 0.5
            centrality[place][is_own] = depth / depth.max()
        return cls(numbers, centrality, boxes, classes[present])

    @classmethod
    def of_boxes(cls, objects: Objects, shown: np.ndarray) -> "Targets":
        """An ellipse stands in for each mask. `shown` is the box of the view that holds the image."""
        boxes = objects.boxes.clip(np.tile(shown[:2], 2), np.tile(shown[2:], 2))
        clipped = Objects.from_boxes(objects.shape, boxes, objects.classes, crowds=objects.crowds)
        is_vague = objects.crowds | (clipped.areas < _LEAST_SHOWN * objects.areas)
        numbers = np.zeros(objects.shape, np.int32)
        for mask in clipped.select(is_vague & (clipped.areas > 0)).masks():
            numbers[mask.place] = UNLABELLED
        clear = clipped.select(~is_vague & (clipped.areas > 0))
        claims = np.zeros(objects.shape, np.float32)
        for number, (mask, area) in enumerate(zip(clear.masks(), clear.areas, strict=True), 1):
            y, x = ((np.arange(length) + 0.5) * 2 / length - 1 for length in mask.patch.shape)
            # Where ellipses overlap, the nearer middle wins, and a small object wins over a large one.
            claim = (1 - np.hypot(y[:, None], x)) / np.sqrt(area)
            wins = claim > claims[mask.place]
            claims[mask.place][wins], numbers[mask.place][wins] = claim[wins], number
        numbers, present = _renumbered(numbers)
        peaks = np.full(len(present) + 1, np.finfo(np.float32).tiny)
        np.maximum.at(peaks, numbers.clip(0), claims)
        centrality = claims / peaks[numbers.clip(0)]
        return cls(numbers, centrality, clear.boxes[present].astype(np.float32), clear.classes[present])

    def as_maps(self, classes: int) -> np.ndarray:
        """The maps of a faultless network, for checking what decoding makes of them."""
        maps = np.zeros((count_channels(classes), *self.numbers.shape), np.float32)
        rows, columns = np.nonzero(self.numbers > 0)
        owners = self.numbers[rows, columns] - 1
        starts, stops = self.boxes[owners, :2].T, self.boxes[owners, 2:].T
        maps[OFFSET, rows, columns] = (starts + stops) / 2 - np.stack([columns, rows]) - 0.5
        maps[SIZE, rows, columns] = stops - starts
        maps[INSIDE], maps[QUALITY] = self.numbers > 0, 1
        maps[CENTRALITY][self.classes[owners] - 1, rows, columns] = self.centrality[rows, columns]
        for channels in (INSIDE, QUALITY, CENTRALITY):
            shares = maps[channels].clip(_CERTAIN, 1 - _CERTAIN)
            maps[channels] = np.log(shares / (1 - shares))
        return maps


def _renumbered(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers without gaps, and the old index of each object that is present."""
    is_object = numbers > 0
    present, inverse = np.unique(numbers[is_object], return_inverse=True)
    renumbered = numbers.astype(np.int32)
    renumbered[is_object] = inverse + 1
    return renumbered, present - 1
