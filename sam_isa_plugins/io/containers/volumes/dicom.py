"""DICOM series. Only the geometry is taken from their headers, so no patient's details can reach a result."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from ....errors import InputError
from ...folders import DICOM_SUFFIXES, suffix_of, walk
from .grid import Grid
from .itk_file import grid_of, read_itk_header, read_itk_voxels, write_itk
from .volume import VolumeFile

_READER = "GDCMImageIO"
_SERIES_UID = "0020|000e"
# Scanners also write files without a suffix, or with a UID for a name.
_NO_REAL_SUFFIX = re.compile(r"(\.\d+)?")
# The SOP classes of what lies beside a series: its index, presentation states, segmentations, reports, documents, and
# the plans, doses and contours of radiotherapy.
_NO_IMAGE = re.compile(rb"1\.2\.840\.10008\.(1\.3\.10|5\.1\.4\.1\.1\.(11\.|66|88\.|104\.|481\.[2-9]))")
# A slice may be this share of the spacing away from its place, since positions are stored rounded.
_TOLERANCE = 0.1


@dataclass(frozen=True)
class DicomFile:
    path: Path
    grid: Grid
    channels: int


class DicomSeries(VolumeFile):
    suffix = ".nii.gz"
    grid: Grid

    def __init__(self, path: Path, files: list[DicomFile]) -> None:
        normal = files[0].grid.steps[0] / files[0].grid.spacing[0]
        self._files = sorted(files, key=lambda file: float(file.grid.origin @ normal))
        self.path, self.channels = path, files[0].channels
        self.grid = self._joined_grid(normal) if len(files) > 1 else files[0].grid
        self.shape, self.spacing = self.grid.shape, tuple(self.grid.spacing.tolist())

    def read(self) -> np.ndarray:
        # Each slice has its own slope and intercept, so each is read on its own.
        slices = [read_itk_voxels(file.path, _READER) for file in self._files]
        return np.concatenate(slices).reshape(*self.shape, self.channels)

    def write(self, path: Path, values: np.ndarray) -> None:
        write_itk(path, values, self.grid)

    def _joined_grid(self, normal: np.ndarray) -> Grid:
        first, names = self._files[0].grid, [file.path.name for file in self._files]
        offsets = np.array([file.grid.origin for file in self._files]) - first.origin
        heights = offsets @ normal
        gaps = np.diff(heights)
        if gaps.min() < 1e-3:
            at = int(gaps.argmin())
            raise InputError(
                f"{self.path}: {names[at]} and {names[at + 1]} are at the same place; "
                "give each phase or echo of the series its own folder"
            )
        if gaps.max() > (1 + _TOLERANCE) * gaps.min():
            at = int(gaps.argmax())
            raise InputError(
                f"{self.path}: a slice is missing, or the spacing is uneven: {names[at]} and {names[at + 1]} are "
                f"{gaps[at]:.3g} mm apart, and other slices {gaps.min():.3g} mm"
            )
        if np.linalg.norm(offsets - np.outer(heights, normal), axis=1).max() > first.spacing[1:].min():
            raise InputError(f"{self.path}: its slices are sheared by a gantry tilt; resample it to NIfTI first")
        steps = np.array([normal * gaps.mean(), *first.steps[1:]])
        return Grid((len(names), *first.shape[1:]), steps, first.origin)


def is_dicom(path: Path) -> bool:
    """Whether a file is a DICOM image. One that is named like it counts even if it is damaged, so that it is named."""
    is_named = suffix_of(path) in DICOM_SUFFIXES
    if not (is_named or _NO_REAL_SUFFIX.fullmatch(path.suffix)) or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            start = file.read(256)
    except OSError:
        return is_named
    return (is_named or start[128:132] == b"DICM") and not _NO_IMAGE.search(start)


def open_dicom(path: Path) -> DicomSeries:
    """The one series in a folder, or the series that a file belongs to."""
    if not path.is_dir():
        read_itk_header(path, _READER)
        own = (series for series in series_in(path.parent) if any(file.path == path for file in series))
        return DicomSeries(path, next(own))
    every = series_in(path)
    if not every:
        raise InputError(f"{path}: is no file, and holds no images that can be read")
    if len(every) > 1:
        raise InputError(f"{path}: holds {len(every)} DICOM series; name one of the files of the series that you mean")
    return DicomSeries(path, every[0])


def series_in(folder: Path) -> list[list[DicomFile]]:
    """A folder's DICOM files by series. A scout view in another direction, or a file of many frames, stands alone."""
    return _read_series(folder, folder.resolve(), folder.stat().st_mtime_ns)


@lru_cache(maxsize=1024)
def _read_series(folder: Path, *version: object) -> list[list[DicomFile]]:
    series = defaultdict(list)
    for path in filter(is_dicom, next(walk(folder, recursive=False))[1]):
        header = read_itk_header(path, _READER)
        grid = grid_of(header)
        has_place = header.HasMetaDataKey("0020|0032") and grid.shape[0] == 1
        uid = header.GetMetaData(_SERIES_UID) if header.HasMetaDataKey(_SERIES_UID) else ""
        key = (uid, grid.shape, *np.round(header.GetDirection(), 2).tolist()) if has_place else (path,)
        series[key].append(DicomFile(path, grid, header.GetNumberOfComponents()))
    return list(series.values())
