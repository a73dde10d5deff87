import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from pycocotools import mask as coco_masks

from sam_isa_plugins.io.annotations.outlines import coco_polygons, labelme_polygons


def by_pycocotools(shapes, shape):
    labels = np.zeros(shape, np.uint8)
    for label, _, corners in shapes:
        labels[coco_masks.decode(coco_masks.frPyObjects([corners.ravel().tolist()], *shape))[..., 0] > 0] = label
    return labels


def as_labelme_draws(shapes, shape):
    canvas = Image.new("L", shape[::-1])
    for label, _, corners in shapes:
        ImageDraw.Draw(canvas).polygon(list(map(tuple, corners)), fill=label, outline=label)
    return np.asarray(canvas)


FORMATS = pytest.mark.parametrize(
    ("trace", "draw"), [(coco_polygons, by_pycocotools), (labelme_polygons, as_labelme_draws)]
)


@FORMATS
@settings(max_examples=100)
@given(seed=st.integers(0, 999), shape=st.tuples(st.integers(1, 14), st.integers(1, 14)), share=st.floats(0.1, 0.95))
def test_specks_lines_and_nested_holes_come_back_exactly(trace, draw, seed, shape, share):
    random = np.random.default_rng(seed)
    labels = (random.random(shape) < share) * np.uint8(1) + (random.random(shape) < 0.1)
    shapes = trace(labels, 1)
    assert np.array_equal(draw(shapes, shape), labels) and sum(area for _, area, _ in shapes) == np.count_nonzero(
        labels
    )


@FORMATS
def test_a_large_ring_is_one_polygon_of_few_corners_with_its_hole(trace, draw):
    ring = cv2.circle(np.zeros((600, 700), np.uint8), (340, 300), 200, 1, thickness=150)
    ((_, _, corners),) = shapes = trace(ring, 1)
    drawn = draw(shapes, ring.shape)
    assert len(corners) < 300 and not drawn[300, 340] and (drawn & ring).sum() / (drawn | ring).sum() > 0.99
