import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.inference.writers.geojson import write_geojson, write_objects_geojson
from sam_isa_plugins.io import Intensity, MaskClasses
from sam_isa_plugins.io.containers import open_container
from sam_isa_plugins.io.containers.maps.geojson import GEOJSON, SHARED, geojson_footprint
from sam_isa_plugins.io.containers.masks import writing_masks
from sam_isa_plugins.io.objects import Objects
from support.containers import NORTH, UTM, WEST, save_map
from support.pictures import draw_photo, save

rasterio = pytest.importorskip("rasterio")
from rasterio.features import rasterize  # noqa: E402
from rasterio.warp import transform_geom  # noqa: E402

PHOTO = draw_photo(shape=(24, 32))
CLASSES = MaskClasses(("background", "roof", "pool"), (0, 1, 2))
VALUES = {"roof": 1, "pool": 2, "object": 1, "__ignore__": 255}


def ring(left, top, right, bottom):
    """Around those pixels of the test's maps, in UTM."""
    corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    return [(WEST + column / 2, NORTH - row / 2) for column, row in corners]


def save_labels(path, geometries, crs=UTM, stated=None, properties=None):
    placed = [transform_geom(UTM, crs, geometry) for geometry in geometries]
    features = [{"type": "Feature", "properties": properties, "geometry": geometry} for geometry in placed]
    named = {"crs": {"type": "name", "properties": {"name": stated}}} if stated else {}
    path.write_text(json.dumps({"type": "FeatureCollection", **named, "features": features}))
    return path


def drawn(labels, image, entry=""):
    return GEOJSON.read(labels, entry, image, lambda: open_container(image).shape[::-1])


YARD = {"type": "Polygon", "coordinates": [ring(-5, 2, 12, 14), ring(4, 5, 8, 9)]}
TRUTH = np.zeros((24, 32), np.uint8)
TRUTH[2:14, :12] = 1
TRUTH[5:9, 4:8] = 0


@pytest.mark.parametrize(
    ("crs", "stated"),
    [
        (UTM, "urn:ogc:def:crs:EPSG::32616"),
        (UTM, None),
        ("EPSG:4326", None),
        ("EPSG:4326", "urn:ogc:def:crs:OGC:1.3:CRS84"),
        ("EPSG:3857", "EPSG:3857"),
    ],
)
def test_polygons_in_any_crs_land_on_their_pixels(crs, stated, tmp_path):
    image = save_map(tmp_path / "a.tif", PHOTO)
    labels = save_labels(tmp_path / "a.geojson", [YARD], crs, stated, {"Class": "roof", "name": "12"})
    drawing = drawn(labels, image)
    assert [shape.label for shape in drawing.shapes] == ["roof"] and np.array_equal(drawing.paint(VALUES), TRUTH)
    if crs != UTM or stated:
        assert geojson_footprint(labels) == pytest.approx(open_container(image).footprint, abs=2e-4)


@pytest.mark.parametrize("stated", [None, "EPSG:32617", "EPSG:1", "a file"])
def test_labels_with_a_wrong_crs_get_one_line(stated, tmp_path):
    labels = save_labels(tmp_path / "a.geojson", [YARD], "EPSG:3857", stated)
    with pytest.raises(InputError, match=r"^[^\n]*a\.geojson: [^\n]+$"):
        drawn(labels, save_map(tmp_path / "a.tif", PHOTO))


def test_what_labels_no_pixel_is_named_and_no_data_is_ignored(tmp_path):
    others = [
        {"type": "LineString", "coordinates": ring(0, 0, 5, 5)},
        {"type": "Polygon", "coordinates": [ring(40, 0, 50, 9)]},
    ]
    labels = save_labels(tmp_path / "a.geojson", [YARD, *others])
    pixels = PHOTO.clip(1)
    pixels[:4] = 0
    drawing = drawn(labels, save_map(tmp_path / "a.tif", pixels, nodata=0))
    assert [entry for _, entry, _ in drawing.skipped] == ["feature 2", "feature 3"]
    assert (drawing.paint(VALUES)[:4] == 255).all() and np.array_equal(drawing.paint(VALUES)[4:], TRUTH[4:])
    assert not drawn(labels, save_map(tmp_path / "east.tif", PHOTO, WEST + 500), SHARED).shapes


def test_on_a_plain_picture_coordinates_are_pixels(tmp_path):
    square = {"type": "Polygon", "coordinates": [[[2, 3], [6, 3], [6, 5], [2, 5], [2, 3]]]}
    labels = save_labels(tmp_path / "a.geojson", [square], properties={"classification": {"name": "pool"}})
    painted = drawn(labels, save(tmp_path / "a.png", PHOTO)).paint(VALUES)
    assert (painted[3:5, 2:6] == 2).all() and np.count_nonzero(painted) == 8


@given(seed=st.integers(0, 999))
def test_written_polygons_are_the_mask_to_gdal_and_to_us(tmp_path_factory, seed):
    folder, labels = tmp_path_factory.mktemp("polygons"), np.random.default_rng(seed).integers(0, 3, (3, 4), np.uint8)
    labels = labels.repeat(8, 0).repeat(8, 1)
    labels[2:4, 2:4] = 0
    image = open_container(save_map(folder / "a.tif", PHOTO))
    with writing_masks(image, folder / "mask.tif", CLASSES) as write:
        write(next(image.planes(Intensity())), labels)
    write_geojson(path := folder / "a.geojson", folder / "mask.tif", CLASSES)
    features = json.loads(path.read_text())["features"]
    shapes = [
        (transform_geom("OGC:CRS84", UTM, one["geometry"]), VALUES[one["properties"]["class"]]) for one in features
    ]
    assert np.array_equal(rasterize(shapes, labels.shape, transform=image.transform), labels)
    assert sum(one["properties"]["area_m2"] for one in features) == np.count_nonzero(labels) / 4
    assert np.array_equal(drawn(path, image.path).paint(VALUES), labels)


def test_touching_objects_stay_apart(tmp_path):
    numbers = np.zeros((10, 12), np.uint16)
    numbers[1:5, 1:4], numbers[1:5, 4:8], numbers[7:9, 9:11] = 1, 2, 2
    image = open_container(save_map(tmp_path / "a.tif", PHOTO))
    objects = Objects.from_numbered(numbers, [1, 2], [0.9, 0.6])
    write_objects_geojson(path := tmp_path / "a.geojson", image, [(objects, (5, 7))], CLASSES)
    assert [one["properties"] for one in json.loads(path.read_text())["features"]] == [
        {"number": 1, "class": "roof", "score": 0.9, "area_m2": 3},
        {"number": 2, "class": "pool", "score": 0.6, "area_m2": 5},
    ]
    assert np.array_equal(drawn(path, image.path).paint(VALUES)[5:15, 7:19], numbers)
