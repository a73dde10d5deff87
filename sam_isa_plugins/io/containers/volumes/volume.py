"""A volume as a sequence of slices, whatever its format."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy
from numpy.typing import DTypeLike

from ....errors import InputError
from ...intensity import Intensity, Scale, is_hounsfield, percentile_span
from ...intensity_of_set import PERCENTILES, Brightness
from ..base import Container, Palette, Plane, Write
from ..pictures.decode import MAX_PIXELS, Raster
from ..pictures.images import pick_channels, three_channels
from .grid import Grid
from .store import STORE

MAX_VOXELS = 1_000_000_000


class VolumeFile(ABC):
    """One format's reader and writer. Arrays are (slices, rows, columns, channels), in the file's own order.

    Attributes:
        grid: None where the file doesn't say how it lies in the patient.
        spacing: in millimetres, where the file has it.
        suffix: that of the file that `write` makes.
    """

    path: Path
    shape: tuple[int, ...]
    channels: int
    grid: Grid | None
    spacing: tuple[float, ...] | None
    suffix: str

    @abstractmethod
    def read(self) -> np.ndarray: ...

    @abstractmethod
    def write(self, path: Path, values: np.ndarray) -> None:
        """Writes (slices, rows, columns) with this file's geometry, and nothing else from its header."""


class Volume(Container):
    """Slices come in one standard orientation, and are scaled by the values of the whole volume."""

    kind = "volume"
    is_sequence = True
    keeps_geometry = True

    def __init__(self, path: Path, siblings: Sequence[Path], open_file: Callable[[Path], VolumeFile]) -> None:
        super().__init__(path, siblings)
        self._open_file = open_file
        self._file = file = self._open_within_limits(path)
        order = file.grid.order if file.grid else range(3)
        self._shape = tuple(file.shape[axis] for axis in order)
        if file.spacing:
            self.spacing, self.unit = tuple(file.spacing[axis] for axis in order), "mm³"
        self._scales: dict[Intensity, Scale] = {}
        self._brightness: dict[object, Brightness | None] = {}

    def __len__(self) -> int:
        return self._shape[0]

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape[1], self._shape[2]

    def raster(self, frame: int | None = None, least_side: int | None = None) -> Raster:
        return self._slice(self._voxels(), frame)

    def pixels(self, frame: int | None, intensity: Intensity) -> np.ndarray:
        return self._plane(self._voxels(), self._checked(frame), intensity).pixels

    def planes(self, intensity: Intensity) -> Iterator[Plane]:
        voxels = self._voxels()
        return (self._plane(voxels, frame, intensity) for frame in range(len(self)))

    def brightness(self, raster: Raster, channels: tuple[int, ...] | None, mask: Path | None) -> Brightness | None:
        if (channels, mask) not in self._brightness:
            voxels = pick_channels(Raster(self._voxels()), channels, str(self.path))
            found = Brightness.measure(self.path, self.kind, voxels, None)
            if found and mask and is_hounsfield(found.span):
                labelled = voxels[self._labels(mask).max(axis=3) > 0]
                found = replace(found, labelled=percentile_span(labelled, PERCENTILES) if len(labelled) else None)
            self._brightness[channels, mask] = found
        return self._brightness[channels, mask]

    def read_labels(self, mask: Path, frame: int | None = None) -> Raster:
        return self._slice(self._labels(mask), frame)

    def label_shape(self, mask: Path) -> tuple[int, int]:
        return self.shape

    def result_name(self, stem: str) -> str:
        return stem + self._file.suffix

    @contextmanager
    def writing(
        self, path: Path, dtype: DTypeLike, no_data: int | None = None, palette: Palette | None = None
    ) -> Iterator[Write]:
        voxels = np.zeros((*self._shape, 1), dtype)

        def write(plane: Plane, values: np.ndarray) -> None:
            voxels[plane.frame, ..., 0] = values

        yield write
        stored = self._file.grid.to_stored(voxels) if self._file.grid else voxels
        self._file.write(path, np.ascontiguousarray(stored[..., 0]))

    def _open_within_limits(self, path: Path) -> VolumeFile:
        file = self._open_file(path)
        if math.prod(file.shape) * file.channels > MAX_VOXELS:
            raise InputError(f"{path}: larger than the limit of {MAX_VOXELS:,} voxels")
        if math.prod(file.shape[1:]) > MAX_PIXELS:
            raise InputError(f"{path}: its slices are larger than the limit of {MAX_PIXELS:,} pixels")
        return file

    def _checked(self, frame: int | None) -> int:
        if frame is None or not 0 <= frame < len(self):
            raise InputError(f"{self.path}: is a volume, whose slices are numbered 0 to {len(self) - 1}, not {frame}")
        return frame

    def _slice(self, voxels: np.ndarray, frame: int | None) -> Raster:
        pixels = voxels[self._checked(frame)]
        return Raster(np.array(pixels[..., 0] if pixels.shape[2] == 1 else pixels))

    def _plane(self, voxels: np.ndarray, frame: int, intensity: Intensity) -> Plane:
        source = str(self.path)
        if intensity not in self._scales:
            picked = pick_channels(Raster(voxels), intensity.channels, source)
            self._scales[intensity] = intensity.scale_for(picked, None, source)
        scale = self._scales[intensity]
        has_neighbours = intensity.neighbours and len(intensity.channels or range(voxels.shape[3])) == 1
        frames = np.clip([frame - 1, frame, frame + 1], 0, len(self) - 1) if has_neighbours else [frame]
        slices = scale.to_bytes(pick_channels(Raster(voxels[frames]), intensity.channels, source), None)
        return Plane(
            three_channels(np.concatenate(list(slices), axis=2)),
            frame,
            pixel_size=math.prod(self.spacing) if self.spacing else None,
            remark=scale.remark if frame == 0 else None,
            has_neighbours=has_neighbours,
        )

    def _voxels(self) -> np.ndarray:
        def decode() -> np.ndarray:
            channels = [self._file.read(), *map(self._read_on_own_grid, self.siblings)]
            return self._to_standard(np.concatenate(channels, axis=3) if self.siblings else channels[0])

        return STORE.get(self, decode)

    def _labels(self, mask: Path) -> np.ndarray:
        key = (self, mask, mask.stat().st_mtime_ns if mask.exists() else None)
        return STORE.get(key, lambda: self._to_standard(self._read_on_own_grid(mask)))

    def _to_standard(self, stored: np.ndarray) -> np.ndarray:
        return self._file.grid.to_standard(stored) if self._file.grid else stored

    def _read_on_own_grid(self, path: Path) -> np.ndarray:
        """Another file's voxels at the places of ours. They are 0 where it doesn't reach, as in a cropped mask."""
        own, other = self._file, self._open_within_limits(path)
        if own.grid is None or other.grid is None:
            if own.shape != other.shape:
                raise InputError(f"{path}: its shape, {_size(other)}, is not that of {self.path}, {_size(own)}")
            return other.read()
        matrix, offset = own.grid.indices_in(other.grid)
        if own.grid.covers_the_same_space(other.grid):
            if own.shape == other.shape and np.allclose(matrix, np.eye(3), atol=0.01):
                return other.read()
        elif own.shape == other.shape:  # It was probably saved without the image's header, but nothing proves that.
            raise InputError(
                f"{path}: has the shape of {self.path}, but another origin, spacing or direction; "
                "save it with the image's geometry"
            )
        voxels = other.read()
        placed = _resample(voxels, matrix, offset, own.shape)
        if voxels.any() and not placed.any():
            raise InputError(f"{path}: by its coordinates it lies outside {self.path}")
        return placed


def _resample(voxels: np.ndarray, matrix: np.ndarray, offset: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    channels = np.moveaxis(voxels, 3, 0)
    return np.stack(
        [scipy.ndimage.affine_transform(one, matrix, offset, shape, order=0, mode="grid-constant") for one in channels],
        3,
    )


def _size(file: VolumeFile) -> str:
    return "×".join(map(str, file.shape[::-1]))
