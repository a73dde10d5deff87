import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import features

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import Intensity, Sample, read_header, read_image, survey, to_rgb
from support.pictures import draw_labels, draw_photo, save, save_tiff

pytestmark = pytest.mark.cross_section
RAMP = np.tile(np.linspace(0, 1, 128), (96, 1))
PHOTO = draw_photo()


def intensity_of(folder, images, **options):
    mask = save(folder / "mask.png", draw_labels())
    paths = [save_tiff(folder / f"{number}.tif", image, **options) for number, image in enumerate(images)]
    return paths, survey([Sample(path, mask) for path in paths]).intensity


@given(
    span=st.sampled_from(
        [(0, 1, "f4"), (0, 0.01, "f4"), (0, 3000, "u2"), (29000, 31000, "u2"), (-1000, 2000, "i2"), (0, 9e5, "f8")]
    ),
    odd=st.sampled_from([np.nan, np.inf, -9999.0, -3.4e38, 1e9]),
    rows=st.sampled_from([0, 40]),
)
def test_single_pixels_and_no_data_change_no_other_pixel(tmp_path_factory, span, odd, rows):
    low, high, dtype = span
    clean = (low + (high - low) * RAMP).astype(dtype)
    spoilt = clean.copy()
    if clean.dtype.kind != "f":
        odd = np.iinfo(dtype).min if odd < 0 else np.iinfo(dtype).max
    spoilt[0, 5:8] = spoilt[:rows] = -9 * high if odd == -9999 and high > 9999 else odd
    paths, intensity = intensity_of(tmp_path_factory.mktemp("ramps"), [clean, spoilt])
    first, second = (read_image(path, intensity)[50:, :, 0].astype(int) for path in paths)
    assert np.array_equal(first, second) and np.ptp(first) > 180
    assert np.corrcoef(first[0], RAMP[0])[0, 1] > 0.999


def test_a_set_has_one_range_so_a_dim_image_stays_dim(tmp_path):
    paths, intensity = intensity_of(tmp_path, [(RAMP * peak).astype("u2") for peak in (200, 3000, 4000, 60000)])
    assert intensity.span == (0, 4095)
    assert [read_image(path, intensity).max() for path in paths] == [200 >> 4, 3000 >> 4, 4000 >> 4, 255]
    assert np.array_equal(to_rgb((RAMP * 200).astype("u2"), intensity), read_image(paths[0], intensity))


def test_other_depths_of_one_photograph_in_one_set(tmp_path):
    paths, intensity = intensity_of(
        tmp_path, [PHOTO, PHOTO.astype("u2") * 257, PHOTO / np.float32(255)], photometric="rgb"
    )
    assert all(np.array_equal(read_image(path, intensity), PHOTO) for path in paths)


def test_a_declared_no_data_value_is_black(tmp_path):
    image = (RAMP * 4000).astype("u2")
    image[:10] = 5000
    (path,), intensity = intensity_of(tmp_path, [image], extratags=[(42113, "s", 0, "5000", True)])
    assert intensity.span == (0, 4095) and not read_image(path, intensity)[:10].any()


STACK = np.random.default_rng(0).integers(0, 256, (5, 24, 32), np.uint8)
STACKS = {
    "imagej": lambda stack: (stack, dict(imagej=True, metadata={"axes": "CYX"})),
    "imagej with depth": lambda stack: (np.stack([stack, 0 * stack]), dict(imagej=True, metadata={"axes": "ZCYX"})),
    "ome": lambda stack: (stack, dict(ome=True, photometric="minisblack", metadata={"axes": "CYX"})),
    "array": lambda stack: (stack, dict(photometric="minisblack")),
    "array, channels last": lambda stack: (stack.transpose(1, 2, 0), dict(photometric="minisblack")),
    "bands": lambda stack: (
        stack.transpose(1, 2, 0),
        dict(photometric="minisblack", planarconfig="contig", metadata=None),
    ),
    "planes": lambda stack: (stack, dict(photometric="minisblack", planarconfig="separate", metadata=None)),
}


@pytest.mark.parametrize("form", STACKS)
@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_channels_go_by_the_files_axes(form, count, tmp_path):
    pixels, options = STACKS[form](STACK[:count])
    path = save_tiff(tmp_path / "stack.tif", pixels, **options)
    assert (read_header(path).width, read_header(path).height) == (32, 24)
    if count > 3:
        with pytest.raises(InputError, match=rf"stack\.tif: has {count} channels.*--channels"):
            read_image(path)
    else:
        assert np.array_equal(read_image(path), np.dstack([*STACK[:count], 0 * STACK[0]])[..., :3])
    assert np.array_equal(read_image(path, Intensity((count - 1,))), np.dstack([STACK[count - 1]] * 3))
    with pytest.raises(InputError, match=f"has no channel {count}"):
        read_image(path, Intensity((0, count)))


def test_of_several_frames_the_first_is_taken(tmp_path):
    path = save_tiff(tmp_path / "film.tif", STACK, imagej=True, metadata={"axes": "TYX"})
    assert np.array_equal(read_image(path)[..., 0], STACK[0])


def test_the_misread_samples(real_data):
    folder = real_data / "misread"
    truth = read_image(folder / "truth.png")[..., 0] > 0
    for name in ("imagej-channels.tif", "two-channels.tif"):
        assert np.array_equal(read_image(folder / "images" / name)[..., 1] > 0, truth)
    for name in ("no-data.tif", "glint.tif", *(["ramp.avif"] if "avif" in features.get_supported() else [])):
        np.testing.assert_allclose(read_image(folder / "images" / name)[50, :, 0], 255 * RAMP[0], atol=2)
    plain, hot = (read_image(folder / f"images/12-bit{ending}.png") for ending in ("", "-hot-pixel"))
    assert np.count_nonzero(plain != hot) == 3 and plain.max() == 3000 >> 4
