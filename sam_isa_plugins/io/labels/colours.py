"""Colours for classes, which can be told apart."""

from functools import cache
from itertools import product

import cv2
import numpy as np

from .classes import MaskClasses
from .codes import Colour, code_of, colour_of

IGNORED_COLOUR = (160, 160, 160)
# Cyan comes first because it is rare in tissue, fur, soil and shadow.
_FIRST = [(0, 210, 255), (255, 190, 0), (255, 70, 200), (90, 230, 70), (150, 110, 255), (255, 90, 60)]
# In CIELAB. Under a translucent tint, closer colours look alike.
_LEAST_DIFFERENCE = 25


def class_colours(classes: MaskClasses) -> list[Colour]:
    """One for each class, black for a background. They are the masks' own where those are distinct enough."""
    start = int(classes.has_background)
    own = [colour_of(code_of(value)) for value in (classes.palette or classes.values)[start:]]
    lab = _lab([(0, 0, 0), IGNORED_COLOUR, *own])
    closest = (np.linalg.norm(lab[:, None] - lab, axis=2) + np.diag(np.full(len(lab), np.inf))).min()
    is_usable = len(own) > 1 and closest >= _LEAST_DIFFERENCE and any(len(set(colour)) > 1 for colour in own)
    return [(0, 0, 0)] * start + (own if is_usable else list(distinct_colours(len(own))))


@cache
def distinct_colours(count: int) -> tuple[Colour, ...]:
    """Past the first few, each is the one furthest from all before it."""
    chosen = _FIRST[:count]
    grid = list(product(range(0, 256, 17), range(0, 256, 17), range(0, 256, 17)))
    choices = [colour for colour, lab in zip(grid, _lab(grid), strict=True) if lab[0] > 40]  # A dark tint doesn't show.
    lab = _lab(choices)
    room = np.linalg.norm(lab[:, None] - _lab([(0, 0, 0), IGNORED_COLOUR, *chosen]), axis=2).min(axis=1)
    while len(chosen) < count:
        chosen.append(choices[best := room.argmax()])
        room = np.minimum(room, np.linalg.norm(lab - lab[best], axis=1))
    return tuple(chosen)


def _lab(colours: list[Colour]) -> np.ndarray:
    return cv2.cvtColor(np.array([colours], np.float32) / 255, cv2.COLOR_RGB2Lab)[0]
