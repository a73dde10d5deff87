"""TIFF stacks. They have no orientation in a patient, so their slices stay as they are stored."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from ....errors import InputError
from ..base import naming_damage
from ..pictures.decode import decode, read_header
from ..pictures.tiff import SIGNATURES
from .volume import VolumeFile

_UNNAMED = "QI"  # tifffile's letters for the axis of a plain array, and for a plain sequence of pages
_MILLIMETRES = {"nm": 1e-6, "mm": 1.0, "cm": 10.0, "m": 1e3} | dict.fromkeys(
    ("um", "µm", "μm", "\\u00B5m", "micron", "microns"), 1e-3
)


def is_stack(path: Path, tiff: tifffile.TiffFile, axis: str | None) -> bool:
    """Whether a TIFF holds slices. `axis` is the user's answer for one that doesn't say."""
    _require_all_pages(path, tiff)
    series = tiff.series[0]
    further = _further_axes(series)
    if not further:
        # tifffile saves an array of three or four slices as the planes of one colour picture.
        return axis == "depth" and series.axes == "SYX"
    if further[0] not in _UNNAMED or len(series.axes) > 3:  # Where channels have an axis, another one isn't channels.
        return True
    if axis:
        return axis == "depth"
    length = min(series.shape[0], series.shape[2]) if further == "Q" else series.shape[0]
    if further == "Q" and length <= 3:
        return False
    raise InputError(
        f"{path}: doesn't say whether its {length} planes are slices or channels; "
        "add --stack depth, or --stack channels"
    )


class TiffStack(VolumeFile):
    """A picture in another format is a stack of one slice, which lets it be the mask of a lone DICOM file."""

    grid = None

    def __init__(self, path: Path) -> None:
        self.path, self.suffix, self.spacing = path, path.suffix, None
        with naming_damage(path), path.open("rb") as file:
            self._is_tiff = file.read(4) in SIGNATURES
        if not self._is_tiff:
            header = read_header(path)
            self.shape, self.channels = (1, header.height, header.width), 1
            return
        with naming_damage(path), tifffile.TiffFile(path) as tiff:
            series = tiff.series[0]
            self._axes = _named_axes(path, series)
            lengths = dict(zip(self._axes, series.shape, strict=True))
            self.shape, self.channels = tuple(lengths.get(axis, 1) for axis in "ZYX"), lengths.get("C", 1)
            self._is_ome, self._is_film = tiff.is_ome, "T" in series.axes
            self.spacing = None if self._is_film else _spacing(tiff)
            _require_all_pages(path, tiff)

    def read(self) -> np.ndarray:
        if not self._is_tiff:
            return np.atleast_3d(decode(self.path).pixels)[None]
        with naming_damage(self.path):
            voxels = tifffile.imread(self.path, series=0)
            order = [self._axes.index(axis) for axis in "ZYXC" if axis in self._axes]
            return voxels.transpose(order).reshape(*self.shape, self.channels)

    def write(self, path: Path, values: np.ndarray) -> None:
        metadata: dict[str, Any] = {"axes": "TYX" if self._is_film else "ZYX"}
        resolution = None
        if self.spacing:
            depth, height, width = (1000 * side for side in self.spacing)
            resolution = (1 / width, 1 / height)
            sizes = {"PhysicalSizeZ": depth, "PhysicalSizeY": height, "PhysicalSizeX": width}
            metadata |= sizes if self._is_ome else {"spacing": depth, "unit": "um"}
        is_imagej = not self._is_ome and values.dtype in (np.uint8, np.uint16, np.float32)
        with tifffile.TiffWriter(path, imagej=is_imagej, ome=self._is_ome) as tiff:
            tiff.write(values, photometric="minisblack", compression="zlib", resolution=resolution, metadata=metadata)


def _further_axes(series: tifffile.TiffPageSeries) -> str:
    """The axes of a series beyond its rows, columns and channels."""
    lengths = zip(series.axes, series.shape, strict=True)
    return "".join(axis for axis, length in lengths if axis not in "YXCS" and length > 1)


def _named_axes(path: Path, series: tifffile.TiffPageSeries) -> str:
    """The series' axes in the letters Z, Y, X and C."""
    if series.axes == "SYX":
        return "ZYX"
    axes = "".join({"Y": "Y", "X": "X", "C": "C", "S": "C"}.get(axis, "Z") for axis in series.axes)
    if len(set(axes)) < len(axes):
        raise InputError(
            f"{path}: has the axes {series.axes} of lengths {series.shape}, but a stack has one axis of slices and "
            "one of channels; save each time point as a file, and name its axes"
        )
    return axes


def _require_all_pages(path: Path, tiff: tifffile.TiffFile) -> None:
    """tifffile only logs that a file ends early, and gives the pages that are left, which may be just one."""
    series = tiff.series[0]
    lacks_pages = series.size < (tiff.imagej_metadata or {}).get("images", 0) * series.keyframe.size
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    points_to_more = any(tiff.filehandle.read(tiff.tiff.offsetsize))
    if lacks_pages or points_to_more:
        raise InputError(f"{path}: is cut short, and lacks some of its slices")


def _spacing(tiff: tifffile.TiffFile) -> tuple[float, ...] | None:
    sides: list[tuple[Any, Any]]  # the length and the unit of a voxel's depth, height and width
    if tiff.ome_metadata:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        stated = {} if pixels is None else pixels.attrib
        sides = [(stated.get(f"PhysicalSize{axis}"), stated.get(f"PhysicalSize{axis}Unit", "µm")) for axis in "ZYX"]
    else:
        imagej, (across, down) = tiff.imagej_metadata or {}, tiff.series[0].keyframe.resolution
        unit = imagej.get("unit")
        sides = [(imagej.get("spacing", 1), imagej.get("zunit", unit)), (down and 1 / down, unit)]
        sides.append((across and 1 / across, unit))
    spacing = tuple(abs(float(side or 0)) * _MILLIMETRES.get(unit, 0) for side, unit in sides)
    return spacing if all(spacing) else None
