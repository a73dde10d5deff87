"""Photographs, in whatever form they were saved, as 8-bit RGB."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image

from ....errors import InputError
from ....measures.bands import bands_of
from ...intensity import Intensity, to_bytes
from .decode import InMemory, Raster, decode, from_pillow

AS_STORED = Intensity()

Picture = str | os.PathLike[str] | bytes | bytearray | BinaryIO | Image.Image | np.ndarray


def read_image(path: str | Path, intensity: Intensity = AS_STORED) -> np.ndarray:
    """Returns uint8 (H, W, 3), RGB and upright."""
    return as_rgb(decode(path), intensity, str(path))


def to_rgb(image: Picture, intensity: Intensity = AS_STORED) -> np.ndarray:
    """What `read_image` would return had the picture been saved. An array's channels are last, red first."""
    if isinstance(image, str | os.PathLike):
        return read_image(os.fspath(image), intensity)
    if isinstance(image, bytes | bytearray):
        return as_rgb(decode(file := InMemory(image, "the bytes")), intensity, str(file))
    if hasattr(image, "read"):
        if isinstance(image, io.TextIOBase):
            raise InputError('a picture\'s file must be opened as binary, with "rb"')
        return as_rgb(decode(file := InMemory(image.read(), getattr(image, "name", "the file"))), intensity, str(file))
    if isinstance(image, Image.Image):
        return as_rgb(from_pillow(image), intensity, "the image")
    pixels = np.asarray(image)
    is_picture = pixels.ndim == 2 or (
        pixels.ndim == 3 and pixels.shape[2] <= (min(pixels.shape) if intensity.channels else 4)
    )
    if not is_picture or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise InputError(
            f"an image is an array of numbers of shape (H, W) or (H, W, 1 to 4), not {pixels.dtype} {pixels.shape}"
        )
    return as_rgb(Raster(pixels, has_alpha=pixels.shape[2:] in ((2,), (4,))), intensity, "the array")


def resize_image(
    pixels: np.ndarray, shape: Sequence[int], resample: Image.Resampling = Image.Resampling.BILINEAR
) -> np.ndarray:
    if pixels.shape[:2] == tuple(shape):
        return pixels
    # Pillow too goes along the rows first, so the bands change nothing.
    bands = (Image.fromarray(pixels[rows]) for rows in bands_of(pixels.shape))
    narrow = np.concatenate([band.resize((shape[1], band.height), resample) for band in bands])
    return np.array(Image.fromarray(narrow).resize((shape[1], shape[0]), resample))


def rescaled_shape(shape: Sequence[int], scale: float) -> tuple[int, int]:
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def as_rgb(raster: Raster, intensity: Intensity, source: str) -> np.ndarray:
    pixels = to_bytes(pick_channels(raster, intensity.channels, source), intensity.span, raster.no_data, source)
    if pixels.shape[2] == 1:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    return pixels if pixels.shape[2] == 3 else np.pad(pixels, ((0, 0), (0, 0), (0, 1)))


def pick_channels(raster: Raster, channels: tuple[int, ...] | None, source: str) -> np.ndarray:
    """(H, W, 1 to 3), at the stored depth."""
    pixels = np.atleast_3d(raster.pixels if raster.palette is None else raster.palette[raster.pixels])
    if channels is None and raster.channels > 3:
        raise InputError(
            f"{source}: has {raster.channels} channels; train on up to three of them, as in --channels 0 1 2"
        )
    if channels is None:
        return pixels[..., : raster.channels]
    if max(channels) >= pixels.shape[2]:
        raise InputError(f"{source}: has no channel {max(channels)}; --channels counts its {pixels.shape[2]} from 0")
    return pixels[..., list(channels)]
