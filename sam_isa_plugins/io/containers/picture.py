"""The plainest container: one picture, or a picture for each of its channels."""

from functools import cached_property

import numpy as np

from ...errors import InputError
from ..folders import suffix_of
from .base import Container
from .pictures.decode import Header, Raster, count_frames, decode, read_header

_WITH_FRAMES = (".gif", ".webp", ".png", ".avif", ".tif", ".tiff")


class PictureFile(Container):
    kind = "picture"

    @cached_property
    def header(self) -> Header:
        return read_header(self.path)

    @property
    def shape(self) -> tuple[int, int]:
        return self.header.height, self.header.width

    @property
    def left_out(self) -> str | None:
        count = count_frames(self.path) if suffix_of(self.path) in _WITH_FRAMES else 1
        return f"only the first of its {count} frames is read" if count > 1 else None

    def raster(self, frame: int | None = None, least_side: int | None = None) -> Raster:
        if not self.siblings:
            return decode(self.path, least_side)
        first, *others = (decode(path) for path in (self.path, *self.siblings))
        for path, other in zip(self.siblings, others, strict=True):
            if other.pixels.shape[:2] != first.pixels.shape[:2]:
                raise InputError(f"{path}: is a channel of {self.path.name}, but has another size")
        return Raster(np.dstack([_without_alpha(raster) for raster in (first, *others)]), no_data=first.no_data)


def _without_alpha(raster: Raster) -> np.ndarray:
    pixels = raster.pixels if raster.palette is None else raster.palette[raster.pixels]
    return np.atleast_3d(pixels)[..., : raster.channels]
