"""The report's small pictures of one image: its true labels, the predicted ones, and where they differ."""

import numpy as np
from PIL import Image

from ..io import IGNORE, MaskClasses
from ..io.labels.codes import Colour
from ..measures.foreground import resize_labels
from .overlay import draw_overlay, tint

_LONGEST_SIDE = 480


def error_colours(classes: MaskClasses) -> dict[str, Colour]:
    if len(classes) == 2:
        return {"missed": (255, 190, 0), "wrongly marked": (255, 50, 110)}
    return {"wrong class": (255, 50, 110)}


def compare_labels(
    rgb: np.ndarray, truth: np.ndarray, predicted: np.ndarray, classes: MaskClasses
) -> dict[str, np.ndarray]:
    image = thumbnail(rgb)
    truth, predicted = (resize_labels(labels, image.shape[:2]) for labels in (truth, predicted))
    errors = ((predicted != truth) & (truth != IGNORE)).astype(np.uint8)
    if len(classes) == 2:
        errors[truth == 0] *= 2
    dimmed = np.asarray(Image.fromarray(image).convert("L").convert("RGB")) // 2
    return {
        "Image": image,
        "Mask": draw_overlay(image, truth, classes),
        "Prediction": draw_overlay(image, predicted, classes),
        "Errors": tint(dimmed, errors, [(0, 0, 0), *error_colours(classes).values()]),
    }


def thumbnail(rgb: np.ndarray) -> np.ndarray:
    picture = Image.fromarray(rgb)
    # Pillow's own thumbnail of a thin strip has no rows.
    scale = min(_LONGEST_SIDE / max(picture.size), 1)
    width, height = (max(round(scale * side), 1) for side in picture.size)
    return np.asarray(picture.resize((width, height), reducing_gap=2))
