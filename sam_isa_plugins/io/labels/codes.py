"""One integer for each pixel of a mask, whatever the file's form.

A code is a grey level, an index or an object's number, or COLOUR + 0xRRGGBB. Grey colours are coded as levels, so
that white is 255 in a grey, a palette and an RGB file alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ...errors import InputError
from ..containers.pictures.decode import Raster, decode

Colour = tuple[int, int, int]
Value = int | Colour

COLOUR = 1 << 24
WHITES = (255, 65535)
# More distinct values than this in one mask are shades, not classes.
MANY_VALUES = 64
# Noise moves a value by less than this, and grey levels below it are too dark to be anything but indices.
NOISE = 32


@dataclass(frozen=True)
class CodedMask:
    path: Path
    codes: np.ndarray  # (H, W)
    lossy: bool = False
    indices: dict[int, int] = field(default_factory=dict)  # the palette index of each code
    unlabelled: np.ndarray | None = None  # where the file has -1 or its no-data value; the codes mean nothing there

    @cached_property
    def counts(self) -> dict[int, int]:
        """Pixels of each code that occurs, in ascending order of code."""
        return count_codes(self.codes)

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each pixel's position in `counts`."""
        present = np.array(list(self.counts))
        if present[-1] >= COLOUR:
            return np.searchsorted(present, self.codes).astype(np.int32)
        table = np.zeros(present[-1] + 1, np.int32)
        table[present] = np.arange(len(present))
        return table[self.codes]

    @cached_property
    def shades(self) -> np.ndarray:
        """What the mask looks like: uint8 (H, W) if grey, else (H, W, 3)."""
        top = max(self.counts)
        if top <= 255:
            return self.codes.astype(np.uint8, copy=False)
        if top < COLOUR:
            return np.rint(self.codes * np.float32(255 / top)).astype(np.uint8)
        return self.look_up(np.array([colour_of(code) for code in self.counts], np.uint8))

    @cached_property
    def border(self) -> dict[int, int]:
        """Pixels of each code in the outermost rows and columns."""
        return count_codes(np.concatenate([self.codes[[0, -1]].ravel(), self.codes[:, [0, -1]].ravel()]))

    def look_up(self, table: np.ndarray) -> np.ndarray:
        """Replaces each code by its entry in a uint8 table that is ordered like `counts`."""
        if self.codes.dtype != np.uint8 or table.ndim > 1:
            return table[self.ranks]
        full = np.zeros(256, np.uint8)
        full[list(self.counts)] = table
        return cv2.LUT(self.codes, full)


def read_codes(mask: str | Path | CodedMask) -> CodedMask:
    return mask if isinstance(mask, CodedMask) else codes_of(decode(mask), Path(mask))


def codes_of(raster: Raster, path: Path) -> CodedMask:
    """`path` names the mask in messages."""
    if raster.palette is not None:
        return _from_palette(path, raster.pixels, raster.palette)
    if raster.channels not in (1, 3):
        raise InputError(f"{path}: has {raster.channels} channels, but a mask is grey or RGB, with one value a class")
    pixels, unlabelled = raster.pixels, _unlabelled(raster)
    if unlabelled is not None:  # Those pixels take a value that the mask has anyway, and so add no class.
        pixels = pixels.copy()
        pixels[unlabelled] = 0 if unlabelled.all() else pixels[~unlabelled][0]
    codes = _pack(without_alpha(_whole_numbers(path, pixels)), raster.lossy)
    return CodedMask(path, codes, raster.lossy, unlabelled=unlabelled)


def count_codes(codes: np.ndarray) -> dict[int, int]:
    if codes.dtype != np.uint8:
        # Masks are mostly long runs, and sorting those is many times as fast as sorting the pixels.
        flat = codes.ravel()
        starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))[: flat.size]
        present, ranks = np.unique(flat[starts], return_inverse=True)
        counts = np.bincount(ranks, np.diff(starts, append=flat.size)).astype(int)
        return dict(zip(present.tolist(), counts.tolist(), strict=True))
    # OpenCV counts ten times as fast as NumPy, but in float32, which is exact up to 2²⁴.
    parts = np.array_split(codes.ravel(), codes.size // 2**24 + 1)
    histogram = sum(cv2.calcHist([part[None]], [0], None, [256], [0, 256]).astype(int) for part in parts)
    return {level: count for level, count in enumerate(np.ravel(histogram).tolist()) if count}


def code_of(value: Value) -> int:
    if isinstance(value, int):
        return value
    red, green, blue = value
    return red if red == green == blue else COLOUR + (red << 16 | green << 8 | blue)


def colour_of(code: int) -> Colour:
    if code >= COLOUR:
        return code >> 16 & 255, code >> 8 & 255, code & 255
    level = code if code <= 255 else min(code >> 8, 255)
    return level, level, level


def value_of(code: int) -> Value:
    return colour_of(code) if code >= COLOUR else code


def distance(first: int, second: int) -> int:
    return max(abs(a - b) for a, b in zip(colour_of(first), colour_of(second), strict=True))


def describe(code: int) -> str:
    return f"#{code - COLOUR:06x}" if code >= COLOUR else str(code)


def listing(codes: Sequence[int], most: int = 40) -> str:
    return ", ".join(map(describe, codes[:most])) + (", ..." if len(codes) > most else "")


def without_alpha(pixels: np.ndarray) -> np.ndarray:
    """What is transparent is background; where the colours draw no mask, the alpha channel is the mask."""
    if pixels.ndim == 2 or pixels.shape[2] == 3:
        return pixels
    paint, alpha = pixels[..., :-1], pixels[..., -1]
    opacity = alpha.max()
    if opacity == 0 or alpha.min() < opacity:
        opaque = _pack(paint[alpha == opacity][None], lossy=False)[0]
        shown = count_codes(opaque)
        # Paint keeps its value from one pixel to the next. A photograph of few levels doesn't.
        is_photograph = len(shown) > MANY_VALUES or (len(shown) > 8 and np.mean(opaque[1:] != opaque[:-1]) > 0.25)
        if is_photograph or list(shown) == [0] or (opacity == 0 and len(shown) == 1):
            return np.ascontiguousarray(alpha)
        if opacity:  # Some programs leave the channel at 0 throughout.
            paint = np.rint(paint * (alpha / np.float32(opacity))[..., None]).astype(pixels.dtype)
    return np.ascontiguousarray(paint[..., 0] if paint.shape[2] == 1 else paint)


def _unlabelled(raster: Raster) -> np.ndarray | None:
    """A no-data value of 0 doesn't count: GDAL's tools give it to masks whose 0 is the background."""
    pixels, no_data = raster.pixels, raster.no_data
    if pixels.dtype.kind in "ub" and (pixels.ndim > 2 or not no_data):
        return None
    found = np.asarray(np.atleast_3d(pixels == -1).all(axis=2))
    if no_data and pixels.ndim == 2:
        found |= np.isnan(pixels) if np.isnan(no_data) else pixels == no_data
    return found if found.any() else None


def _whole_numbers(path: Path, pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == bool:
        return np.where(pixels, np.uint8(255), np.uint8(0))
    low, high = pixels.min(), pixels.max()
    if not 0 <= low <= high < (np.inf if pixels.ndim == 2 else 65536):
        raise InputError(f"{path}: mask values are 0 or more, or -1 for unlabelled, but span {low:g} to {high:g}")
    if pixels.dtype.kind == "f":
        is_fraction = high <= 1 and (pixels % 1).any()
        pixels = np.rint(pixels * 255 if is_fraction else pixels)
    if high >= COLOUR:  # Only objects have such numbers, and any others tell them apart as well.
        numbers = np.union1d(list(count_codes(pixels)), [0]).astype(pixels.dtype)
        return np.where(pixels > 0, np.searchsorted(numbers, pixels) + 65535, 0).astype(np.int32)
    return pixels.astype(np.uint8 if high <= 255 else np.uint16 if high <= 65535 else np.int32)


def _pack(pixels: np.ndarray, lossy: bool) -> np.ndarray:
    if pixels.ndim == 2:
        return pixels
    first, *others = cv2.split(pixels)
    tint = max((int(cv2.absdiff(first, other).max()) for other in others), default=0)
    if tint == 0:
        return first
    if lossy and tint <= 8:
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    red, green, blue = (plane.astype(np.int32) >> 8 * (pixels.itemsize - 1) for plane in (first, *others))
    return np.where((red == green) & (red == blue), red, COLOUR + (red << 16 | green << 8 | blue))


def _from_palette(path: Path, pixels: np.ndarray, palette: np.ndarray) -> CodedMask:
    """Goes by colour, since programs that optimise a PNG renumber its palette."""
    used = list(count_codes(pixels))
    codes = _pack(without_alpha(palette[used][None]), lossy=False)[0]
    colours = len(set(codes.tolist()))
    is_unfilled = colours == 1 or all(index < NOISE or index == 255 for index in used)
    if colours < len(used) and is_unfilled:  # Indices of one colour would otherwise become one class.
        return CodedMask(path, pixels)
    table = np.zeros(256, codes.dtype)
    table[used] = codes
    return CodedMask(path, table[pixels], indices=dict(zip(codes.tolist(), used, strict=True)))
