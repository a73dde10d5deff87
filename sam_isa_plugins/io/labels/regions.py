"""The separate objects in a mask: its numbers, or the connected regions of each class."""

from collections.abc import Iterator

import cv2
import numpy as np

from ..objects import ANY_CLASS, Mask, Objects
from .classes import IGNORE, MaskClasses
from .codes import CodedMask, count_codes
from .masks import read_labels


def objects_of_mask(mask: CodedMask, classes: MaskClasses) -> Objects:
    """In the class that takes all unlisted values, each value is an object. Ignored pixels are a crowd of any class."""
    labels = read_labels(mask, classes)
    numbers = np.zeros(labels.shape, np.int32)
    owners: list[int] = []  # each object's class
    for label in filter(None, count_codes(labels)):
        region = labels == label
        if label == IGNORE:
            own = np.ones(np.count_nonzero(region), np.int32)
        elif label == classes.other and not mask.lossy:
            ranks = mask.ranks[region]
            own = (np.bincount(ranks) > 0).cumsum(dtype=np.int32)[ranks]
        else:
            own = cv2.connectedComponents(region.view(np.uint8))[1][region]
        numbers[region] = own + len(owners)
        owners += [label] * int(own.max())
    ignored = np.equal(owners, IGNORE)
    return Objects.from_numbered(numbers, np.where(ignored, ANY_CLASS, owners), crowds=ignored)


def regions_of(region: np.ndarray) -> Iterator[Mask]:
    """The connected parts of a boolean image. Pixels that touch at a corner are connected."""
    _, numbers, boxes, _ = cv2.connectedComponentsWithStats(region.view(np.uint8))
    for number, (left, top, width, height, _) in enumerate(boxes[1:].tolist(), 1):
        yield Mask(left, top, numbers[top : top + height, left : left + width] == number)
