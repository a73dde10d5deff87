"""Photographs, in whatever form they were saved, as 8-bit RGB."""

import io
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, TypeAlias

import cv2
import numpy as np
from PIL import Image

from ....errors import InputError
from ....measures.bands import bands_of
from ...intensity import Intensity
from .decode import InMemory, Raster, decode, from_pillow

AS_STORED = Intensity()

Picture: TypeAlias = str | os.PathLike[str] | bytes | bytearray | BinaryIO | Image.Image | np.ndarray


def read_image(path: str | Path, intensity: Intensity = AS_STORED) -> np.ndarray:
    """Returns uint8 (H, W, 3), RGB and upright."""
    return as_rgb(decode(path), intensity, str(path))


def to_rgb(image: Picture, intensity: Intensity = AS_STORED) -> np.ndarray:
    """What `read_image` would return had the picture been saved. An array's channels are last, red first.

    It warns where the picture's values don't suit the range of `intensity`.
    """
    raster, source = _raster_and_name(image, intensity)
    rgb, remark = rgb_and_remark(raster, intensity, source)
    if remark:
        warnings.warn(remark, stacklevel=2)
    return rgb


def _raster_and_name(image: Picture, intensity: Intensity) -> tuple[Raster, str]:
    if isinstance(image, str | os.PathLike):
        return decode(os.fspath(image)), os.fspath(image)
    if isinstance(image, bytes | bytearray):
        return decode(file := InMemory(image, "the bytes")), str(file)
    if hasattr(image, "read"):
        if isinstance(image, io.TextIOBase):
            raise InputError('a picture\'s file must be opened as binary, with "rb"')
        return decode(file := InMemory(image.read(), getattr(image, "name", "the file"))), str(file)
    if isinstance(image, Image.Image):
        return from_pillow(image), "the image"
    pixels = np.asarray(image)
    is_picture = pixels.ndim == 2 or (
        pixels.ndim == 3 and pixels.shape[2] <= (min(pixels.shape) if intensity.channels else 4)
    )
    if not is_picture or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise InputError(
            f"an image is an array of numbers of shape (H, W) or (H, W, 1 to 4), not {pixels.dtype} {pixels.shape}"
        )
    return Raster(pixels, has_alpha=pixels.shape[2:] in ((2,), (4,))), "the array"


def resize_image(
    pixels: np.ndarray, shape: Sequence[int], resample: Image.Resampling = Image.Resampling.BILINEAR
) -> np.ndarray:
    if pixels.shape[:2] == tuple(shape):
        return pixels
    # Pillow too goes along the rows first, so the bands change nothing.
    bands = (Image.fromarray(pixels[rows]) for rows in bands_of(pixels.shape))
    narrow = np.concatenate([np.asarray(band.resize((shape[1], band.height), resample)) for band in bands])
    return np.array(Image.fromarray(narrow).resize((shape[1], shape[0]), resample))


def rescaled_shape(shape: Sequence[int], scale: float) -> tuple[int, int]:
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def as_rgb(raster: Raster, intensity: Intensity, source: str) -> np.ndarray:
    return rgb_and_remark(raster, intensity, source)[0]


def rgb_and_remark(raster: Raster, intensity: Intensity, source: str) -> tuple[np.ndarray, str | None]:
    """The picture as the model sees it, and a line for the user if its values don't suit the model's range."""
    picked = pick_channels(raster, intensity.channels, source)
    scale = intensity.scale_for(picked, raster.no_data, source)
    return three_channels(scale.to_bytes(picked, raster.no_data)), scale.remark


def three_channels(pixels: np.ndarray) -> np.ndarray:
    """One channel becomes grey, and two become red and green."""
    if pixels.shape[2] == 1:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    return pixels if pixels.shape[2] == 3 else np.pad(pixels, ((0, 0), (0, 0), (0, 1)))


def pick_channels(raster: Raster, channels: tuple[int, ...] | None, source: str) -> np.ndarray:
    """One to three channels as the last axis, at the stored depth."""
    pixels = np.atleast_3d(raster.pixels if raster.palette is None else raster.palette[raster.pixels])
    if channels is None and raster.channels > 3:
        raise InputError(
            f"{source}: has {raster.channels} channels; train on up to three of them, as in --channels 0 1 2"
        )
    if channels is None:
        return pixels[..., : raster.channels]
    if max(channels) >= pixels.shape[-1]:
        raise InputError(f"{source}: has no channel {max(channels)}; --channels counts its {pixels.shape[-1]} from 0")
    return pixels[..., list(channels)]
