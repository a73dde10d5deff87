"""Results that are pictures: masks, probability maps, overlays and cut-outs."""

import shutil
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ...io import save_labels
from ...io.folders import IMAGE_SUFFIXES
from .draft import Draft, Result

_LONGEST_JPEG_SIDE = 65500


def write_mask(result: Result, draft: Draft) -> None:
    save_labels(draft.new_file(f"masks/{draft.name}.png"), result.prediction.labels, result.task.classes)


def write_map(result: Result, draft: Draft) -> None:
    _save(draft.new_file(f"maps/{draft.name}.png"), result.prediction.map)


def write_overlay(result: Result, draft: Draft) -> None:
    overlay = result.task.draw(result.pixels, result.prediction)
    suffix = ".jpg" if max(overlay.shape) <= _LONGEST_JPEG_SIDE else ".png"
    _save(draft.new_file(f"overlays/{draft.name}{suffix}"), cv2.cvtColor(overlay, cv2.COLOR_RGB2BGR, overlay))


def write_cutout(result: Result, draft: Draft) -> None:
    """Along the outline the probability softens the alpha. What is cut away is blanked, not only hidden."""
    alpha = (result.prediction.labels > 0) * np.uint8(255)
    outline = cv2.morphologyEx(alpha, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    cv2.copyTo(result.prediction.map, outline, alpha)
    cutout = np.dstack([result.pixels[..., ::-1], alpha])
    cutout *= (alpha > 0)[..., None]
    _save(draft.new_file(f"cutouts/{draft.name}.png"), cutout)


def copy_picture(result: Result, draft: Draft, folder: str) -> str:
    """Annotation tools and `finetune` look for a picture beside its annotations. Returns its path below `folder`."""
    is_copy = draft.image.suffix.lower() in IMAGE_SUFFIXES
    picture = draft.name + (draft.image.suffix if is_copy else ".png")
    if is_copy:
        shutil.copyfile(draft.image, draft.new_file(f"{folder}/{picture}"))
    else:
        Image.fromarray(result.pixels).save(draft.new_file(f"{folder}/{picture}"))
    return picture


def _save(path: Path, pixels: np.ndarray) -> None:
    """OpenCV encodes faster than Pillow, and takes blue first. Python writes the file, so a full disk is an OSError."""
    options = [cv2.IMWRITE_JPEG_QUALITY, 90] if path.suffix == ".jpg" else []
    path.write_bytes(cv2.imencode(path.suffix, pixels, options)[1].data)
