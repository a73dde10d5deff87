"""Predicted regions and objects of a map as GeoJSON polygons, in longitude and latitude as RFC 7946 asks."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...io import MaskClasses
from ...io.annotations.shapes import PREDICTION_CLASSES
from ...io.containers import Container
from ...io.containers.maps.geotiff import GeoTiff
from ...io.containers.maps.ground import DEGREES, coordinates_of
from ...io.containers.masks import stored_values
from ...io.objects import Objects

# Nine decimals of a degree are a tenth of a millimetre.
_DECIMALS = 9

Polygon = list[np.ndarray]  # its outline and then its holes, each as (N, 2) columns and rows
Feature = tuple[dict[str, Any], list[Polygon]]


def write_geojson(path: Path, mask_file: Path, classes: MaskClasses) -> None:
    """A polygon for each connected region of a mask that `writing_masks` wrote, which is never whole in memory."""
    mask = GeoTiff(mask_file)
    names = dict(zip(stored_values(classes), classes.names, strict=True))
    if classes.has_background:
        del names[stored_values(classes)[0]]
    regions = mask.regions(with_zero=0 in names)
    _write(path, mask, classes, (({"class": names[value]}, [rings]) for value, rings in regions if value in names))


def write_objects_geojson(
    path: Path, image: Container, parts: Iterable[tuple[Objects, tuple[int, int]]], classes: MaskClasses
) -> None:
    """A feature for each object. `parts` pairs objects with the row and column at which their window starts."""
    assert isinstance(image, GeoTiff)
    _write(path, image, classes, _object_features(parts, classes))


def _object_features(parts: Iterable[tuple[Objects, tuple[int, int]]], classes: MaskClasses) -> Iterator[Feature]:
    from rasterio import Affine
    from rasterio.features import shapes

    number = 0
    for objects, (top, left) in parts:
        for mask, label, score in zip(objects.masks(), objects.classes.tolist(), objects.scores.tolist(), strict=True):
            number += 1
            if mask.patch.any():
                corner = Affine.translation(left + mask.left, top + mask.top)
                outlines = shapes(mask.patch.astype(np.uint8), np.ascontiguousarray(mask.patch), transform=corner)
                polygons = [list(map(np.array, outline["coordinates"])) for outline, _ in outlines]
                yield {"number": number, "class": classes.names[label], "score": round(score, 4)}, polygons


def _write(path: Path, image: GeoTiff, classes: MaskClasses, features: Iterable[Feature]) -> None:
    """Features are written as they come, since a scene may have millions."""
    opening = json.dumps({"type": "FeatureCollection", PREDICTION_CLASSES: classes.to_dict()})
    with path.open("w") as file:
        file.write(opening.removesuffix("}") + ', "features": [')
        for index, (properties, polygons) in enumerate(features):
            file.write(("," if index else "") + "\n" + json.dumps(_feature(image, properties, polygons)))
        file.write("\n]}\n")


def _feature(image: GeoTiff, properties: dict[str, Any], polygons: list[Polygon]) -> dict[str, Any]:
    pixels = sum(
        abs(_signed_area(outline)) - sum(abs(_signed_area(hole)) for hole in holes) for outline, *holes in polygons
    )
    column, row = polygons[0][0].mean(axis=0)
    pixel_area = image.pixel_area(row, column)
    area = {"area_m2": round(round(pixels) * pixel_area, 6)} if pixel_area else {"area_pixels": round(pixels)}
    placed = [[_placed(image, ring, is_hole=index > 0) for index, ring in enumerate(rings)] for rings in polygons]
    geometry = (
        {"type": "MultiPolygon", "coordinates": placed} if placed[1:] else {"type": "Polygon", "coordinates": placed[0]}
    )
    return {"type": "Feature", "properties": properties | area, "geometry": geometry}


def _placed(image: GeoTiff, ring: np.ndarray, is_hole: bool) -> list[list[float]]:
    """Outlines run anticlockwise, and holes clockwise."""
    from rasterio.warp import transform

    points = coordinates_of(image.transform, ring)
    if image.is_on_earth:
        points = np.transpose(transform(image.crs, DEGREES, *points.T))
    return (points[::-1] if (_signed_area(points) > 0) == is_hole else points).round(_DECIMALS).tolist()


def _signed_area(ring: np.ndarray) -> float:
    x, y = (ring - ring[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2
