"""Places and sizes on the ground."""

from functools import lru_cache
from typing import Any

import numpy as np

DEGREES = "EPSG:4326"
# A projection that is true to this share keeps its own figure, which is the one that a GIS shows for it.
_TRUE_TO_SCALE = 0.01


def coordinates_of(transform: Any, points: np.ndarray) -> np.ndarray:
    """Applies an affine transform to (N, 2) points, which are x and y, or column and row."""
    matrix = np.reshape(tuple(transform)[:6], (2, 3))
    return points @ matrix[:, :2].T + matrix[:, 2]


@lru_cache(maxsize=1024)
def pixel_area(crs: Any, transform: Any, row: float, column: float) -> float:
    """In square metres. In degrees, and in projections such as Web Mercator, it depends on where the pixel is."""
    from rasterio.warp import transform as reproject

    xs, ys = coordinates_of(transform, np.add((column, row), [(0, 0), (1, 0), (0, 1)])).T.tolist()
    (longitude,), (latitude,) = reproject(crs, DEGREES, xs[:1], ys[:1])
    equal_area = f"+proj=laea +lat_0={latitude} +lon_0={longitude} +datum=WGS84"
    true = abs(float(np.linalg.det(np.diff(reproject(crs, equal_area, xs, ys)))))
    if not crs.is_projected:
        return true
    nominal = abs(transform.determinant) * crs.linear_units_factor[1] ** 2
    return nominal if abs(nominal - true) < _TRUE_TO_SCALE * true else true
