import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import (
    BINARY,
    IGNORE,
    MaskClasses,
    read_labels,
    read_map,
    read_mask,
    read_mask_and_valid,
    save_labels,
)
from support.annotations import classes_of
from support.pictures import (
    EXACT_MASK_FORMS,
    MASK_FORMS,
    VOC_COLOURS,
    agree_off_the_edges,
    draw_labels,
    paint,
    save,
    save_tiff,
)

pytestmark = pytest.mark.cross_section


@pytest.mark.parametrize("form", MASK_FORMS)
def test_every_form_gives_the_same_labels_alone_and_in_its_set(form, tmp_path):
    labels = draw_labels()
    full, empty = MASK_FORMS[form](tmp_path / "full", labels), MASK_FORMS[form](tmp_path / "empty", 0 * labels)
    discovered = classes_of([full, empty])
    assert discovered.names == BINARY.names
    for classes in (None, discovered):
        found = read_labels(full, classes)
        assert found.dtype == np.uint8
        assert np.array_equal(found, labels) if form in EXACT_MASK_FORMS else agree_off_the_edges(found, labels)
        assert np.array_equal(read_mask(full, classes) > 128, found)
    assert not read_labels(empty, discovered).any()


@pytest.mark.parametrize(
    "form", ["0-255", "0-1", "1-bit", "16-bit 0-65535", "palette", "rgb dark red", "jpeg", "noisy rgb jpeg", "noise"]
)
@pytest.mark.parametrize("label", [0, 1])
def test_a_mask_of_one_class_is_that_class(form, label, tmp_path):
    path = MASK_FORMS[form](tmp_path / "mask", np.full((40, 50), label, np.uint8))
    assert (read_labels(path) == label).all()


@pytest.mark.parametrize("form", ["0-255", "0-1", "palette", "rgb dark red", "16-bit 0-1"])
def test_one_pixel_of_foreground_is_kept(form, tmp_path):
    labels = np.zeros((40, 50), np.uint8)
    labels[7, 9] = 1
    assert np.array_equal(read_labels(MASK_FORMS[form](tmp_path / "mask", labels)), labels)


@pytest.mark.parametrize("shape", [(96, 128), (96, 128, 3)])
@pytest.mark.parametrize("quality", [50, 95])
@pytest.mark.parametrize("strength", [2, 4, 8, 40])
def test_an_empty_noisy_jpeg_is_empty(strength, quality, shape, tmp_path):
    noise = np.random.default_rng(0).integers(0, strength, shape, np.uint8)
    assert not read_labels(save(tmp_path / "mask.jpg", noise, quality=quality)).any()


@pytest.mark.parametrize("shape", [(1, 1), (4, 1), (1, 3)])
@pytest.mark.parametrize("form", ["0-1", "palette", "rgb dark red", "rgba translucent", "jpeg"])
def test_tiny_masks(form, shape, tmp_path):
    labels = np.ones(shape, np.uint8)
    assert np.array_equal(read_labels(MASK_FORMS[form](tmp_path / "mask", labels)), labels)


def test_soft_edges_are_kept_level_for_level(tmp_path):
    soft = cv2.GaussianBlur(draw_labels() * 255, (0, 0), 2)
    assert np.array_equal(read_mask(save(tmp_path / "mask.png", soft)), soft)


@pytest.mark.parametrize("palette", [None, {1: (128, 0, 0), 255: (224, 224, 192)}])
def test_255_beside_0_and_1_is_ignored(palette, tmp_path):
    labels = draw_labels()
    labels[-10:] = IGNORE
    path = save(tmp_path / "mask.png", labels, palette)
    assert np.array_equal(read_labels(path), labels)
    grey, valid = read_mask_and_valid(path)
    assert np.array_equal(grey, 255 * (labels == 1))
    assert np.array_equal(valid, labels != IGNORE)


def test_a_dark_frame_does_not_turn_white_into_ignore(tmp_path):
    labels = draw_labels()
    framed = labels * 255
    framed[:, :8] = 11
    assert np.array_equal(read_labels(save(tmp_path / "mask.png", framed)), labels)


@pytest.mark.parametrize("values", [(0, 1, 2, 3), VOC_COLOURS[:4], (0, 40, 80, 120)])
def test_read_as_two_classes_every_object_is_foreground(values, tmp_path):
    labels = draw_labels(4)
    assert np.array_equal(read_labels(save(tmp_path / "mask.png", paint(labels, values))), labels > 0)


def test_the_edge_of_the_white_class_is_no_ring_of_the_grey_one(tmp_path):
    labels = draw_labels(3)
    path = save(tmp_path / "mask.png", cv2.GaussianBlur(paint(labels, (0, 128, 255)), (0, 0), 1))
    found = read_labels(path, MaskClasses(("a", "b", "c"), (0, 128, 255)))
    assert agree_off_the_edges(found, labels)
    assert set(np.unique(found[:, 66:])) == {0, 2}


def test_a_value_that_is_no_class_is_an_error(tmp_path):
    path = save(tmp_path / "odd.png", draw_labels(4))
    with pytest.raises(InputError, match=r"odd\.png: the value 3 is none of the classes \(0, 1, 2\)"):
        read_labels(path, MaskClasses(("a", "b", "c"), (0, 1, 2)))


@pytest.mark.parametrize("value", [np.nan, -2, np.inf])
def test_impossible_mask_values_are_an_error(value, tmp_path):
    with pytest.raises(InputError, match=r"mask\.tif: mask values are 0 or more"):
        read_labels(save_tiff(tmp_path / "mask.tif", paint(draw_labels(), (0, value), np.float32)))


@pytest.mark.parametrize(
    "classes",
    [
        MaskClasses(("a", "b", "c"), (0, 1, 2)),
        MaskClasses(("a", "b", "c"), (0, 128, 255)),
        MaskClasses(("a", "b", "c"), (0, 1000, 65535)),
        MaskClasses(("a", "b", "c"), ((255, 255, 255), (0, 0, 1), (9, 9, 9))),
        MaskClasses(("a", "b", "c"), (0, 15, 7), palette=((0, 0, 0), (1, 2, 3), (7, 7, 7)), ignore=(255,)),
    ],
)
@given(labels=arrays(np.uint8, (5, 7), elements=st.integers(0, 2)))
def test_saved_labels_have_the_own_values_and_read_back(classes, labels, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "round-trip.png"
    save_labels(path, labels, MaskClasses.from_dict(json.loads(json.dumps(classes.to_dict()))))
    with Image.open(path) as image:
        assert np.array_equal(image, np.array(classes.values)[labels])
    assert np.array_equal(read_labels(path, classes), labels)


@pytest.mark.parametrize(
    "fields",
    [
        {"names": ["a"], "values": [0]},
        {"names": ["a", "a"], "values": [0, 1]},
        {"names": ["a", "b"], "values": [0, 0]},
        {"names": ["a", "b"], "values": [0, "x"]},
        {"names": ["a", "b"], "values": [0, 1], "ignore": [1]},
        {"names": ["a", "b"], "values": [0, 1], "palette": [[0, 0, 0]]},
        {"names": ["a", "b"]},
    ],
)
def test_unusable_classes_are_refused(fields):
    with pytest.raises(InputError):
        MaskClasses.from_dict(fields)


def test_maps_are_read_in_every_depth_and_never_stretched(tmp_path):
    faint = np.arange(60, dtype=np.uint8).reshape(6, 10)
    for path in (
        save(tmp_path / "grey.png", faint),
        save(tmp_path / "rgb.png", np.dstack([faint] * 3)),
        save(tmp_path / "deep.png", faint.astype(np.uint16) * 257),
        save(tmp_path / "palette.png", 59 - faint, {59 - level: (level,) * 3 for level in range(60)}),
        save_tiff(tmp_path / "float.tif", faint / np.float32(255)),
    ):
        assert np.array_equal(read_map(path), faint), path
    with pytest.raises(InputError, match=r"logits\.tif: a probability map lies in 0 to 1"):
        read_map(save_tiff(tmp_path / "logits.tif", faint - np.float32(30)))
