"""Predictions drawn over their input: a video for a video, and one picture for anything else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import cv2
import numpy as np

from ...io import IGNORE
from ...measures.foreground import resize_labels
from ...report.overlay import overlay_with_legend
from .draft import Draft, Result
from .pictures import save_picture

_LONGEST_JPEG_SIDE = 65500
_LONGEST_OVERVIEW_SIDE = 4096

Add = Callable[[Result], None]


def write_overlay(result: Result, draft: Draft) -> None:
    container = draft.container
    if container.kind == "video":
        path = draft.new_file(place := f"overlays/{draft.name}.mp4")
        draft.stream(place, lambda: container.writing_overlay(path))(result.plane, _draw(result))
    elif container.is_sequence:
        draft.stream("overlays", lambda: _fullest_slice(draft))(result)
    elif container.is_windowed:
        draft.stream("overlays", lambda: _overview(draft, result))(result)
    else:
        _save(draft, _draw(result))


@contextmanager
def _fullest_slice(draft: Draft) -> Iterator[Add]:
    """Draws the slice of a volume in which the most was found."""
    kept: list[Result] = []

    def add(result: Result) -> None:
        kept[:] = [max([*kept, result], key=_found_area)]

    yield add
    _save(draft, _draw(kept[0]))


@contextmanager
def _overview(draft: Draft, first: Result) -> Iterator[Add]:
    """Draws a scene that comes in windows at a size that can be looked at."""
    scale = min(_LONGEST_OVERVIEW_SIDE / max(draft.container.shape), 1)
    labels = np.zeros([max(round(side * scale), 1) for side in draft.container.shape], np.uint8)
    pixels = np.zeros((*labels.shape, 3), np.uint8)

    def add(result: Result) -> None:
        plane, found = result.plane, result.prediction.labels[result.plane.core]
        starts = [corner + core.start for corner, core in zip(plane.corner, plane.core, strict=True)]
        place = tuple(slice(round(a * scale), round((a + n) * scale)) for a, n in zip(starts, found.shape, strict=True))
        if labels[place].size:
            labels[place] = resize_labels(found, shape := labels[place].shape)
            pixels[place] = cv2.resize(plane.shown[plane.core], shape[::-1], interpolation=cv2.INTER_AREA)

    yield add
    _save(draft, overlay_with_legend(pixels, labels, first.task.classes))


def _found_area(result: Result) -> float:
    labels, objects = result.prediction.labels, result.prediction.objects
    return float(np.count_nonzero((labels > 0) & (labels != IGNORE)) if objects is None else objects.areas.sum())


def _draw(result: Result) -> np.ndarray:
    return result.task.draw(result.plane.shown, result.prediction)


def _save(draft: Draft, overlay: np.ndarray) -> None:
    suffix = ".jpg" if max(overlay.shape) <= _LONGEST_JPEG_SIDE else ".png"
    save_picture(draft.new_file(f"overlays/{draft.name}{suffix}"), cv2.cvtColor(overlay, cv2.COLOR_RGB2BGR, overlay))
