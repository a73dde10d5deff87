"""The TIFFs of microscopes, satellites and NumPy, whose channels and depths Pillow misreads or doesn't know."""

import math
from dataclasses import dataclass

import numpy as np
import tifffile

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAX_CHANNELS = 512


@dataclass(frozen=True)
class Tiff:
    """The first picture of a file, with all of its channels."""

    series: tifffile.TiffPageSeries

    @property
    def page(self) -> tifffile.TiffPage:
        return self.series.keyframe

    @property
    def axes(self) -> str:
        """Y, X and C in the order stored, and any others."""
        axes, shape = self.series.axes, self.series.shape
        if axes == "QYX":  # An array was saved without names for its axes. Its channels are at the shorter end.
            return "YXC" if shape[2] < shape[0] else "CYX"
        if axes == "IYX":  # These are pages that say nothing about each other.
            return "CYX"
        return axes if "C" in axes else axes.replace("S", "C")

    @property
    def picture_count(self) -> int:
        """The file's series of pages, without thumbnails."""
        assert self.series.parent is not None
        return max(sum(not series.keyframe.is_reduced for series in self.series.parent.series), 1)

    @property
    def slice_count(self) -> int:
        return math.prod(self.length(axis) for axis in set(self.axes) - set("YXCS"))

    def length(self, axis: str) -> int:
        return self.series.shape[self.axes.index(axis)] if axis in self.axes else 1

    @property
    def has_alpha(self) -> bool:
        return self.length("C") in (2, 4) and any(self.page.extrasamples)

    @property
    def is_inverted_for_display(self) -> bool:
        """tifffile tags booleans MinIsWhite, and ImageJ its binary masks. Both mean the stored values."""
        is_from_arrays = self.page.software.startswith("tifffile") or self.page.is_imagej
        return is_from_arrays and self.page.photometric == tifffile.PHOTOMETRIC.MINISWHITE

    @property
    def no_data(self) -> float | None:
        return self.page.nodata if "GDAL_NODATA" in self.page.tags else None

    @property
    def suits_pillow(self) -> bool:
        """Pillow has more codecs, so it gets the ordinary pictures."""
        page, channels = self.page, self.length("C")
        if channels != page.samplesperpixel or self.is_inverted_for_display:
            return False
        if channels == 1:  # It gets the sign of these types wrong, and can't open deep planar files.
            is_planar = page.planarconfig == tifffile.PLANARCONFIG.SEPARATE
            return page.dtype not in (np.int8, np.uint32) and not (is_planar and page.bitspersample > 8)
        is_deep_planes = page.planarconfig == tifffile.PLANARCONFIG.SEPARATE and np.max(page.bitspersample) > 8
        is_grey = page.photometric == tifffile.PHOTOMETRIC.MINISBLACK
        return not is_deep_planes and (self.has_alpha or not (is_grey or page.extrasamples))

    def pixels(self) -> np.ndarray:
        """(H, W) or (H, W, C)."""
        if self.length("C") > MAX_CHANNELS:
            raise ValueError(f"it has more than the limit of {MAX_CHANNELS} channels")
        if self.length("C") == self.page.samplesperpixel:
            pixels, axes = self.page.asarray(), self.page.axes.replace("S", "C")
        else:
            pixels, axes = self.series.asarray(), self.axes
        picture = pixels[tuple(slice(None) if axis in "YXC" else 0 for axis in axes)]
        kept = [axis for axis in axes if axis in "YXC"]
        return picture.transpose([kept.index(axis) for axis in "YXC" if axis in kept])
