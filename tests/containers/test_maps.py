import math

import numpy as np
import pytest

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.inference.saved import read_saved_labels
from sam_isa_plugins.io import BINARY, IGNORE, Intensity, MaskClasses, Sample
from sam_isa_plugins.io.containers import open_container
from sam_isa_plugins.io.containers.maps import geotiff
from sam_isa_plugins.io.containers.masks import writing_masks
from support.containers import NORTH, UTM, WEST, cut_short, save_map
from support.pictures import draw_labels, draw_photo, save

rasterio = pytest.importorskip("rasterio")
PHOTO, LABELS = draw_photo(), draw_labels()
DEEP = PHOTO.astype(np.uint16) * 8 + 1


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "int32", "float32", "float64"])
@pytest.mark.parametrize(("compress", "interleave"), [("lzw", "band"), ("zstd", "pixel"), ("packbits", "band")])
def test_every_compression_and_sample_type(dtype, compress, interleave, tmp_path):
    path = save_map(tmp_path / "a.tif", PHOTO.astype(dtype), compress=compress, interleave=interleave)
    assert np.array_equal(open_container(path).pixels(None, Intensity(span=(0, 255))), PHOTO)


@pytest.mark.parametrize(("west", "north", "zoom"), [(0, 0, 1), (-8, 4, 1), (10, -6, 1), (-8, 4, 2)])
def test_a_label_raster_is_placed_by_its_coordinates(west, north, zoom, tmp_path):
    image = open_container(save_map(tmp_path / "a.tif", PHOTO))
    finer = LABELS.repeat(zoom, 0).repeat(zoom, 1)
    mask = save_map(tmp_path / "mask.tif", finer, WEST + west, NORTH + north, 0.5 / zoom, nodata=0)
    canvas = np.pad(LABELS.astype(int), 50, constant_values=-1)
    expected = canvas[50 + 2 * north :, 50 - 2 * west :][:96, :128]
    assert np.array_equal(image.read_labels(mask).pixels, expected)
    assert image.label_shape(mask) == (96, 128)


def test_a_label_raster_in_another_crs_is_reprojected_and_one_elsewhere_refused(tmp_path):
    from rasterio.warp import transform

    image = open_container(save_map(tmp_path / "a.tif", PHOTO))
    rows, columns = np.mgrid[:200, :250]
    (west,), (north,) = transform(UTM, "EPSG:3857", [WEST - 5], [NORTH + 5])
    xs, ys = transform("EPSG:3857", UTM, (west + (columns + 0.5) * 0.4).ravel(), (north - (rows + 0.5) * 0.4).ravel())
    disc = (np.hypot(np.subtract(xs, WEST + 20), np.subtract(ys, NORTH - 25)) < 15).reshape(rows.shape).astype(np.uint8)
    placed = image.read_labels(save_map(tmp_path / "mask.tif", disc, west, north, 0.4, "EPSG:3857")).pixels
    distance = np.hypot(rows[:96, :128] + 0.5 - 50, columns[:96, :128] + 0.5 - 40)
    assert (placed[distance < 29] == 1).all() and (placed[distance > 31] == 0).all()
    with pytest.raises(InputError, match=r"far\.tif: by its coordinates .* lies outside .*a\.tif"):
        image.read_labels(save_map(tmp_path / "far.tif", LABELS, crs="EPSG:32617"))


@pytest.mark.parametrize(
    ("dtype", "fill", "tag"), [("uint16", 0, 0), ("int16", -9999, -9999), ("float32", np.nan, None)]
)
def test_no_data_counts_nowhere_and_stays_no_data(dtype, fill, tag, tmp_path):
    pixels = DEEP.astype(dtype)
    pixels[:20] = fill
    image = open_container(save_map(tmp_path / "a.tif", pixels, nodata=tag))
    (plane,) = image.planes(Intensity())
    (clean,) = open_container(save_map(tmp_path / "clean.tif", pixels[20:])).planes(Intensity())
    assert not plane.pixels[:20].any() and np.array_equal(plane.pixels[20:], clean.pixels)
    for mask in (save(tmp_path / "mask.png", LABELS), save_map(tmp_path / "mask.tif", LABELS)):
        labels = image.read_labels(mask).pixels
        assert (labels[:20] == -1).all() and np.array_equal(labels[20:], LABELS[20:])
    with writing_masks(image, tmp_path / "result.tif", BINARY) as write:
        write(plane, LABELS)
    with image.writing(tmp_path / "map.tif", np.uint8) as write:
        write(plane, LABELS * 255)
    for name in ("result.tif", "map.tif"):
        with rasterio.open(tmp_path / name) as result:
            assert result.crs == UTM and result.transform == rasterio.Affine(0.5, 0, WEST, 0, -0.5, NORTH)
            values = result.read(1, masked=True)
        assert values.mask[:20].all() and not values.mask[20:].any()
        assert np.array_equal(values[20:], LABELS[20:] * 255)


COLOURS = ((255, 255, 255), (0, 0, 255), (255, 0, 0))


@pytest.mark.parametrize(
    ("values", "palette", "stored"),
    [((0, 1, 2), COLOURS, (0, 1, 2)), ((10, 255, 300), None, (10, 255, 300)), (COLOURS, None, (0, 1, 2))],
)
def test_a_written_mask_reads_back_as_the_same_classes(values, palette, stored, tmp_path):
    classes, labels, pixels = MaskClasses(("a", "b", "c"), values, palette=palette), draw_labels(3), DEEP.copy()
    pixels[:20] = 0
    image = open_container(save_map(tmp_path / "a.tif", pixels, nodata=0))
    with writing_masks(image, path := tmp_path / "result.tif", classes) as write:
        write(next(image.planes(Intensity())), labels)
    labels[:20] = IGNORE
    assert np.array_equal(read_saved_labels(path, classes, None), labels)
    assert np.array_equal(Sample(image.path, path).labels(MaskClasses(classes.names, stored)), labels)
    if stored == (0, 1, 2):
        with rasterio.open(path) as result:
            assert [result.colormap(1)[value][:3] for value in stored] == list(COLOURS)


def test_labels_in_colour_have_no_data_too(tmp_path):
    labels = draw_labels(3)
    mask = save_map(tmp_path / "mask.tif", np.array(COLOURS, np.uint8)[labels[20:]], north=NORTH - 10)
    labels[:20] = IGNORE
    sample = Sample(save_map(tmp_path / "a.tif", PHOTO), mask)
    assert np.array_equal(sample.labels(MaskClasses(("a", "b", "c"), COLOURS)), labels)


def test_a_scene_in_windows_is_the_scene_read_whole(tmp_path, monkeypatch):
    pixels = DEEP.copy()
    pixels[:40, :50] = 0
    (whole,) = open_container(save_map(tmp_path / "whole.tif", pixels, nodata=0)).planes(Intensity())
    for name, value in {"MAX_PIXELS": 5000, "WINDOW": 40, "MARGIN": 6}.items():
        monkeypatch.setattr(geotiff, name, value)
    scene = open_container(save_map(tmp_path / "scene.tif", pixels, nodata=0))
    counted = 0
    with scene.writing(tmp_path / "result.tif", np.uint8) as write:
        for window in scene.planes(Intensity()):
            assert max(window.pixels.shape) <= 52
            counted += window.pixels[window.core][..., 0].size
            write(window, window.pixels[..., 1])
    with rasterio.open(tmp_path / "result.tif") as result:
        assert np.array_equal(result.read(1), whole.pixels[..., 1]) and counted == 96 * 128
        assert np.array_equal(result.read_masks(1) > 0, whole.valid)
    with pytest.raises(InputError, match=r"scene\.tif: larger than the limit"):
        scene.raster()


@pytest.mark.parametrize(
    ("crs", "west", "north", "step", "area"),
    [
        (UTM, WEST, NORTH, 0.5, 0.25),
        ("EPSG:2263", 1e6, 2e5, 1, 0.3048**2),
        ("EPSG:3857", 0, 6378137 * math.asinh(math.tan(math.radians(60))), 1, 0.25),
        ("EPSG:4326", 10, 60, 1e-5, 0.558 * 1.1141),
    ],
)
def test_areas_are_in_square_metres_on_the_ground(crs, west, north, step, area, tmp_path):
    image = open_container(save_map(tmp_path / "a.tif", PHOTO, west, north, step, crs))
    assert image.unit == "m²" and next(image.planes(Intensity())).pixel_size == pytest.approx(area, rel=0.005)


@pytest.mark.parametrize("kept", [0.001, 0.6])
def test_a_truncated_map_gets_one_line_with_its_name(kept, tmp_path):
    with pytest.raises(InputError, match=r"^[^\n]*a\.tif: [^\n]+$"):
        open_container(cut_short(save_map(tmp_path / "a.tif", DEEP, compress="lzw"), kept)).raster()


def test_the_sample_maps_read_the_same_with_and_without_rasterio(real_data):
    from sam_isa_plugins.io.containers.pictures.decode import decode

    paths = list((real_data / "containers/geotiffs").iterdir())
    assert len(paths) == 4
    for path in paths:
        assert np.array_equal(open_container(path).raster().pixels, decode(path).pixels)
