import numpy as np

from sam_isa_plugins.io import MaskClasses
from sam_isa_plugins.report import draw_overlay
from sam_isa_plugins.report.overlay import class_colours
from support.pictures import draw_labels, draw_photo


def test_only_objects_are_painted_at_the_images_size():
    image, labels = draw_photo(shape=(192, 256)), draw_labels()
    changed = (draw_overlay(image, labels) != image).any(axis=2)
    assert np.array_equal(changed, np.kron(labels, np.ones((2, 2))))
    assert np.array_equal(image, draw_photo(shape=(192, 256)))


def test_classes_are_tinted_and_outlined_in_their_own_colours():
    classes = MaskClasses(("a", "b", "c"), ((0, 0, 0), (250, 0, 0), (0, 0, 250)))
    overlay = draw_overlay(np.zeros((96, 128, 3), np.uint8), draw_labels(3), classes)
    assert set(map(tuple, overlay.reshape(-1, 3).tolist())) == {*classes.values, (100, 0, 0), (0, 0, 100)}


def test_indices_get_distinct_colours():
    assert len(set(class_colours(MaskClasses(tuple(map(str, range(40))), tuple(range(40)))))) == 39
