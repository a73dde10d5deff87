"""Reads the predictions in an output folder back, as they were saved."""

from pathlib import Path

import numpy as np

from ..io import MaskClasses, read_labels, read_map
from .prediction import Prediction
from .writers.objects import read_candidates

# The kinds that hold a whole prediction, with the endings of their files.
READABLE = {"candidates": ".npz", "masks": ".png", "maps": ".png"}


def read_prediction(files: dict[str, Path], classes: MaskClasses) -> Prediction:
    """`files` has one input's file of each kind. The labels are the mask's, which follows --threshold."""
    if "candidates" in files:
        return read_candidates(files["candidates"])
    levels = read_map(files["maps"]) if "maps" in files and len(classes) == 2 else None
    if "masks" in files:
        labels = read_labels(files["masks"], classes)
        return Prediction(labels, (labels > 0).astype(np.float32) if levels is None else levels / np.float32(255))
    assert levels is not None
    return Prediction((levels >= 128).view(np.uint8), levels / np.float32(255))
