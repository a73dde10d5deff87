"""What a model attends to in one image, as arrays."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

SCORE_BIN = 0.25


@dataclass(frozen=True)
class View:
    """All in the frame of the network's input.

    `attention` is a map and its stride in pixels. `score_counts` counts raw scores by multiples of SCORE_BIN.
    """

    image: np.ndarray
    attention: tuple[np.ndarray, int]
    score_counts: Counter[int]
    boxes: np.ndarray
    box_captions: list[str]
