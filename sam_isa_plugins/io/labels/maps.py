"""Probability maps."""

from pathlib import Path

import cv2
import numpy as np

from ...errors import InputError
from ..containers.pictures.decode import decode
from .codes import without_alpha


def read_map(path: str | Path, white: int | None = None) -> np.ndarray:
    """Returns uint8 (H, W), where 255 is 1. `white` is the value that means 1 in a file of more than 8 bits."""
    pixels = _stored(path)
    if pixels.dtype != np.uint8:
        low, high = float(pixels.min()), float(pixels.max())
        one = (white or 65535) if pixels.dtype.kind in "iu" else 1
        if not 0 <= low <= high <= one:
            raise InputError(f"{path}: a probability map lies in 0 to {one}, but this spans {low:g} to {high:g}")
        if white is None and one > 1 and 0 < high <= 255:
            raise InputError(
                f"{path}: has more than 8 bits but stays below 256; say which value means 1, white=255 or white=65535"
            )
        pixels = np.rint(pixels.astype(np.float64) * (255 / one)).astype(np.uint8)
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else np.array(pixels)


def deep_peak(path: Path) -> int | None:
    """The highest value of a map in whole numbers of more than 8 bits."""
    pixels = _stored(path)
    return int(pixels.max()) if pixels.dtype.kind in "iu" and pixels.dtype != np.uint8 else None


def _stored(path: str | Path) -> np.ndarray:
    raster = decode(path)
    if raster.channels not in (1, 3):
        raise InputError(f"{path}: has {raster.channels} channels, but a probability map has one")
    return without_alpha(raster.pixels if raster.palette is None else raster.palette[raster.pixels])
