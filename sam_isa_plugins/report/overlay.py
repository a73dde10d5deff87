"""Labels drawn over their image."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ..io import BINARY, IGNORE, MaskClasses
from ..io.labels.codes import Colour, count_codes
from ..io.labels.colours import IGNORED_COLOUR, class_colours
from ..measures.bands import bands_of
from ..measures.foreground import resize_labels
from .legend import add_legend

_OPACITY = 0.4


def draw_overlay(image: np.ndarray, labels: np.ndarray, classes: MaskClasses = BINARY) -> np.ndarray:
    """Tints and outlines each class of `labels` on an RGB image, and leaves a background as it is."""
    return tint(image, labels, class_colours(classes), classes.has_background)


def overlay_with_legend(image: np.ndarray, labels: np.ndarray, classes: MaskClasses) -> np.ndarray:
    """For several classes, its bottom left corner names those that show, the largest first."""
    overlay = draw_overlay(image, labels, classes)
    if len(classes) > 2:
        counts, colours = count_codes(labels), class_colours(classes)
        shown = [label for label in counts if classes.has_background <= label < len(classes)]
        add_legend(overlay, {classes.names[label]: colours[label] for label in sorted(shown, key=lambda k: -counts[k])})
    return overlay


def tint(image: np.ndarray, labels: np.ndarray, colours: Sequence[Colour], keep_first: bool = True) -> np.ndarray:
    tinted = np.empty(image.shape, np.uint8)
    for top, band in _tinted_bands(image, labels, colours, keep_first):
        tinted[top : top + len(band)] = band
    return tinted


def _tinted_bands(
    image: np.ndarray, labels: np.ndarray, colours: Sequence[Colour], keep_first: bool
) -> Iterator[tuple[int, np.ndarray]]:
    labels = np.ascontiguousarray(resize_labels(labels, image.shape[:2]), np.uint8)
    table = np.zeros((256, 1, 3), np.uint8)
    table[: len(colours), 0] = colours
    table[IGNORE] = IGNORED_COLOUR
    reach = max(round(min(labels.shape) / 500), 1)
    window = np.ones((2 * reach + 1,) * 2, np.uint8)
    for rows in bands_of(labels.shape):
        top = max(rows.start - reach, 0)
        edges = cv2.morphologyEx(labels[top : rows.stop + reach], cv2.MORPH_GRADIENT, window)[rows.start - top :]
        paint = cv2.LUT(cv2.cvtColor(labels[rows], cv2.COLOR_GRAY2RGB), table)
        band = cv2.addWeighted(image[rows], 1 - _OPACITY, paint, _OPACITY, 0)
        cv2.copyTo(paint, edges[: len(band)], band)
        if keep_first:
            cv2.copyTo(image[rows], (labels[rows] == 0).view(np.uint8), band)
        yield rows.start, band
