import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import features

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import Intensity, read_header, read_image, to_rgb
from sam_isa_plugins.io.containers import open_container
from sam_isa_plugins.io.intensity_of_set import settle_intensity
from support.pictures import draw_photo, save_tiff

pytestmark = pytest.mark.cross_section
RAMP = np.tile(np.linspace(0, 1, 128), (96, 1))
PHOTO = draw_photo()


def settled(training, others=()):
    def measured(paths):
        return [one.brightness(one.raster(), None, None) for one in map(open_container, paths)]

    return settle_intensity(measured(training), Intensity(), measured(others))


def intensity_of(folder, images, **options):
    paths = [save_tiff(folder / f"{number}.tif", image, **options) for number, image in enumerate(images)]
    return paths, settled(paths)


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


def test_images_of_like_brightness_share_a_range_so_a_dim_one_stays_dim(tmp_path):
    paths, intensity = intensity_of(tmp_path, [(RAMP * peak).astype("u2") for peak in (1600, 3000, 4000)])
    assert intensity == Intensity(span=(0, 4095))
    assert [read_image(path, intensity).max() for path in paths] == [1600 >> 4, 3000 >> 4, 4000 >> 4]
    assert np.array_equal(to_rgb((RAMP * 1600).astype("u2"), intensity), read_image(paths[0], intensity))


def test_only_training_images_set_the_range(tmp_path):
    (*training, brighter), _ = intensity_of(tmp_path, [(RAMP * peak).astype("u2") for peak in (900, 1000, 2000)])
    assert settled(training, [brighter]).span == (0, 1000)


def test_a_frame_with_nothing_in_it_is_not_stretched_into_noise(tmp_path):
    empty = np.random.default_rng(0).integers(100, 120, RAMP.shape).astype("u2")
    paths, intensity = intensity_of(
        tmp_path, [empty, *(empty + (RAMP > 0.8) * np.uint16(peak) for peak in (3000, 3500))]
    )
    assert np.ptp(read_image(paths[0], intensity)) <= 2


@given(gain=st.floats(5, 1e4))
def test_images_that_differ_widely_are_each_scaled_by_their_own_percentiles(tmp_path_factory, gain):
    image = PHOTO[..., 0].astype("f4") + 20
    paths, intensity = intensity_of(tmp_path_factory.mktemp("gains"), [image, 1.2 * image, gain * image])
    assert intensity == Intensity(percentiles=(0.5, 99.5)) == Intensity.from_dict(intensity.to_dict())
    expected = np.interp(image, np.percentile(image, (0.5, 99.5)), (0, 255))
    for rgb in (*(read_image(path, intensity) for path in paths), to_rgb(PHOTO[..., 0], intensity)):
        np.testing.assert_allclose(rgb[..., 0], expected, atol=1.01)


def test_what_earlier_models_stored_means_the_same():
    stored = {"channels": [1], "range": [0, 4095]}
    assert Intensity.from_dict(stored).to_dict() == stored
    assert np.array_equal(to_rgb(PHOTO.astype("u2") * 8, Intensity.from_dict(stored))[..., 0], PHOTO[..., 1] >> 1)


@pytest.mark.parametrize(
    ("low", "high", "remark", "levels"),
    [
        (1600, 2100, "scaled by its own", (0, 255)),
        (100, 600, "scaled by its own", (0, 255)),
        (1000, 1700, "of it is clipped to white", (0, 255)),
        (1000, 1010, "nearly black", (0, 5)),
    ],
)
def test_an_image_outside_the_models_range_is_never_clipped_unsaid(low, high, remark, levels, tmp_path):
    image, intensity = (low + (high - low) * RAMP).astype("u2"), Intensity(span=(1000, 1500))
    (plane,) = open_container(save_tiff(tmp_path / "later.tif", image)).planes(intensity)
    assert "later.tif" in plane.remark and remark in plane.remark
    assert (plane.pixels.min(), plane.pixels.max()) == levels
    with pytest.warns(UserWarning, match=remark):
        assert np.array_equal(to_rgb(image, intensity), plane.pixels)


def test_one_picture_in_three_bit_depths_looks_the_same(real_data):
    first, *others = (
        read_image(real_data / f"misleading/bit-depths/{name}.tif") for name in ("a8", "a16_x16", "a16_x20")
    )
    assert np.array_equal(first, others[0])
    assert others[1].mean() == pytest.approx(first.mean(), rel=0.2)


def test_a_bright_patient_turns_no_slice_black_or_white(real_data):
    folder = real_data / "misleading/mri-slices"
    every = sorted(folder.glob("*/images/*"))
    training = sorted(folder.glob("train/images/*"))
    assert settled(training).span and settled(training, every).percentiles
    for intensity in (settled(training), settled(training, every)):
        assert all(50 < np.median(read_image(path, intensity)) < 200 for path in every)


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


def test_a_stack_never_passes_for_its_first_slice(tmp_path):
    with pytest.raises(InputError, match=r"film\.tif: is a stack of 5 slices"):
        read_image(save_tiff(tmp_path / "film.tif", STACK, imagej=True, metadata={"axes": "TYX"}))


def test_the_misread_samples(real_data):
    folder = real_data / "misread"
    truth = read_image(folder / "truth.png")[..., 0] > 0
    for name in ("imagej-channels.tif", "two-channels.tif"):
        assert np.array_equal(read_image(folder / "images" / name)[..., 1] > 0, truth)
    for name in ("no-data.tif", "glint.tif", *(["ramp.avif"] if "avif" in features.get_supported() else [])):
        np.testing.assert_allclose(read_image(folder / "images" / name)[50, :, 0], 255 * RAMP[0], atol=2)
    plain, hot = (read_image(folder / f"images/12-bit{ending}.png") for ending in ("", "-hot-pixel"))
    assert np.count_nonzero(plain != hot) == 3 and plain.max() == 3000 >> 4
