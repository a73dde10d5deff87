import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_masks

from sam_isa_plugins.io.objects import Mask, Objects

stacks = arrays(bool, st.tuples(st.integers(0, 4), st.integers(1, 7), st.integers(1, 7)))


def objects_of(stack):
    return Objects.from_masks(stack.shape[1:], [Mask(0, 0, plane) for plane in stack])


def stack_of(objects):
    stack = np.zeros((len(objects), *objects.shape), bool)
    for plane, mask in zip(stack, objects.masks(), strict=True):
        plane[mask.place] = mask.patch
    return stack


@given(stacks)
def test_overlapping_masks_come_back_with_the_runs_areas_and_boxes_of_pycocotools(stack):
    objects = objects_of(stack)
    assert np.array_equal(stack_of(objects), stack)
    assert np.array_equal(stack_of(objects.select(np.arange(len(stack))[::-1])), stack[::-1])
    for plane, runs, area, box, centre in zip(
        stack, objects.coco_masks(), objects.areas, objects.boxes, objects.centres, strict=True
    ):
        expected = coco_masks.encode(np.asfortranarray(plane, np.uint8))
        assert (runs["counts"], area) == (expected["counts"].decode(), plane.sum())
        assert [*box[:2], *(box[2:] - box[:2])] == coco_masks.toBbox(expected).tolist()
        assert not area or centre == pytest.approx(np.argwhere(plane).mean(0)[::-1] + 0.5)


@given(stacks, st.sampled_from([1, 3, 5]), st.sampled_from([1, 3]))
def test_resizing_takes_the_nearest_pixel(stack, down, across):
    large = stack.repeat(down, 1).repeat(across, 2)
    assert np.array_equal(stack_of(objects_of(stack).resized(large.shape[1:])), large)
    assert np.array_equal(stack_of(objects_of(large).resized(stack.shape[1:])), stack)


def test_more_objects_than_sixteen_bits_can_number():
    numbers = np.arange(257 * 256, dtype=np.uint32).reshape(257, 256)
    objects = Objects.from_numbered(numbers * 3)
    assert len(objects) == numbers.max() > 65_535 and np.array_equal(objects.numbered(), numbers)


def test_small_boxes_are_painted_on_large_ones_and_all_on_crowds():
    boxes = [[1, 0, 2, 1], [0, 0, 3, 1], [2, 0, 4, 1]]
    objects = Objects.from_boxes((1, 5), boxes, classes=[2, 1, 3], crowds=[False, False, True])
    assert objects.labels().tolist() == [[1, 2, 1, 3, 0]]
    assert objects.select([]).numbered().tolist() == [[0] * 5]
