"""Labels drawn over their image."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from ..io import BINARY, IGNORE, MaskClasses
from ..io.labels.codes import Colour, count_codes
from ..io.labels.colours import IGNORED_COLOUR, class_colours
from ..measures.foreground import resize_labels
from .legend import draw_legend, shortened

_OPACITY = 0.4


def draw_overlay(image: np.ndarray, labels: np.ndarray, classes: MaskClasses = BINARY) -> np.ndarray:
    """Tints and outlines each class of `labels` on an RGB image, and leaves a background as it is."""
    return tint(image, labels, class_colours(classes), classes.has_background)


def add_legend(overlay: Image.Image, labels: np.ndarray, classes: MaskClasses) -> None:
    """Names the classes that show, the largest first, within the picture's bottom left corner."""
    counts, colours = count_codes(labels), class_colours(classes)
    shown = sorted((label for label in counts if label or not classes.has_background), key=lambda label: -counts[label])
    if len(classes) > 2 and shown:
        entries = [(shortened(classes.names[label], 30), colours[label]) for label in shown]
        legend = draw_legend(entries, overlay.width, max(min(overlay.size) // 50, 9))
        overlay.paste(legend, (0, overlay.height - min(legend.height, overlay.height // 3)))


def tint(image: np.ndarray, labels: np.ndarray, colours: Sequence[Colour], keep_first: bool = True) -> np.ndarray:
    labels = np.ascontiguousarray(resize_labels(labels, image.shape[:2]), np.uint8)
    table = np.zeros((256, 1, 3), np.uint8)
    table[: len(colours), 0] = colours
    table[IGNORE] = IGNORED_COLOUR
    paint = cv2.cvtColor(labels, cv2.COLOR_GRAY2RGB)
    cv2.LUT(paint, table, dst=paint)
    window = np.ones((2 * max(round(min(labels.shape) / 500), 1) + 1,) * 2, np.uint8)
    picture = cv2.addWeighted(image, 1 - _OPACITY, paint, _OPACITY, 0)
    cv2.copyTo(paint, cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, window), picture)
    if keep_first:
        cv2.copyTo(image, (labels == 0).view(np.uint8), picture)
    return picture
