"""Labels drawn over their image."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from PIL import Image

from ..io import BINARY, IGNORE, MaskClasses
from ..io.labels.codes import Colour, count_codes
from ..io.labels.colours import IGNORED_COLOUR, class_colours
from ..measures.bands import bands_of
from ..measures.foreground import resize_labels
from .legend import draw_legend, shortened

_OPACITY = 0.4


def draw_overlay(image: np.ndarray, labels: np.ndarray, classes: MaskClasses = BINARY) -> np.ndarray:
    """Tints and outlines each class of `labels` on an RGB image, and leaves a background as it is."""
    return tint(image, labels, class_colours(classes), classes.has_background)


def overlay_with_legend(image: np.ndarray, labels: np.ndarray, classes: MaskClasses) -> Image.Image:
    """For several classes, its bottom left corner names those that show, the largest first."""
    counts, colours = count_codes(labels), class_colours(classes)
    overlay = Image.new("RGB", (image.shape[1], image.shape[0]))
    for top, band in _tinted_bands(image, labels, colours, classes.has_background):
        overlay.paste(Image.fromarray(band), (0, top))
    shown = sorted((label for label in counts if label or not classes.has_background), key=lambda label: -counts[label])
    if len(classes) > 2 and shown:
        entries = [(shortened(classes.names[label], 30), colours[label]) for label in shown]
        legend = draw_legend(entries, overlay.width, max(min(overlay.size) // 50, 9))
        overlay.paste(legend, (0, overlay.height - min(legend.height, overlay.height // 3)))
    return overlay


def tint(image: np.ndarray, labels: np.ndarray, colours: Sequence[Colour], keep_first: bool = True) -> np.ndarray:
    return np.concatenate([band for _, band in _tinted_bands(image, labels, colours, keep_first)])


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
