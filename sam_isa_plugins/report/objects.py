"""Separate objects drawn over their image, so that neighbours differ."""

import colorsys
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from ..io import MaskClasses
from ..io.labels.codes import Colour
from ..io.labels.colours import IGNORED_COLOUR, class_colours
from ..io.objects import Objects
from ..measures.object_matching import Comparison, Outcome
from ..measures.object_overlaps import box_overlaps
from .legend import draw_legend, shortened
from .overlay import tint
from .panels import thumbnail

ERROR_COLOURS: dict[str, Colour] = {
    "missed": (255, 190, 0),
    "false": (255, 50, 110),
    "merged": (60, 170, 255),
    "split": (70, 230, 120),
}
# For one class, any hue will do. For several, an object has a shade of its class's colour: a turn of hue, and a light.
_HUES = tuple(step * 5 % 12 / 12 for step in range(12))
_SHADES = ((0, 0), (0.03, 0.22), (-0.03, -0.18), (-0.04, 0.13), (0.04, -0.1), (0, 0.32))
_MOST_COLOURS = 254
_NEAR = 2  # pixels between neighbours


def draw_objects(rgb: np.ndarray, objects: Objects, classes: MaskClasses, legend: bool = True) -> np.ndarray:
    """A new RGB array, with masks tinted and outlined, or boxes drawn. Crowds are grey."""
    objects = objects.resized(rgb.shape)
    if len(classes) <= 2:
        colours = [_rgb(hue, 0.55, 1) for hue in _HUES]
        choices = _unlike_neighbours(objects, len(colours))
    else:
        present, ranks = np.unique(objects.classes, return_inverse=True)
        of_class = class_colours(classes)
        colours = [_shade(of_class[label], *shade) for label in present for shade in _SHADES][: _MOST_COLOURS - 1]
        choices = (ranks * len(_SHADES) + _unlike_neighbours(objects, len(_SHADES))) % max(len(colours), 1)
    drawn = _draw(rgb, objects, np.where(objects.crowds, len(colours), choices), [*colours, IGNORED_COLOUR])
    if legend and len(classes) > 2 and not objects.crowds.all():
        counted = zip(*np.unique(objects.classes[~objects.crowds], return_counts=True), strict=True)
        entries = [(f"{shortened(classes.names[label], 30)}: {count}", of_class[label]) for label, count in counted]
        key = np.asarray(draw_legend(entries, rgb.shape[1], max(min(rgb.shape[:2]) // 50, 9)))[: len(rgb) // 3]
        drawn[len(drawn) - len(key) :, : key.shape[1]] = key
    return drawn


def compare_objects(rgb: np.ndarray, truth: Objects, found: Objects, classes: MaskClasses) -> dict[str, np.ndarray]:
    """The report's small pictures of one image, by their titles."""
    image, found = thumbnail(rgb), found.resized(truth.shape)
    of_found, of_true = Comparison.of(found, truth, found.has_masks and truth.has_masks).outcomes()
    errors = np.asarray(Image.fromarray(image).convert("L").convert("RGB")) // 2
    # A merge shows as the true objects that it holds, and a split as its pieces.
    for objects, outcomes, names in ((truth, of_true, ("missed", "merged")), (found, of_found, ("false", "split"))):
        for name in names:
            wrong = objects.select(outcomes == Outcome[name.upper()]).resized(image.shape)
            count = len(_HUES)  # They share a colour, but unlike numbers give each its own outline.
            errors = _draw(errors, wrong, _unlike_neighbours(wrong, count), [ERROR_COLOURS[name]] * count)
    return {
        "Image": image,
        "Labels": draw_objects(image, truth, classes, legend=False),
        "Prediction": draw_objects(image, found, classes, legend=False),
        "Errors": errors,
    }


def _draw(rgb: np.ndarray, objects: Objects, choices: np.ndarray, colours: Sequence[Colour]) -> np.ndarray:
    if objects.has_masks:
        return tint(rgb, objects.paint(choices + 1, np.uint8), [(0, 0, 0), *colours])
    drawn, thickness = np.array(rgb, order="C"), max(round(min(rgb.shape[:2]) / 300), 1)
    for (left, top, right, bottom), choice in zip(objects.boxes.round().astype(int).tolist(), choices, strict=True):
        cv2.rectangle(drawn, (left, top), (max(right - 1, left), max(bottom - 1, top)), colours[choice], thickness)
    return drawn


def _unlike_neighbours(objects: Objects, count: int) -> np.ndarray:
    """One of `count` choices for each object: that which its neighbours use least. Large objects choose first."""
    widened = replace(objects, boxes=objects.boxes + np.array([-_NEAR, -_NEAR, _NEAR, _NEAR]))
    ours, theirs, _ = box_overlaps(widened, objects)
    firsts = np.searchsorted(ours, np.arange(len(objects) + 1)).tolist()
    choices, neighbours = [-1] * len(objects), theirs.tolist()
    for index in np.argsort(-objects.areas, kind="stable").tolist():
        used = [choices[other] for other in neighbours[firsts[index] : firsts[index + 1]]]
        choices[index] = min(((index + step) % count for step in range(count)), key=used.count)
    return np.array(choices, int)


def _shade(colour: Colour, turn: float, light: float) -> Colour:
    hue, lightness, saturation = colorsys.rgb_to_hls(*(level / 255 for level in colour))
    return _rgb((hue + turn) % 1, min(max(lightness, 0.3), 0.6) + light, saturation)


def _rgb(hue: float, lightness: float, saturation: float) -> Colour:
    red, green, blue = (round(255 * share) for share in colorsys.hls_to_rgb(hue, lightness, saturation))
    return red, green, blue
