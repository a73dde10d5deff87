"""What the user says of a set's values, what is asked of them, and that one odd file changes nothing."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import IGNORE, Sample, read_labels, read_map, save_labels, survey
from support.annotations import classes_of
from support.pictures import VOC_COLOURS, agree_off_the_edges, draw_labels, draw_photo, paint, save, save_tiff

pytestmark = pytest.mark.cross_section
X = IGNORE


def write(folder, masks, suffix=".png", **options):
    return [save(folder / f"{number}{suffix}", mask, **options) for number, mask in enumerate(masks)]


@pytest.mark.parametrize(
    ("values", "names", "ignore", "table"),
    [
        ((0, 1, 2, 3), "sky road car", "3", (0, 1, 2, X)),
        ((0, 1, 2, 3), "road car tree", "0", (X, 0, 1, 2)),
        ((0, 1, 2, 3), "background=0 vehicle=1,3 tree=2", "", (0, 1, 2, 1)),
        ((0, 1, 2, 3), "car=2", "", (0, 0, 1, 0)),
        ((0, 1, 2, 3), "thing", "", (0, 1, 1, 1)),
        ((0, 1, 2, 3), "background b=3 a=1", "", (0, 2, 0, 1)),
        ((0, 1, 2, 3), "a=2 rest=other", "1", (1, X, 0, 1)),
        ((0, 1, 2, 255), "a b c d=255", "", (0, 1, 2, 3)),
        ((0, 50, 128, 255), "", "128,50", (0, X, X, 1)),
        (VOC_COLOURS[1:5], "a=#000080 b=0x800000,#008000", "0X808000 0", (1, 1, X, 0)),
        (((9, 9, 9), (0, 0, 0), (200, 0, 0), (0, 200, 0)), "a=#090909 b=#c80000 c=#00c800", "#000000", (0, X, 1, 2)),
    ],
)
def test_declared_values(values, names, ignore, table, tmp_path):
    labels = draw_labels(4)
    (path,) = write(tmp_path, [paint(labels, values)])
    classes = classes_of([path], names.split(), ignore.split())
    assert np.array_equal(read_labels(path, classes), paint(labels, table))
    save_labels(tmp_path / "again.png", paint(labels, table), classes)
    assert np.array_equal(read_labels(tmp_path / "again.png", classes), paint(labels, table))


@pytest.mark.parametrize("names", ["a=0 b=2 c=1", "a=0 b=#008000 c=#800000", "a=0 b=2 c=#800000"])
def test_a_palette_goes_by_index_or_by_colour(names, tmp_path):
    labels = draw_labels(3)
    labels[:4] = IGNORE
    (path,) = write(tmp_path, [labels], palette={**dict(enumerate(VOC_COLOURS)), 255: (224, 224, 192)})
    expected = np.where(labels == X, X, paint(labels % 255, (0, 2, 1)))
    assert np.array_equal(read_labels(path, classes_of([path], names.split(), ["255"])), expected)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("a=0 b=1", r"0\.png: the value 2 is in no class \(all such: 2, 3\).*--ignore"),
        ("a=0 b=1 c=1,2,3", "the value 1 is given twice"),
        ("a=0 b=red", "not 'red'"),
        ("a=0,1,2 b c", "have 3 left for b, c"),
    ],
)
def test_what_a_declaration_leaves_open_is_named(names, message, tmp_path):
    with pytest.raises(InputError, match=message):
        classes_of(write(tmp_path, [draw_labels(4)]), names.split())


def test_the_order_of_colours_does_not_depend_on_their_areas(tmp_path):
    colours = [(10, 90, 200), (130, 40, 240), (250, 220, 50)]
    for order in ([0, 1, 2], [2, 0, 1]):
        (path,) = write(tmp_path, [paint(draw_labels(3), np.array(colours)[order])])
        assert classes_of([path]).values == tuple(colours)


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
@pytest.mark.parametrize("names", ["background=255 foreground=0", "crack=0"])
def test_black_on_white_is_asked_for(names, suffix, tmp_path):
    labels = draw_labels()
    paths = write(tmp_path, [255 - 255 * labels, 255 + 0 * labels], suffix)
    for given_names in (None, ["crack"]):
        with pytest.raises(InputError, match="--classes background=255 foreground=0"):
            classes_of(paths, given_names)
    classes = classes_of(paths, names.split())
    assert agree_off_the_edges(read_labels(paths[0], classes), labels) and not read_labels(paths[1], classes).any()


@pytest.mark.parametrize("names", ["background=255 foreground=0", "background=0 foreground=1"])
def test_a_palette_whose_index_and_colour_disagree_is_asked_for(names, tmp_path):
    labels = draw_labels()
    paths = write(tmp_path, [labels, 1 + 0 * labels], palette={0: (255, 255, 255)})
    for read in (classes_of, lambda paths: read_labels(paths[0])):
        with pytest.raises(InputError, match=r"0\.png: .*--classes"):
            read(paths)
    classes = classes_of(paths, names.split())
    assert np.array_equal(read_labels(paths[0], classes), labels) and read_labels(paths[1], classes).all()


def numbered(count, dtype, first=1):
    numbers = np.zeros(24 * 24, dtype)
    numbers[:count] = np.arange(first, first + count)
    return np.pad(np.kron(numbers.reshape(24, 24), np.pad(np.ones((5, 5), dtype), (0, 1))), 3)


@pytest.mark.parametrize(
    "masks",
    [[numbered(count, np.uint8) for count in counts] for counts in ((3, 5, 7), (20, 20), (250, 255, 90))]
    + [[numbered(500, np.uint16)], [numbered(6, np.uint16, first) for first in (1000, 2000)]],
)
def test_numbered_objects_are_asked_for_and_then_one_class(masks, tmp_path):
    paths = write(tmp_path, masks)
    with pytest.raises(InputError, match=r"numbers of objects.*--classes object"):
        classes_of(paths)
    unseen = numbered(300, np.uint16)
    for names in (["cell"], ["background", "cell"]):
        classes = classes_of(paths, names)
        for path, mask in zip([*paths, save(tmp_path / "unseen.png", unseen)], [*masks, unseen], strict=True):
            assert np.array_equal(read_labels(path, classes), mask > 0)


@given(
    values=st.sampled_from([(0, 255), (0, 1), (0, 1, 2), (0, 128, 255)]),
    stray=st.sampled_from([1, 2, 7, 31, 100, 128, 254, 255]),
    side=st.sampled_from([1, 2, 5, 30]),
    soft=st.booleans(),
)
def test_one_odd_file_never_changes_what_the_others_mean(tmp_path_factory, values, stray, side, soft):
    masks = [paint(draw_labels(len(values), seed), values) for seed in range(6)]
    masks[0][-side:, :side] = stray
    masks[0] = cv2.blur(masks[0], (3, 3)) if soft else masks[0]
    paths = write(tmp_path_factory.mktemp("odd"), masks)
    try:
        classes = classes_of(paths)
    except InputError as error:
        assert "0.png" in str(error)
        return
    for path, mask in zip(paths[1:], masks[1:], strict=True):
        assert np.array_equal(np.array([*classes.values, *[-1] * 255])[read_labels(path, classes)], mask)
    assert values != (0, 255) or len(classes) == 2


def test_booleans_and_grey_cut_outs(tmp_path):
    truth = draw_labels()
    for path in (
        save_tiff(tmp_path / "boolean.tif", truth > 0),
        save_tiff(tmp_path / "imagej.tif", truth * 255, photometric="miniswhite"),
        save(tmp_path / "cut-out.png", np.dstack([draw_photo()[..., 0], truth * 255])),
        save(
            tmp_path / "faint.png",
            np.dstack([np.random.default_rng(0).integers(90, 110, truth.shape, np.uint8), truth * 255]),
        ),
    ):
        for classes in (None, classes_of([path])):
            assert np.array_equal(read_labels(path, classes), truth), path


def test_a_mask_with_a_channel_for_each_class_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"one-hot\.tif: has 2 channels"):
        read_labels(save_tiff(tmp_path / "one-hot.tif", np.stack([draw_labels(), 1 - draw_labels()])))


def test_the_misread_samples(real_data):
    folder = real_data / "misread"
    truth = np.asarray(Image.open(folder / "truth.png")) > 0
    specked = sorted(folder.glob("one-speck/*"))
    for paths in (specked, [folder / "masks/boolean.tif"], [folder / "masks/grey-cut-out.png"]):
        for classes in (None, classes_of(paths)):
            assert all(np.array_equal(read_labels(path, classes), truth) for path in paths)
    cells = sorted(folder.glob("numbered-cells/*"))
    for paths in (cells, [folder / "masks/palette-white-first.png"]):
        with pytest.raises(InputError, match="--classes"):
            classes_of(paths)
    assert np.array_equal(read_labels(cells[2], classes_of(cells, ["cell"])), np.asarray(Image.open(cells[2])) > 0)
    with pytest.raises(InputError, match="white=255"):
        read_map(folder / "maps/same-in-16-bits.png")
    assert np.array_equal(read_map(folder / "maps/same-in-16-bits.png", 255), read_map(folder / "maps/8-bit.png"))


@pytest.mark.parametrize("listed", [["spot=1,2", "background=0"], ["a=1", "bg=0", "b=other"]])
def test_a_background_comes_first_wherever_it_is_listed(listed, tmp_path):
    image, mask = save(tmp_path / "image.png", draw_photo()), save(tmp_path / "mask.png", draw_labels(3))
    classes = survey([Sample(image, mask)], listed).classes
    assert classes.has_background and classes.names[0] in ("background", "bg")
    assert np.array_equal(read_labels(mask, classes), np.minimum(draw_labels(3), len(listed) - 1))
