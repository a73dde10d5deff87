"""Photographs, in whatever form they were saved, as 8-bit RGB."""

import os
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ...errors import InputError
from .decode import Raster, decode, from_pillow

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".pbm", ".pgm", ".ppm"}
)


def read_image(path: str | Path) -> np.ndarray:
    """Returns uint8 (H, W, 3), RGB and upright."""
    return _as_rgb(decode(path), str(path))


def to_rgb(image: Image.Image | np.ndarray) -> np.ndarray:
    """What `read_image` would return had the picture been saved. An array's channels are last, red first."""
    if isinstance(image, Image.Image):
        return _as_rgb(from_pillow(image), "the image")
    pixels = np.asarray(image)
    is_picture = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if not is_picture or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise InputError(
            f"an image is an array of numbers of shape (H, W) or (H, W, 1 to 4), not {pixels.dtype} {pixels.shape}"
        )
    return _as_rgb(Raster(pixels), "the array")


def list_images(folder: str | Path, recursive: bool = False) -> list[Path]:
    """Sorted, without hidden files (macOS leaves a `._NAME.jpg` beside each picture) and hidden folders."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    found = []
    with os.scandir(folder) as entries:
        for entry in entries:
            path = folder / entry.name
            if is_stray(path):
                continue
            if not entry.is_dir():
                if path.suffix.lower() in IMAGE_SUFFIXES:
                    found.append(path)
            elif recursive and not folder.resolve().is_relative_to(path.resolve()):  # A link may lead back up.
                found += list_images(path, recursive=True)
    return sorted(found)


def is_stray(path: Path) -> bool:
    return path.name.startswith(".") or path.name in ("__MACOSX", "@eaDir")


def _as_rgb(raster: Raster, source: str) -> np.ndarray:
    if raster.palette is not None:
        return raster.palette[:, :3][raster.pixels]
    pixels = np.atleast_3d(raster.pixels)
    pixels = _as_bytes(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0], source)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def _as_bytes(pixels: np.ndarray, source: str) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return np.array(pixels, order="C")
    if pixels.dtype == bool:
        return np.where(pixels, np.uint8(255), np.uint8(0))
    low, high = pixels.min().item(), pixels.max().item()
    if not np.isfinite([low, high]).all():
        raise InputError(f"{source}: holds NaN or infinite values")
    if low < 0 or high > 65535:  # Physical units, as in a CT slice: there is no white to go by.
        return np.rint((pixels.astype(np.float32) - low) * (255 / ((high - low) or 1))).astype(np.uint8)
    if pixels.dtype.kind == "f" and high < 2:  # Resampling overshoots 1 a little.
        return np.rint(np.minimum(pixels, 1).astype(np.float32) * 255).astype(np.uint8)
    whole = (np.rint(pixels) if pixels.dtype.kind == "f" else pixels).astype(np.uint16)
    # Cameras and scanners put 8 or 12 bits into 16-bit files, which would otherwise come out black.
    spare_bits = 0 if high <= 255 else 4 if high <= 4095 else 8
    return (whole >> spare_bits).astype(np.uint8, order="C")
