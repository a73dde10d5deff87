"""A model's objects as a numbered image, and exactly as it found them, for `score`."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ...io.objects import Objects
from ..prediction import Prediction
from .draft import Draft, Result

_FIELDS = ("shape", "classes", "boxes", "scores", "crowds", "runs")


def write_numbered(result: Result, draft: Draft) -> None:
    assert result.prediction.objects is not None
    numbers, path = result.prediction.objects.numbered(), draft.new_file(f"objects/{draft.name}.tif")
    tifffile.imwrite(path, numbers, photometric="minisblack", compression="zlib", compressionargs={"level": 1})


def write_candidates(result: Result, draft: Draft) -> None:
    """A numbered image can't hold objects that overlap, nor those with a low score, which AP also ranks."""
    both = {"objects": result.prediction.objects, "candidates": result.prediction.candidates}
    arrays: dict[str, Any] = {
        f"{kind}.{name}": getattr(objects, name)
        for kind, objects in both.items()
        for name in _FIELDS
        if objects is not None and getattr(objects, name) is not None
    }
    np.savez_compressed(draft.new_file(f"candidates/{draft.name}.npz"), **arrays)


def read_candidates(path: Path) -> Prediction:
    with np.load(path, allow_pickle=False) as stored:

        def objects_of(kind: str) -> Objects:
            height, width = stored[f"{kind}.shape"].tolist()
            return Objects((height, width), *(stored.get(f"{kind}.{name}") for name in _FIELDS[1:]))

        objects = objects_of("objects")
        return prediction_of(objects, objects_of("candidates") if "candidates.shape" in stored else None)


def prediction_of(objects: Objects, candidates: Objects | None = None) -> Prediction:
    if not objects.has_masks:
        return Prediction.of_boxes(objects, candidates)
    labels = objects.labels()
    return Prediction(labels, (labels > 0).astype(np.float32), objects, candidates)
