from itertools import combinations

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import BINARY, IGNORE, Sample, find_layout, read_labels, survey
from support.annotations import classes_of
from support.pictures import MASK_FORMS, VOC_COLOURS, agree_off_the_edges, draw_labels, draw_photo, paint, save

BRIGHT = [(0, 0, 0), (0, 0, 255), (0, 255, 0), (255, 0, 0), (255, 255, 0), (255, 255, 255)]


def write(folder, masks, suffix=".png", **options):
    return [save(folder / f"{number}{suffix}", mask, **options) for number, mask in enumerate(masks)]


def drawings(classes, count=3, shape=(96, 256)):
    return [draw_labels(classes, seed, shape) for seed in range(count)]


@pytest.mark.parametrize("count", [3, 6])
@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (range(6), np.uint8),
        ([0, 50, 100, 150, 200, 255], np.uint8),
        (range(0, 6000, 1000), np.uint16),
        (BRIGHT, np.uint8),
    ],
)
def test_clean_masks_define_their_classes(values, dtype, count, tmp_path):
    labels, values = drawings(count), tuple(values[:count])
    paths = write(tmp_path, [paint(one, values, dtype) for one in labels])
    classes = classes_of(paths)
    assert (classes.values, classes.ignore, classes.names[0]) == (values, (), "background")
    assert np.array_equal(read_labels(paths[0], classes), labels[0])


def test_voc_masks_keep_their_indices_colours_and_void(tmp_path):
    labels = drawings(6)
    labels[0][:5] = labels[2][:] = IGNORE
    paths = write(tmp_path, labels, palette={**dict(enumerate(VOC_COLOURS)), 255: (224, 224, 192)})
    paths += write(tmp_path / "bare", labels)
    classes = classes_of(paths)
    assert classes.values == tuple(range(6)) and classes.ignore
    assert np.array_equal(classes.palette, VOC_COLOURS)
    for path, expected in zip(paths, 2 * labels, strict=True):
        assert np.array_equal(read_labels(path, classes), expected)


def test_renumbered_palettes_go_by_colour(tmp_path):
    labels = draw_labels(3)
    paths = [
        save(tmp_path / f"{number}.png", paint(labels, order), dict(zip(order, BRIGHT, strict=False)))
        for number, order in enumerate([(0, 1, 2), (2, 0, 1)])
    ]
    classes = classes_of(paths)
    assert classes.values == tuple(BRIGHT[:3])
    assert all(np.array_equal(read_labels(path, classes), labels) for path in paths)


@pytest.mark.parametrize("values", [(0, 1, 2), BRIGHT[:3], (0, 100, 200)])
def test_classes_that_never_share_a_mask(values, tmp_path):
    paths = write(tmp_path, [paint(draw_labels() * label, values) for label in (1, 2)])
    assert classes_of(paths).values == tuple(values)


def test_thin_lines_and_single_pixels_are_classes(tmp_path):
    labels = draw_labels()
    labels[80], labels[90, 5] = 2, 3
    for values in ((0, 1, 2, 3), (0, 60, 128, 255), BRIGHT[:4]):
        (path,) = write(tmp_path, [paint(labels, values)])
        assert np.array_equal(read_labels(path, classes_of([path])), labels)


@pytest.mark.parametrize("count", [3, 6])
@pytest.mark.parametrize("values", [BRIGHT, sorted(map(tuple, VOC_COLOURS.tolist())), [0, 50, 100, 150, 200, 255]])
@pytest.mark.parametrize("damage", ["jpeg 75", "jpeg 95", "blur"])
def test_noise_and_soft_edges_add_no_class(damage, values, count, tmp_path):
    labels = drawings(count)
    masks = [paint(one, values) for one in labels]
    if damage == "blur":
        paths = write(tmp_path, [cv2.GaussianBlur(mask, (0, 0), 1) for mask in masks])
    else:
        paths = write(tmp_path, masks, ".jpg", quality=int(damage[-2:]))
    classes = classes_of(paths)
    assert len(classes) == count
    order = [
        np.abs(np.array(values[:count]) - value).reshape(count, -1).max(axis=1).argmin() for value in classes.values
    ]
    np.testing.assert_allclose(classes.values, np.array(values)[order], atol=4)
    for path, expected in zip(paths, labels, strict=True):
        assert np.mean(paint(read_labels(path, classes), order) == expected) > 0.99


def spoil(folder, masks, damage):
    if isinstance(damage, int):
        return write(folder, masks, ".jpg", quality=damage)
    resampling, scale = damage
    size = [round(scale * side) for side in masks[0].shape[::-1]]
    return write(folder, [Image.fromarray(mask).resize(size, resampling) for mask in masks])


FILTERS = [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS]
DAMAGE = st.integers(75, 100) | st.tuples(st.sampled_from(FILTERS), st.sampled_from([0.7, 1.3, 2, 3]))


@given(count=st.integers(3, 6), step=st.sampled_from([1, 2, 10, 20]), damage=DAMAGE)
def test_blurred_classes_that_lie_close_are_found_or_asked_for(tmp_path_factory, count, step, damage):
    labels, values = drawings(count), tuple(range(0, count * step, step))
    paths = spoil(tmp_path_factory.mktemp("close"), [paint(one, values) for one in labels], damage)
    try:
        classes = classes_of(paths)
    except InputError as error:
        assert "--classes" in str(error)
        classes = classes_of(paths, [f"{name}={value}" for name, value in zip("abcdef", values, strict=False)])
    assert classes.values == values
    found = cv2.resize(read_labels(paths[0], classes), labels[0].shape[::-1], interpolation=cv2.INTER_NEAREST)
    assert agree_off_the_edges(found, labels[0], width=17)


@given(count=st.integers(2, 4), damage=DAMAGE)
def test_blurred_indices_beside_ignore_are_not_read_as_black_and_white(tmp_path_factory, count, damage):
    labels = drawings(count)
    for one in labels:
        one[-13:] = IGNORE
    paths = spoil(tmp_path_factory.mktemp("void"), labels, damage)
    with pytest.raises(InputError, match=r"0\.\w+: can't tell (classes from noise|whether)"):
        classes_of(paths)


def test_one_foreground_in_mixed_forms_is_asked_for_and_then_two_classes(tmp_path):
    forms = ["0-255", "0-1", "1-bit", "16-bit 0-65535", "palette", "rgb dark red", "jpeg", "noisy rgb jpeg", "blurred"]
    labels = draw_labels()
    paths = [MASK_FORMS[form](tmp_path / str(number), labels) for number, form in enumerate(forms)]
    with pytest.raises(InputError, match="none shows more than one of these on black; --classes object"):
        classes_of(paths)
    for first, second in combinations(paths, 2):
        classes = classes_of([first, second], ["object"])
        assert all(agree_off_the_edges(read_labels(path, classes), labels) for path in (first, second)), (first, second)
    classes = classes_of(paths, ["object"])
    assert (classes.values, set(classes.aliases[1])) == ((0, 255), {1, 65535, (128, 0, 0)})
    assert all(agree_off_the_edges(read_labels(path, classes), labels) for path in paths)


def test_in_a_set_with_ignore_255_is_ignored_in_every_mask(tmp_path):
    labels = drawings(2)
    labels[0][:5] = IGNORE
    labels[1] *= IGNORE
    paths = write(tmp_path, labels)
    classes = classes_of(paths)
    assert (classes.values, classes.ignore) == ((0, 1), (255,))
    assert np.array_equal(read_labels(paths[1], classes), labels[1])


@pytest.mark.parametrize("stray", [1, 5, 20, 254])
def test_stray_pixels_do_not_turn_white_into_ignore_or_add_a_class(stray, tmp_path):
    labels = drawings(2)
    masks = [255 * labels[0], 255 * labels[1], 254 * labels[2]]
    masks[0][-1, :9:2] = stray
    paths = write(tmp_path, masks)
    classes = classes_of(paths, ["object"])
    assert (len(classes), classes.ignore) == (2, ()) and np.array_equal(read_labels(paths[2], classes), labels[2])
    for known in (classes, None):
        assert np.array_equal(read_labels(paths[0], known)[:-1], labels[0][:-1])


def test_two_names_overrule_one_odd_mask_among_many(tmp_path):
    paths = write(tmp_path, [255 * draw_labels(), paint(draw_labels(3), (0, 200, 255))])
    assert classes_of(paths[:1] * 30 + paths[1:], ["foreground"]) == BINARY


def test_a_frame_beside_soft_white_is_no_class(tmp_path):
    framed = draw_labels() * 255
    framed[:, :8] = 11
    assert classes_of(write(tmp_path, [framed, cv2.blur(framed, (3, 3))])) == BINARY


def test_where_it_cannot_be_told_the_names_decide(tmp_path):
    labels = 2 * draw_labels()
    labels[(cv2.dilate(labels, np.ones((3, 3), np.uint8)) > 0) & (labels == 0)] = 1
    paths = write(tmp_path, [labels])
    with pytest.raises(InputError, match=r"0\.png: can't tell whether the value 1 is a class .* --classes"):
        classes_of(paths)
    assert classes_of(paths, ["sea", "coast", "land"]).values == (0, 1, 2)
    assert classes_of(paths, ["sea", "land"]).values == (0, 2)


def test_an_enlarged_soft_edge_is_not_taken_for_classes(tmp_path):
    soft = cv2.resize(draw_labels() * 255, (32, 24), interpolation=cv2.INTER_AREA)
    paths = write(tmp_path, [np.kron(soft, np.ones((8, 8), np.uint8))])
    with pytest.raises(InputError, match="--classes"):
        classes_of(paths)
    assert classes_of(paths, ["foreground"]) == BINARY


def test_numbered_objects_need_names(tmp_path):
    cells = np.kron(np.arange(100, dtype=np.uint8).reshape(10, 10), np.ones((8, 8), np.uint8))
    paths = write(tmp_path, [cells])
    with pytest.raises(InputError, match="--classes"):
        classes_of(paths)
    classes = classes_of(paths, ["cell"])
    assert classes.names == ("background", "cell")
    assert np.array_equal(read_labels(paths[0], classes), cells > 0)


def test_names_must_match_the_classes_but_indices_may_skip_one(tmp_path):
    paths = write(tmp_path, [paint(draw_labels(3), (0, 1, 3))])
    assert classes_of(paths, "abcd").values == (0, 1, 2, 3)
    with pytest.raises(InputError, match=r"hold 3 classes \(0, 1, 3\), but --classes names 2"):
        classes_of(paths, "ab")


def test_survey_counts_and_decodes_the_images_too(tmp_path):
    half = np.zeros((96, 128), np.uint8)
    half[:48] = 255
    images = write(tmp_path / "images", [draw_photo()] * 2, ".jpg")
    pairs = list(map(Sample, images, write(tmp_path / "masks", [Image.fromarray(half).resize((64, 48), 0), 0 * half])))
    found = survey(pairs)
    assert (found.classes, found.shares, found.pair_count, found.empty_count) == (BINARY, (0.9, 0.1), 2, 1)
    images[1].write_bytes(images[1].read_bytes()[:-300])
    with pytest.raises(InputError, match=r"1\.jpg: can't be read"):
        survey(pairs)


@pytest.mark.parametrize(
    "name", ["kvasir/val", "CAMO/Images/Test", "SBU-shadow", "SBU-shadow/SBU-Test", "CVC-ClinicDB", "smaller-masks"]
)
def test_real_sets_have_two_classes(name, real_data):
    pairs = find_layout(real_data / name).train
    found = survey(pairs)
    assert (found.classes, found.empty_count) == (BINARY, 0)
    with Image.open(pairs[0].mask) as mask:
        assert np.array_equal(read_labels(pairs[0].mask), np.asarray(mask.convert("L")) > 128)
