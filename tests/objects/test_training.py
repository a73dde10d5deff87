from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.finetune.geometry import Shapes
from sam_isa_plugins.finetune.recipes import Budget
from sam_isa_plugins.finetune.tasks.objects import ObjectsTraining, classes_that_hold_others
from sam_isa_plugins.io import BINARY, MaskClasses
from sam_isa_plugins.io.objects import Mask, Objects
from sam_isa_plugins.report.objects import ERROR_COLOURS, compare_objects, draw_objects
from sam_isa_plugins.seg import ObjectHead, PackObjects, RandomView
from sam_isa_plugins.seg.objects.losses import object_losses
from sam_isa_plugins.seg.objects.targets import UNLABELLED, Targets
from sam_isa_plugins.seg.objects.transforms import with_objects


def squares(shape, *places, **columns):
    masks = [Mask(left, top, np.ones((side, side), bool)) for left, top, side in places]
    return Objects.from_masks(shape, masks, **columns)


def box_of(mask):
    rows, columns = np.nonzero(mask)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_targets_follow_the_image_into_its_view(seed, has_masks, upright):
    objects = squares((40, 48), (14, 10, 18))
    image = np.repeat(objects.labels()[..., None] * 255, 3, 2)
    objects = objects if has_masks else Objects.from_boxes(objects.shape, objects.boxes)
    np.random.seed(seed)
    view = RandomView(48, degrees=15 * has_masks, upright=upright)
    packed = PackObjects()(view(with_objects({"img": image}, objects)))
    sample, is_bright = packed["data_samples"], packed["inputs"][0].numpy() > 127
    assert sample.gt_instances.bboxes.tolist() == [pytest.approx(box_of(is_bright), abs=1.01)]
    is_own = sample.gt_objects.numbers[0].numpy() == 1
    assert (is_own & is_bright).sum() / (is_own | is_bright).sum() > (0.9 if has_masks else 0.7)


def test_a_step_that_the_objects_cannot_follow_is_refused():
    results = with_objects({"img": np.zeros((8, 8, 3), np.uint8)}, squares((8, 8), (0, 0, 2)))
    with pytest.raises(InputError, match="RandomView"):
        PackObjects()(results | {"flip": True})


def losses_of(maps, targets):
    arrays = maps[None], targets.numbers[None], targets.centrality[None], targets.boxes, targets.classes
    maps, numbers, *others = map(torch.from_numpy, arrays)
    return {name: float(loss) for name, loss in object_losses(maps, numbers.long(), *others).items()}


def test_the_true_maps_have_the_least_loss_and_a_crowd_counts_nowhere():
    numbers = squares((24, 24), (2, 2, 8), (10, 2, 3)).numbered().astype(np.int32)
    numbers[16:] = UNLABELLED
    targets = Targets.of_masks(numbers, np.array([1, 2]))
    maps, noise = targets.as_maps(3), np.random.default_rng(0).uniform(0, 1, (8, 24, 24)).astype(np.float32)
    least = losses_of(maps, targets)
    assert max(least["loss_inside"], least["loss_box"], least["loss_quality"]) < 0.01
    assert all(loss > least[name] for name, loss in losses_of(maps + noise, targets).items())
    maps[:, 16:] += 20 * noise[:, 16:]
    assert losses_of(maps, targets) == pytest.approx(least)


def test_a_batch_without_objects_teaches_every_weight_something_finite():
    """DDP refuses a step in which a weight has no gradient."""
    head = ObjectHead(in_channels=[8], widths=(4, 4, 4, 4))
    sample = PackObjects()(with_objects({"img": np.zeros((32, 32, 3), np.uint8)}, squares((32, 32))))["data_samples"]
    losses = head.loss([torch.randn(2, 3, 32, 32), torch.randn(2, 8, 2, 2)], [sample, sample], None)
    sum(losses.values()).backward()
    assert losses["loss_inside"] > 0 and all(weight.grad.isfinite().all() for weight in head.parameters())


def task_on(objects):
    sample = SimpleNamespace(objects=lambda classes, boxes: objects, shape=objects.shape)
    shapes = Shapes(np.array([objects.shape[0]]), np.ones(1), masks=[], classes=range(1, 2), are_of_maps=False)
    return ObjectsTraining(SimpleNamespace(classes=BINARY, splits={"train": [sample]}), shapes, None)


@pytest.mark.parametrize(
    ("sides", "scale"), [([60], None), ([10], 1), ([25], 0.5), ([4], 2), ([10, 10, 900], None), ([10, 10, 250], 0.5)]
)
def test_the_scale_keeps_small_objects_visible_and_large_ones_within_a_tile(sides, scale):
    task = task_on(squares((1000, 1000), *((0, 0, side) for side in sides)))
    assert task.choose_scale(None, 280)[0] == scale


def test_small_objects_get_tiles_in_an_image_that_is_smaller_than_the_networks_input():
    assert task_on(squares((256, 256), (0, 0, 9))).choose_scale(None, 280)[0] == 1


def test_small_objects_get_small_tiles_and_more_of_them():
    budget = task_on(squares((1000, 1000), (0, 0, 10))).budget(Budget(256, 4, 1000), 1.0)
    assert (budget.side, budget.views) == (128, 4000)


def test_a_class_holds_others_only_if_its_masks_go_on_under_them():
    facade = squares((30, 30), (0, 0, 20), (4, 4, 4), (18, 18, 6), classes=[2, 1, 3])
    assert classes_that_hold_others([facade]) == [2]
    assert classes_that_hold_others([Objects.from_numbered(facade.numbered(), facade.classes)]) == []


@pytest.mark.parametrize("classes", [BINARY, MaskClasses(("background", "a", "b"), (0, 1, 2))])
def test_neighbours_differ_in_an_overlay(classes):
    numbers = np.arange(1, 145).reshape(12, 12).repeat(8, 0).repeat(8, 1)
    drawn = draw_objects(np.zeros((96, 96, 3), np.uint8), Objects.from_numbered(numbers), classes, legend=False)
    middles = drawn[4::8, 4::8]
    assert (middles[1:] != middles[:-1]).any(2).all() and (middles[:, 1:] != middles[:, :-1]).any(2).all()


def test_the_report_colours_each_kind_of_mistake():
    truth = squares((20, 90), (0, 0, 10), (20, 0, 10), (30, 0, 10), (50, 0, 12), (80, 0, 10))
    found = [(0, 12, 8, 20), (20, 0, 40, 10), (50, 0, 55, 12), (55, 0, 60, 12), (80, 0, 90, 10)]
    errors = compare_objects(np.zeros((20, 90, 3), np.uint8), truth, Objects.from_boxes((20, 90), found), BINARY)[
        "Errors"
    ]
    places = {"missed": (9, 5), "false": (12, 4), "merged": (5, 30), "split": (5, 55)}
    assert {name: tuple(errors[place]) for name, place in places.items()} == ERROR_COLOURS
    assert not errors[:, 70:].any()
