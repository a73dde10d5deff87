"""Labels drawn over their image."""

import colorsys

import cv2
import numpy as np

from ..io import BINARY, IGNORE, MaskClasses
from ..io.classes import Colour
from ..measures.foreground import resize_labels

# Cyan comes first because it is rare in tissue, fur, soil and shadow.
_DISTINCT = [(0, 210, 255), (255, 190, 0), (255, 70, 200), (90, 230, 70), (150, 110, 255), (255, 90, 60)]
_IGNORED = (160, 160, 160)
_OPACITY = 0.4


def class_colours(classes: MaskClasses) -> list[Colour]:
    """A colour for each class after the first: the masks' own, if several classes are painted in colours."""
    own = [value for value in (classes.palette or classes.values)[1:] if isinstance(value, tuple)]
    if len(own) > 1 and any(len(set(colour)) > 1 for colour in own):
        return own
    return [_DISTINCT[index] if index < len(_DISTINCT) else _spread_hue(index) for index in range(len(classes) - 1)]


def draw_overlay(image: np.ndarray, labels: np.ndarray, classes: MaskClasses = BINARY) -> np.ndarray:
    """Tints and outlines each class of `labels` on an RGB image, and leaves class 0 as it is."""
    return tint(image, labels, class_colours(classes))


def tint(image: np.ndarray, labels: np.ndarray, colours: list[Colour]) -> np.ndarray:
    labels = np.ascontiguousarray(resize_labels(labels, image.shape[:2]), np.uint8)
    table = np.zeros((256, 3), np.uint8)
    table[1 : len(colours) + 1] = colours
    table[IGNORE] = _IGNORED
    paint = table[labels]
    window = np.ones((2 * max(round(max(labels.shape) / 500), 1) + 1,) * 2, np.uint8)
    outline = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, window) > 0
    picture = cv2.addWeighted(image, 1 - _OPACITY, paint, _OPACITY, 0)
    np.copyto(picture, paint, where=outline[..., None])
    np.copyto(picture, image, where=labels[..., None] == 0)
    return picture


def _spread_hue(index: int) -> Colour:
    """Steps by the golden ratio, which keeps any number of hues apart."""
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(index * 0.618 % 1, 0.75, 1))
    return red, green, blue
