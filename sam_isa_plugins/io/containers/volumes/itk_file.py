"""NIfTI, NRRD and MetaImage files, through SimpleITK."""

import gzip
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ....errors import InputError
from ...folders import suffix_of
from ..base import naming_damage, require_library
from .grid import Grid
from .volume import VolumeFile


class ItkFile(VolumeFile):
    """A fourth axis holds channels, as in the Medical Segmentation Decathlon."""

    grid: Grid

    def __init__(self, path: Path) -> None:
        header = read_itk_header(path)
        self.path, self._dimension = path, header.GetDimension()
        self.grid = grid_of(header)
        self.shape, self.spacing = self.grid.shape, tuple(self.grid.spacing.tolist())
        self.channels = math.prod(header.GetSize()[3:]) * header.GetNumberOfComponents()
        # A .mhd file is only a header, and a result is one file.
        self.suffix = ".mha" if suffix_of(path) == ".mhd" else path.name[-len(suffix_of(path)) :]
        self._nifti_bytes = _nifti_bytes(header) if suffix_of(path).startswith(".nii") else None

    def read(self) -> np.ndarray:
        if self._nifti_bytes:
            _require_whole(self.path, self._nifti_bytes)
        voxels = read_itk_voxels(self.path)
        if self._dimension > 3:
            voxels = np.moveaxis(voxels.reshape(self.channels, *self.shape), 0, 3)
        return voxels.reshape(*self.shape, self.channels)

    def write(self, path: Path, values: np.ndarray) -> None:
        write_itk(path, values, self.grid, min(self._dimension, 3))


def read_itk_header(path: Path, reader_name: str = "") -> Any:
    reader = require_library("SimpleITK", "volumes", path).ImageFileReader()
    with _naming_itk_errors(path):
        path.open("rb").close()  # ITK would blame the format for a missing or closed file.
        reader.SetImageIO(reader_name)
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
    return reader


def read_itk_voxels(path: Path, reader_name: str = "") -> np.ndarray:
    sitk = require_library("SimpleITK", "volumes", path)
    with _naming_itk_errors(path):
        voxels = sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO=reader_name))
    if voxels.dtype.kind == "c":
        raise InputError(f"{path}: holds complex numbers; save their magnitude")
    return voxels


def grid_of(header: Any) -> Grid:
    """The first three axes of an ITK image, which counts columns first. A 2-D image is one slice."""
    count = header.GetDimension()
    kept = min(count, 3)
    steps, origin, size = np.eye(3), np.zeros(3), [*header.GetSize(), 1, 1][:3]
    directions = np.reshape(header.GetDirection(), (count, count))
    steps[:kept, :kept] = (directions * header.GetSpacing()).T[:kept, :kept]
    origin[:kept] = header.GetOrigin()[:kept]
    return Grid(tuple(size[::-1]), steps[::-1], origin)


def write_itk(path: Path, values: np.ndarray, grid: Grid, dimension: int = 3) -> None:
    sitk = require_library("SimpleITK", "volumes", path)
    image = sitk.GetImageFromArray(values if dimension == 3 else values[0], isVector=False)
    directions = (grid.steps / grid.spacing[:, None])[::-1].T
    image.SetDirection(directions[:dimension, :dimension].ravel().tolist())
    image.SetSpacing(grid.spacing[::-1][:dimension].tolist())
    image.SetOrigin(grid.origin[:dimension].tolist())
    sitk.WriteImage(image, str(path), useCompression=True)


@contextmanager
def _naming_itk_errors(path: Path) -> Iterator[None]:
    with naming_damage(path):
        try:
            yield
        except RuntimeError as error:  # Its message begins with lines about ITK's own source files.
            cause = str(error).strip().splitlines()[-1].rpartition("): ")[2].removeprefix("sitk::ERROR: ")
            is_unknown = "Unable to determine ImageIO" in cause
            raise InputError(f"{path}: can't be read: {'its header is damaged' if is_unknown else cause}") from error


def _nifti_bytes(header: Any) -> int:
    """The length that a NIfTI file's header promises."""
    voxels = math.prod(int(header.GetMetaData(f"dim[{axis + 1}]")) for axis in range(int(header.GetMetaData("dim[0]"))))
    return int(float(header.GetMetaData("vox_offset"))) + voxels * int(header.GetMetaData("bitpix")) // 8


def _require_whole(path: Path, length: int) -> None:
    """ITK fills the missing part of a NIfTI file with zeros, and ignores gzip's checksum."""
    with naming_damage(path), gzip.open(path) if suffix_of(path) == ".nii.gz" else path.open("rb") as file:
        found = file.seek(0, 2)
    if found < length:
        raise InputError(f"{path}: is cut short, at {found:,} of {length:,} bytes")
