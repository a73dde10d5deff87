"""GeoTIFFs, through rasterio."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import DTypeLike

from ....errors import InputError
from ...intensity import Intensity, Scale
from ..base import UNLABELLED, Bounds, Container, Palette, Plane, Write, naming_damage, require_library
from ..pictures.decode import MAX_PIXELS, Raster, decode
from ..pictures.images import pick_channels, three_channels
from ..pictures.tiff import MAX_CHANNELS, SIGNATURES
from .ground import DEGREES, coordinates_of, pixel_area

MAX_SCENE_PIXELS = 100_000_000_000
# A scene past the pixel limit is read in squares of this side, each with a margin that gives the model context.
WINDOW, MARGIN = 2048, 128
# GDAL would keep blocks in a twentieth of the machine's memory. This holds a row of windows of a striped file.
_GDAL_CACHE_BYTES = 2**28
_OVERVIEW_SIDE = 1024
_TIEPOINT_TAG, _TRANSFORMATION_TAG = 33922, 34264


def has_place(path: Path, page: tifffile.TiffPage) -> bool:
    return _TIEPOINT_TAG in page.tags or _TRANSFORMATION_TAG in page.tags or path.with_suffix(".tfw").is_file()


def is_geotiff(path: Path) -> bool:
    with naming_damage(path), path.open("rb") as file:
        if file.read(4) not in SIGNATURES:
            return False
        file.seek(0)
        return has_place(path, tifffile.TiffFile(file).pages.first)


class GeoTiff(Container):
    """One plane with a place. `transform` turns (column, row) into the coordinates of `crs`."""

    kind = "map"
    keeps_geometry = True

    def __init__(self, path: Path, siblings: Sequence[Path] = ()) -> None:
        super().__init__(path, siblings)
        self._rasterio = require_library("rasterio", "maps", path)
        with self._reading(), self._open(path) as file:
            self._shape, self.crs, self.transform = file.shape, file.crs, file.transform
            self._control_points, bands, is_complex = file.gcps, file.count, "complex" in file.dtypes[0]
            is_unmasked = all(flag.name == "all_valid" for band in file.mask_flag_enums for flag in band)
            self._is_all_data = is_unmasked and "float" not in file.dtypes[0]
        if math.prod(self._shape) > MAX_SCENE_PIXELS or bands > MAX_CHANNELS:
            raise InputError(f"{path}: larger than the limit of {MAX_SCENE_PIXELS:,} pixels or {MAX_CHANNELS} bands")
        if is_complex:
            raise InputError(f"{path}: holds complex numbers; save their magnitude")
        self.unit = "m²" if self.is_on_earth else None

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape

    @property
    def is_windowed(self) -> bool:
        return math.prod(self.shape) > MAX_PIXELS

    @cached_property
    def footprint(self) -> Bounds | None:
        from rasterio.warp import transform_bounds

        return transform_bounds(self.crs, DEGREES, *self.bounds) if self.is_on_earth else None

    @property
    def bounds(self) -> Bounds:
        """In the coordinates of its own CRS."""
        xs, ys = coordinates_of(self.transform, np.array(list(product((0, self.shape[1]), (0, self.shape[0]))))).T
        return float(xs.min()), float(ys.min()), float(xs.max()), float(ys.max())

    def raster(self, frame: int | None = None, least_side: int | None = None) -> Raster:
        return self._read_whole()[0]

    def valid(self, frame: int | None = None) -> np.ndarray | None:
        return None if self._is_all_data else self._read_whole()[1]

    def pixels(self, frame: int | None, intensity: Intensity) -> np.ndarray:
        return self._plane(*self._read_whole(), intensity).pixels

    def planes(self, intensity: Intensity) -> Iterator[Plane]:
        height, width = self.shape
        if not self.is_windowed:
            plane = self._plane(*self._read_whole(), intensity)
            yield replace(plane, pixel_size=self.pixel_area(height / 2, width / 2))
            return
        with ExitStack() as stack:
            files = self._open_all(stack)
            scale = self._scale_of_scene(files, intensity)
            for top, left in product(range(0, height, WINDOW), range(0, width, WINDOW)):
                rows = max(top - MARGIN, 0), min(top + WINDOW + MARGIN, height)
                columns = max(left - MARGIN, 0), min(left + WINDOW + MARGIN, width)
                yield replace(
                    self._plane(*self._read(files, window=(rows, columns)), intensity, scale),
                    corner=(rows[0], columns[0]),
                    core=(
                        slice(top - rows[0], min(top + WINDOW, height) - rows[0]),
                        slice(left - columns[0], min(left + WINDOW, width) - columns[0]),
                    ),
                    pixel_size=self.pixel_area(top, left),
                )
                scale = replace(scale, remark=None)

    def read_labels(self, mask: Path, frame: int | None = None) -> Raster:
        valid = self.valid()
        if self._can_place(mask):
            raster, labelled = self._placed(mask)
            valid = labelled if valid is None else labelled & valid
        else:
            raster = decode(mask)
        if valid is None or valid.all() or raster.pixels.shape[:2] != valid.shape:
            return raster
        # Colours stand in for a palette's indices, which have no room for a negative value.
        values = raster.pixels if raster.palette is None else raster.palette[raster.pixels][..., :3]
        values = values.astype(np.result_type(values.dtype, np.int16))
        values[~valid] = UNLABELLED
        return replace(raster, pixels=values, palette=None)

    def label_shape(self, mask: Path) -> tuple[int, int]:
        return self.shape if self._can_place(mask) else super().label_shape(mask)

    def result_name(self, stem: str) -> str:
        return stem + self.path.suffix

    @contextmanager
    def writing(
        self, path: Path, dtype: DTypeLike, no_data: int | None = None, palette: Palette | None = None
    ) -> Iterator[Write]:
        """Without a value for `no_data`, those pixels are 0 and are marked in a mask inside the file."""
        points, their_crs = self._control_points
        place = {"gcps": points, "crs": their_crs} if points else {"transform": self.transform, "crs": self.crs}
        size = {"height": self.shape[0], "width": self.shape[1], "count": 1, "dtype": np.dtype(dtype).name}
        layout = {"driver": "GTiff", "tiled": True, "compress": "deflate", "bigtiff": "if_safer"}
        with self._settings():
            file = self._rasterio.open(path.absolute(), "w", nodata=no_data, **place, **size, **layout)

        def write(plane: Plane, values: np.ndarray) -> None:
            values = values[plane.core]
            valid = np.ones(values.shape, bool) if plane.valid is None else plane.valid[plane.core]
            top, left = (corner + core.start for corner, core in zip(plane.corner, plane.core, strict=True))
            window = (top, top + values.shape[0]), (left, left + values.shape[1])
            with self._settings():
                file.write(np.where(valid, values, np.array(no_data or 0, dtype)), 1, window=window)
                if no_data is None:
                    file.write_mask(valid, window=window)

        try:
            if palette:
                file.write_colormap(1, dict(enumerate(palette)))
            yield write
        finally:
            with self._settings():
                file.close()

    @property
    def is_on_earth(self) -> bool:
        return bool(self.crs) and (self.crs.is_projected or self.crs.is_geographic)

    def pixel_area(self, row: float, column: float) -> float | None:
        """In square metres. Where it varies, it is that of the middle of the pixel's window."""
        if not self.is_on_earth:
            return None
        step = WINDOW if self.is_windowed else max(self.shape)
        starts = (int(place // step) * step for place in (row, column))
        row, column = ((start + min(start + step, side)) / 2 for start, side in zip(starts, self.shape, strict=True))
        return pixel_area(self.crs, self.transform, row, column)

    def regions(self, with_zero: bool) -> Iterator[tuple[int, list[np.ndarray]]]:
        """Each connected region of one value: that value, and its outline and holes as (N, 2) columns and rows."""
        from rasterio.features import shapes

        with self._settings(), self._open(self.path) as file:
            band = self._rasterio.band(file, 1)
            # The background of a scene would be one polygon with a hole for each region.
            wanted = None if with_zero or band.dtype != "uint8" else band
            for outline, value in shapes(band, wanted):
                yield int(value), [coordinates_of(~self.transform, np.array(ring)) for ring in outline["coordinates"]]

    def _settings(self) -> Any:
        # Listing a folder of many tiles for each of them would take longer than reading them.
        return self._rasterio.Env(
            GDAL_CACHEMAX=_GDAL_CACHE_BYTES, GDAL_TIFF_INTERNAL_MASK=True, GDAL_DISABLE_READDIR_ON_OPEN=True
        )

    @contextmanager
    def _reading(self, path: Path | None = None) -> Iterator[None]:
        with naming_damage(path or self.path), self._settings():
            yield

    def _open(self, path: Path) -> Any:
        return self._rasterio.open(path.absolute(), driver="GTiff")

    def _open_all(self, stack: ExitStack) -> list[Any]:
        files = []
        for path in (self.path, *self.siblings):
            with self._reading(path):
                files.append(self._open(path))
            stack.callback(files[-1].close)
            if (files[-1].shape, files[-1].transform) != (self.shape, self.transform):
                raise InputError(f"{path}: is a channel of {self.path.name}, but has another size or place")
        return files

    def _read_whole(self) -> tuple[Raster, np.ndarray | None]:
        if self.is_windowed:
            raise InputError(
                f"{self.path}: larger than the limit of {MAX_PIXELS:,} pixels for labelled images; cut it into tiles"
            )
        with ExitStack() as stack:
            return self._read(self._open_all(stack))

    def _read(self, files: list[Any], **part: Any) -> tuple[Raster, np.ndarray | None]:
        """The bands of a window or an overview, and which of its pixels have data."""
        first = files[0]
        with self._reading():
            pixels = np.moveaxis(np.concatenate([file.read(**part) for file in files]), 0, 2)
            flags = {flag.name for band in first.mask_flag_enums for flag in band}
            valid = first.read_masks(1, **part) > 0 if "per_dataset" in flags else np.ones(pixels.shape[:2], bool)
            meanings = [meaning.name for meaning in first.colorinterp]
            palette = _palette_of(first) if meanings == ["palette"] else None
        if first.nodata is not None:  # One band at that value may be a true black, so all must have it.
            valid &= (pixels != first.nodata).any(axis=2)
        if pixels.dtype.kind == "f":
            valid &= np.isfinite(pixels).any(axis=2)
        no_data = first.nodata if first.nodata is not None or valid.all() else math.nan
        has_alpha = len(files) == 1 and meanings[-1] == "alpha"
        raster = Raster(pixels[..., 0] if pixels.shape[2] == 1 else pixels, palette, False, has_alpha, no_data)
        return raster, None if valid.all() else valid

    def _plane(
        self, raster: Raster, valid: np.ndarray | None, intensity: Intensity, scale: Scale | None = None
    ) -> Plane:
        picked = pick_channels(raster, intensity.channels, str(self.path))
        scale = scale or intensity.scale_for(picked if valid is None else picked[valid], raster.no_data, str(self.path))
        rgb = three_channels(scale.to_bytes(picked, raster.no_data))
        if valid is not None:
            rgb[~valid] = 0
        return Plane(rgb, valid=valid, remark=scale.remark)

    def _scale_of_scene(self, files: list[Any], intensity: Intensity) -> Scale:
        """All windows share one scale, or their edges would show."""
        if all(file.dtypes[0] == "uint8" for file in files) and not intensity.percentiles:
            return Scale()
        raster, valid = self._read(files, out_shape=tuple(min(side, _OVERVIEW_SIDE) for side in self.shape))
        picked = pick_channels(raster, intensity.channels, str(self.path))
        return intensity.scale_for(picked if valid is None else picked[valid], raster.no_data, str(self.path))

    def _can_place(self, mask: Path) -> bool:
        return not self.transform.is_identity and is_geotiff(mask)

    def _placed(self, mask: Path) -> tuple[Raster, np.ndarray]:
        """A label raster on this image's grid, by nearest neighbour, and the pixels that it labels.

        As in a GIS, a class is its value, and a colour table is only for show.
        """
        from rasterio.vrt import WarpedVRT

        with self._reading(mask), self._open(mask) as file:
            # Where only one of them names a CRS, both are taken to share it.
            own_crs = self.crs or file.crs or "EPSG:3857"
            grid = {"crs": own_crs, "transform": self.transform, "height": self.shape[0], "width": self.shape[1]}
            bands = [index + 1 for index, meaning in enumerate(file.colorinterp) if meaning.name != "alpha"]
            options = {"src_crs": file.crs or own_crs, "src_nodata": None, "add_alpha": len(bands) == file.count}
            with WarpedVRT(file, nodata=None, tolerance=0.01, **grid, **options) as warped:
                values, labelled = np.moveaxis(warped.read(bands), 0, 2), warped.read(warped.count) != 0
            no_data, (left, bottom, right, top) = file.nodata, file.bounds
        if not labelled.any():
            raise InputError(
                f"{mask}: by its coordinates ({left:.8g}, {bottom:.8g} to {right:.8g}, {top:.8g}) "
                f"it lies outside {self.path}"
            )
        if no_data:  # Rasterising tools often tag the background, 0, as no data.
            labelled &= (values != no_data).any(axis=2)
        labelled &= np.isfinite(values).all(axis=2)
        return Raster(values[..., 0] if len(bands) == 1 else values), labelled


def _palette_of(file: Any) -> np.ndarray:
    colours = file.colormap(1)
    return np.array([colours[index] for index in range(len(colours))], np.uint8)
