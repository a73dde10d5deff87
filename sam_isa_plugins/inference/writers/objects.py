"""A model's objects as a numbered image, and exactly as it found them, for `score`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ...io import Intensity
from ...io.containers import Container
from ...io.objects import Objects
from ..prediction import Prediction
from .draft import Draft, Result

_FIELDS = ("shape", "classes", "boxes", "scores", "crowds", "runs")
_Window = tuple[tuple[int, int], Objects]  # its corner in the scene, and its own objects


def write_numbered(result: Result, draft: Draft) -> None:
    container, objects = draft.container, result.prediction.objects
    assert objects is not None
    if not container.keeps_geometry:
        path, options = draft.new_file(f"objects/{draft.stem_of(result.plane)}.tif"), {"level": 1}
        tifffile.imwrite(
            path, objects.numbered(), photometric="minisblack", compression="zlib", compressionargs=options
        )
        return
    path = draft.new_file(place := f"objects/{container.result_name(draft.name)}")
    if container.is_windowed:
        windows = draft.stream(place, lambda: _numbering_scene(container, path, result.task.description.intensity))
        windows.append((result.plane.corner, objects))
    else:
        draft.stream(place, lambda: container.writing(path, np.uint32))(result.plane, objects.numbered())


@contextmanager
def _numbering_scene(container: Container, path: Path, intensity: Intensity) -> Iterator[list[_Window]]:
    """An object may reach into a window that came before its own, so the file is written in a second pass."""
    windows: list[_Window] = []
    yield windows
    firsts = np.cumsum([1, *(len(objects) for _, objects in windows)])
    with container.writing(path, np.uint32) as write:
        for plane in container.planes(intensity):
            numbers = np.zeros(plane.pixels.shape[:2], np.uint32)
            for (corner, objects), first in zip(windows, firsts, strict=False):
                _paint(numbers, objects, first, corner[0] - plane.corner[0], corner[1] - plane.corner[1])
            write(plane, numbers)


def _paint(canvas: np.ndarray, objects: Objects, first: int, top: int, left: int) -> None:
    """Numbers the objects from `first` on, with their image's corner at (top, left), which may be off the canvas."""
    boxes = objects.boxes + np.array([left, top, left, top])
    reaching = np.flatnonzero((boxes[:, 2:] > 0).all(axis=1) & (boxes[:, :2] < canvas.shape[::-1]).all(axis=1))
    if len(reaching):
        painted = objects.select(reaching).paint(reaching + first, np.uint32)[max(-top, 0) :, max(-left, 0) :]
        target = canvas[max(top, 0) :, max(left, 0) :][: painted.shape[0], : painted.shape[1]]
        painted = painted[: target.shape[0], : target.shape[1]]
        np.copyto(target, painted, where=painted > 0)


def write_candidates(result: Result, draft: Draft) -> None:
    """A numbered image can't hold objects that overlap, nor those with a low score, which AP also ranks."""
    both = {"objects": result.prediction.objects, "candidates": result.prediction.candidates}
    arrays: dict[str, Any] = {
        f"{kind}.{name}": getattr(objects, name)
        for kind, objects in both.items()
        for name in _FIELDS
        if objects is not None and getattr(objects, name) is not None
    }
    np.savez_compressed(draft.new_file(f"candidates/{draft.stem_of(result.plane)}.npz"), **arrays)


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
