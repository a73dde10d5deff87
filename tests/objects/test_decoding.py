import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from sam_isa_plugins.checkpoints.description import Description
from sam_isa_plugins.inference.blocks import Maps, Segmenter
from sam_isa_plugins.inference.objects.channels import CENTRALITY, INSIDE
from sam_isa_plugins.inference.tasks.objects import BoxesTask, ObjectsTask
from sam_isa_plugins.io import MaskClasses
from sam_isa_plugins.io.objects import Objects
from sam_isa_plugins.seg.objects.targets import Targets

CLASSES = MaskClasses(("background", "cell", "speck"), (0, 1, 2))
MASKS, BOXES = ObjectsTask(Description(CLASSES)), BoxesTask(Description(CLASSES))
SHAPE = (40, 52)
# Each is a corner, a size, and whether it is round. Later ones hide earlier ones, and may cut them in two.
blobs = st.tuples(st.integers(0, 50), st.integers(0, 38), st.integers(1, 30), st.integers(1, 30), st.booleans())
TOUCHING_NESTED_AND_TINY = [(2, 2, 20, 20, True), (4, 4, 16, 16, True), (22, 8, 9, 9, False)] + [
    (x, 10, 1, 1, False) for x in (10, 11, 31)
]


def draw(scene, shape=SHAPE):
    numbers = np.zeros(shape, np.int32)
    y, x = np.indices(shape) + 0.5
    for number, (left, top, width, height, is_round) in enumerate(scene, 1):
        across, down = np.abs((x - left) / width * 2 - 1), np.abs((y - top) / height * 2 - 1)
        numbers[(np.hypot if is_round else np.maximum)(across, down) < 1] = number
    return numbers


def true_maps(numbers):
    return Targets.of_masks(numbers, np.arange(numbers.max()) % 2 + 1).as_maps(len(CLASSES))


def assert_same_objects(prediction, numbers):
    found = prediction.objects.numbered()
    pairs = np.unique(np.stack([found, numbers]).reshape(2, -1), axis=1)
    assert np.array_equal(found > 0, numbers > 0)
    assert len(set(pairs[0])) == len(set(pairs[1])) == pairs.shape[1]
    assert np.array_equal(prediction.labels, np.where(numbers > 0, (numbers - 1) % 2 + 1, 0))


@given(st.lists(blobs, max_size=8), st.sampled_from([None, (16, 24)]))
@example(TOUCHING_NESTED_AND_TINY, None)
@example(TOUCHING_NESTED_AND_TINY, (16, 24))
def test_the_true_targets_decode_to_the_true_objects(scene, tile):
    numbers = draw(scene)
    boxes = Objects.from_numbered(numbers).boxes
    assume(len(np.unique(boxes, axis=0)) == len(boxes))  # A pixel knows its object by the box.
    maps = true_maps(numbers)
    places = np.indices(SHAPE).transpose(1, 2, 0)
    segmenter = Segmenter(lambda tiles: maps[:, tiles[..., 0], tiles[..., 1]].swapaxes(0, 1), len(maps), tile)
    assert_same_objects(MASKS.decode(segmenter.run(places), SHAPE), numbers)


@given(st.integers(0, 20), st.integers(0, 20), st.integers(6, 56), st.integers(6, 56), st.booleans())
def test_an_object_across_seams_is_one_although_each_tile_sees_only_its_part(left, top, width, height, is_round):
    scene = [(left, top, width, height, is_round), (0, 0, 1, 1, False), (left + width + 2, top, 8, 8, True)]
    numbers = draw(scene, (78, 90))
    segmenter = Segmenter(lambda tiles: np.stack([true_maps(tile[..., 0]) for tile in tiles]), MASKS.channels, (32, 32))
    assert_same_objects(MASKS.decode(segmenter.run(numbers[..., None]), numbers.shape), numbers)


@given(st.lists(blobs, max_size=4))
def test_the_true_targets_of_boxes_decode_to_those_boxes_at_the_images_size(scene):
    boxes = np.array([[left, top, left + width, top + height] for left, top, width, height, _ in scene]).reshape(-1, 4)
    truth = Objects.from_boxes((80, 80), boxes, np.arange(len(boxes)) % 2 + 1)
    targets = Targets.of_boxes(truth, np.array([0, 0, 80, 80]))
    found = BOXES.decode(Maps.of(targets.as_maps(len(CLASSES))), (160, 240)).objects
    assert not found.has_masks
    assert {tuple(box) for box in found.boxes.round(2).tolist()} == set(map(tuple, (boxes * (3, 2, 3, 2)).tolist()))


@given(st.integers(0, 40), st.integers(0, 40), st.integers(3, 14), st.integers(3, 14))
def test_a_box_across_seams_is_one(left, top, width, height):
    def network(tiles):
        seen = (Objects.from_numbered(tile[..., 0]) for tile in tiles)
        targets = (Targets.of_boxes(Objects.from_boxes((32, 32), one.boxes), np.array([0, 0, 32, 32])) for one in seen)
        return np.stack([one.as_maps(len(CLASSES)) for one in targets])

    numbers = draw([(left, top, width, height, False)], (56, 56))
    found = BOXES.decode(Segmenter(network, BOXES.channels, (32, 32)).run(numbers[..., None]), (56, 56)).objects
    assert found.boxes.tolist() == [pytest.approx([left, top, left + width, top + height], abs=1)]


def test_enlarged_masks_are_smooth_and_leave_no_gap_between_neighbours():
    scene = [(4, 4, 24, 24, True), (30, 4, 8, 20, False), (38, 4, 8, 20, False)]
    large = draw([(*(4 * length for length in blob[:4]), blob[4]) for blob in scene], (160, 208))
    found = MASKS.decode(Maps.of(true_maps(draw(scene))), large.shape).objects
    blocky = draw(scene).repeat(4, 0).repeat(4, 1)
    disc = found.select([found.areas.argmax()]).numbered() > 0
    assert np.sum(disc != (large == 1)) < np.sum((blocky == 1) != (large == 1))
    assert found.numbered()[20:90, 124:180].all() and found.areas.sum() == np.count_nonzero(found.numbered())


def test_a_mirrored_view_gives_the_same_maps():
    numbers = draw(TOUCHING_NESTED_AND_TINY)
    plain, mirrored = true_maps(numbers), true_maps(np.ascontiguousarray(numbers[:, ::-1]))[..., ::-1]
    assert MASKS.merge_mirrored(plain[None], mirrored[None])[0] == pytest.approx(plain, abs=1e-2)


def test_doubtful_and_small_objects_can_be_left_out():
    maps = true_maps(draw([(2, 2, 10, 10, False), (20, 2, 10, 10, False), (40, 2, 2, 2, False)]))
    maps[INSIDE, :, 18:32] = np.minimum(maps[INSIDE, :, 18:32], -0.5)
    maps[CENTRALITY, :, 18:32] = np.minimum(maps[CENTRALITY, :, 18:32], -1)
    prediction = MASKS.decode(Maps.of(maps), SHAPE)
    assert sorted(prediction.objects.areas) == [4, 100] and sorted(prediction.candidates.areas) == [4, 100, 100]
    assert len(MASKS.decode(Maps.of(maps), SHAPE, threshold=0.1).objects) == 3
    assert MASKS.decode(Maps.of(maps), SHAPE, min_area=5).objects.areas.tolist() == [100]


def test_a_class_whose_labels_go_on_under_other_objects_gets_no_holes():
    maps = Maps.of(true_maps(draw([(2, 2, 20, 20, False), (8, 8, 4, 4, False)])))
    assert sorted(MASKS.decode(maps, SHAPE).objects.areas) == [16, 384]
    filled = ObjectsTask(Description(CLASSES, decoding={"holders": ["cell"]})).decode(maps, SHAPE)
    assert sorted(filled.objects.areas) == [16, 400] and filled.labels[9, 9] == 2
