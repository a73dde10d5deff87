"""Results with a value for each pixel: masks, probability maps and cut-outs."""

import shutil
from pathlib import Path

import cv2
import numpy as np

from ...io import IGNORE
from ...io.containers.masks import writing_masks
from ...io.folders import IMAGE_SUFFIXES
from .draft import Draft, Result


def write_mask(result: Result, draft: Draft) -> None:
    path = draft.new_file(place := f"masks/{draft.container.result_name(draft.name)}")
    write = draft.stream(place, lambda: writing_masks(draft.container, path, result.task.classes))
    write(result.plane, result.prediction.labels)


def write_map(result: Result, draft: Draft) -> None:
    if draft.container.keeps_geometry:
        path = draft.new_file(place := f"maps/{draft.container.result_name(draft.name)}")
        draft.stream(place, lambda: draft.container.writing(path, np.uint8))(result.plane, result.prediction.map)
    else:
        save_picture(draft.new_file(f"maps/{draft.stem_of(result.plane)}.png"), result.prediction.map)


def write_cutout(result: Result, draft: Draft) -> None:
    """Along the outline the probability softens the alpha. What is cut away is blanked, not only hidden."""
    labels = result.prediction.labels
    alpha = ((labels > 0) & (labels != IGNORE)) * np.uint8(255)
    outline = cv2.morphologyEx(alpha, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    cv2.copyTo(result.prediction.map, outline, alpha)
    cutout = np.dstack([result.plane.shown[..., ::-1], alpha])
    cutout *= (alpha > 0)[..., None]
    save_picture(draft.new_file(f"cutouts/{draft.stem_of(result.plane)}.png"), cutout)


def copy_picture(result: Result, draft: Draft, folder: str) -> str:
    """Annotation tools and `finetune` look for a picture beside its annotations. Returns its path below `folder`."""
    container = draft.container
    is_copy = container.path.suffix.lower() in IMAGE_SUFFIXES and not (container.is_sequence or container.siblings)
    picture = draft.stem_of(result.plane) + (container.path.suffix if is_copy else ".png")
    if is_copy:
        shutil.copyfile(container.path, draft.new_file(f"{folder}/{picture}"))
    else:
        save_picture(draft.new_file(f"{folder}/{picture}"), result.plane.shown[..., ::-1])
    return picture


def save_picture(path: Path, pixels: np.ndarray) -> None:
    """OpenCV encodes faster than Pillow, and takes blue first. Python writes the file, so a full disk is an OSError."""
    options = [cv2.IMWRITE_JPEG_QUALITY, 90] if path.suffix == ".jpg" else []
    path.write_bytes(cv2.imencode(path.suffix, pixels, options)[1].data)
