import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import pdist

from sam_isa_plugins.io import MaskClasses
from sam_isa_plugins.io.containers.pictures.images import resize_image
from sam_isa_plugins.io.labels.colours import class_colours
from sam_isa_plugins.measures import bands
from sam_isa_plugins.report import draw_overlay
from support.pictures import draw_labels, draw_photo


def test_only_objects_are_painted_at_the_images_size():
    image, labels = draw_photo(shape=(192, 256)), draw_labels()
    changed = (draw_overlay(image, labels) != image).any(axis=2)
    assert np.array_equal(changed, np.kron(labels, np.ones((2, 2))))
    assert np.array_equal(image, draw_photo(shape=(192, 256)))


def test_classes_are_tinted_and_outlined_in_their_own_colours():
    classes = MaskClasses(("background", "b", "c"), ((0, 0, 0), (250, 0, 0), (0, 0, 250)))
    overlay = draw_overlay(np.zeros((96, 128, 3), np.uint8), draw_labels(3), classes)
    assert set(map(tuple, overlay.reshape(-1, 3).tolist())) == {*classes.values, (100, 0, 0), (0, 0, 100)}


def test_a_first_class_that_is_no_background_is_drawn():
    classes = MaskClasses(("sky", "road", "car"), (0, 1, 2))
    overlay = draw_overlay(np.zeros((96, 128, 3), np.uint8), draw_labels(3), classes)
    np.testing.assert_allclose(overlay[-1, -1], 0.4 * np.array(class_colours(classes)[0]), atol=1)
    assert overlay.any(axis=2).all()


@pytest.mark.parametrize(
    "values", [range(30), [(200, 0, 0), (203, 2, 0), (0, 0, 90)], [(0, 0, 0), (9, 0, 0), (0, 99, 0)]]
)
def test_colours_can_be_told_apart(values):
    colours = class_colours(MaskClasses(tuple(map(str, values)), tuple(values)))
    lab = cv2.cvtColor(np.float32([[*colours, (0, 0, 0)]]) / 255, cv2.COLOR_RGB2Lab)[0]
    assert len(colours) == len(values) and pdist(lab).min() > 20


def test_bands_change_neither_an_overlay_nor_a_resized_image(monkeypatch):
    photo, labels = draw_photo(), draw_labels(shape=draw_photo().shape[:2])
    at_once = draw_overlay(photo, labels)
    monkeypatch.setattr(bands, "PIXELS_IN_A_BAND", 300)
    assert np.array_equal(draw_overlay(photo, labels), at_once)
    assert np.array_equal(resize_image(photo, (200, 17)), Image.fromarray(photo).resize((17, 200), Image.BILINEAR))
