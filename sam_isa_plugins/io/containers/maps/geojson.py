"""GeoJSON labels, placed on an image by their coordinates. One file may serve many images."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ....errors import InputError
from ...annotations.categories import LABELME_IGNORE
from ...annotations.label_format import LabelFormat, parsed_once
from ...annotations.shapes import UNNAMED, Drawing, Shape, Size, Skipped, label_of, naming, predicted_classes
from ...labels.classes import MaskClasses
from ...text import read_json
from ..base import Bounds, naming_damage, require_library
from ..opening import open_container
from ..pictures.decode import WARNING_FILTERS
from .geotiff import GeoTiff
from .ground import DEGREES, coordinates_of

# The entry of a sample whose file also labels other images, so that it may well have no shape near this one.
SHARED = "shared"
# The first of these properties that a file has, in any letter case, names its features' classes.
_CLASS_PROPERTIES = ("class", "class_name", "classname", "classification", "label", "category")

Polygon = list[np.ndarray]  # its outline and then its holes, each as (N, 2) x and y


@dataclass(frozen=True)
class _Feature:
    entry: str
    label: str
    polygons: list[Polygon]


@dataclass(frozen=True)
class _Layer:
    """`crs` is None where the file names none and its numbers can't be degrees. It then shares the image's."""

    features: list[_Feature]
    boxes: np.ndarray  # (features, 4) as least x and y, then greatest x and y
    crs: str | None
    skipped: list[Skipped]
    predicted_as: MaskClasses | None

    @property
    def bounds(self) -> Bounds:
        return (*self.boxes[:, :2].min(axis=0).tolist(), *self.boxes[:, 2:].max(axis=0).tolist())


def geojson_footprint(path: Path) -> Bounds | None:
    """Where a file's polygons lie, in degrees. None if it has none, or doesn't say what its coordinates mean."""
    layer = parsed_once(path, _parse)
    if not layer.features or not layer.crs:
        return None
    return _bounds_in(DEGREES, layer.crs, layer.bounds, path)


def geojson_entries(path: Path) -> list[str]:
    """What messages call each of a file's polygons, so that those that lie on no image can be named."""
    return [feature.entry for feature in parsed_once(path, _parse).features]


def _read(path: Path, entry: str, image: Path, size: Callable[[], Size]) -> Drawing:
    rasterio = require_library("rasterio", "maps", path)
    layer, container = parsed_once(path, _parse), open_container(image, axis="channels")
    drawing = Drawing(size(), skipped=list(layer.skipped), predicted_as=layer.predicted_as)
    # On a picture without a place the coordinates are pixels, as QuPath writes them.
    crs, to_pixels, bounds = None, rasterio.Affine.identity(), (0, 0, *map(float, drawing.size))
    if isinstance(container, GeoTiff):
        crs, to_pixels, bounds = container.crs, ~container.transform, container.bounds
    is_reprojected = bool(crs and layer.crs)
    west, south, east, north = _bounds_in(layer.crs, crs, bounds, path) if is_reprojected else bounds
    is_near = (layer.boxes[:, 2:] > (west, south)).all(axis=1) & (layer.boxes[:, :2] < (east, north)).all(axis=1)
    if layer.features and not is_near.any() and entry != SHARED:
        raise InputError(
            f"{path}: by its coordinates, taken as {layer.crs or 'those of the image'}, "
            f"all of it lies outside {image}; check the CRS that it was saved in"
        )

    def in_pixels(ring: np.ndarray) -> np.ndarray:
        from rasterio.warp import transform

        return coordinates_of(to_pixels, np.transpose(transform(layer.crs, crs, *ring.T)) if is_reprojected else ring)

    for feature in (layer.features[index] for index in np.flatnonzero(is_near)):
        with naming_damage(path):
            shape = _shape(feature, [list(map(in_pixels, polygon)) for polygon in feature.polygons], drawing.size)
        if shape.patch.any() or entry != SHARED:
            with drawing.reading(path, feature.entry) as shapes:
                shapes.append(shape)
    if entry != SHARED:
        outside = (layer.features[index].entry for index in np.flatnonzero(~is_near))
        drawing.skipped += [Skipped(path, name, "lies outside the image") for name in outside]
    drawing = drawing.with_smaller_on_top()
    if (valid := container.valid()) is not None:
        drawing.shapes.append(Shape(LABELME_IGNORE, 0, 0, ~valid))
    return drawing


def _shape(feature: _Feature, polygons: list[Polygon], size: Size) -> Shape:
    """A pixel belongs to a polygon if its centre does, as in GDAL."""
    from rasterio import Affine
    from rasterio.features import rasterize

    points = np.concatenate([polygon[0] for polygon in polygons])
    left, top = np.floor(points.min(axis=0)).clip(0, np.subtract(size, 1)).astype(int).tolist()
    right, bottom = np.ceil(points.max(axis=0)).clip((left + 1, top + 1), size).astype(int).tolist()
    geometries = [{"type": "Polygon", "coordinates": [ring.tolist() for ring in polygon]} for polygon in polygons]
    with WARNING_FILTERS:  # rasterio silences a warning of its own in there.
        patch = rasterize(
            geometries, (bottom - top, right - left), transform=Affine.translation(left, top), dtype="uint8"
        )
    return Shape(feature.label, left, top, patch.view(bool))


def _bounds_in(target: Any, source: Any, bounds: Any, path: Path) -> Bounds:
    require_library("rasterio", "maps", path)
    from rasterio.warp import transform_bounds

    with naming_damage(path):
        return transform_bounds(source, target, *bounds)


def _parse(path: Path) -> _Layer:
    content = read_json(path)
    if not _is_geojson(content):
        raise InputError(f"{path}: is no GeoJSON file, which holds a FeatureCollection")
    with naming(str(path)):
        content = {"features": content} if isinstance(content, list) else content
        stored = [content] if content.get("type") == "Feature" else content["features"]
        properties = [{key.lower(): value for key, value in (one.get("properties") or {}).items()} for one in stored]
        crs = _stated_crs(content)
    class_property = next((key for key in _CLASS_PROPERTIES if any(one.get(key) for one in properties)), "")
    features, skipped = [], []
    for number, (feature, own) in enumerate(zip(stored, properties, strict=True), 1):
        with naming(f"{path}: feature {number}"):
            if polygons := _polygons(feature.get("geometry")):
                features.append(_Feature(f"feature {number}", _label(own.get(class_property)), polygons))
            else:
                skipped.append(Skipped(path, f"feature {number}", "is no polygon; give lines and points a buffer"))
    outlines = (np.concatenate([polygon[0] for polygon in feature.polygons]) for feature in features)
    boxes = np.array([(*points.min(axis=0), *points.max(axis=0)) for points in outlines]).reshape(-1, 4)
    could_be_degrees = (np.abs(boxes) <= (180, 90, 180, 90)).all()
    return _Layer(features, boxes, crs or (DEGREES if could_be_degrees else None), skipped, predicted_classes(content))


def _stated_crs(content: Mapping[str, Any]) -> str | None:
    """Only a registry's code is taken, since GDAL would also open a file or an address that stands there."""
    if not content.get("crs"):
        return None
    name = str(content["crs"]["properties"]["name"])
    if name.endswith("CRS84"):
        return DEGREES
    code = name.replace("/", ":").rpartition(":")[2]
    authority = next((known for known in ("EPSG", "ESRI") if known in name.upper()), None)
    if not authority or not code.isdecimal():
        raise ValueError(f"its CRS, {name!r}, is no EPSG code")
    return f"{authority}:{code}"


def _polygons(geometry: Mapping[str, Any] | None) -> list[Polygon]:
    if geometry and geometry["type"] == "GeometryCollection":
        return [polygon for part in geometry["geometries"] for polygon in _polygons(part)]
    if not geometry or geometry["type"] not in ("Polygon", "MultiPolygon"):
        return []
    stored = [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]
    return [[_ring(ring) for ring in rings if len(ring) > 2] for rings in stored if rings and len(rings[0]) > 2]


def _ring(points: list[list[float]]) -> np.ndarray:
    """Closed, and without heights."""
    ring = np.array([point[:2] for point in (*points, points[0])], float)
    if ring.shape[1] != 2 or not np.isfinite(ring).all():
        raise ValueError("has a coordinate that is missing, NaN or infinite")
    return ring


def _label(value: Any) -> str:
    value = value.get("name") if isinstance(value, dict) else value  # QuPath's classification has a colour too.
    return UNNAMED if value in (None, "") else label_of(value)


def _is_geojson(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and first.get("type") in ("FeatureCollection", "Feature")


def _recognises(path: Path) -> bool:
    if path.suffix.lower() == ".geojson":
        return True
    with naming_damage(path), path.open("rb") as file:
        return b'"FeatureCollection"' in file.read(256)


GEOJSON = LabelFormat("GeoJSON", (".geojson", ".json"), _recognises, _read)
