from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.engine.machine.choice import Machine
from sam_isa_plugins.errors import InputError
from sam_isa_plugins.finetune import Settings
from sam_isa_plugins.finetune.planning import plan_run
from sam_isa_plugins.finetune.recipes import Budget
from sam_isa_plugins.finetune.schedule import Schedule
from sam_isa_plugins.io import DataOptions, inspect_data
from support.pictures import draw_labels, draw_photo, save

CPU, OLD_CPU = (Machine(torch.device("cpu"), dtype) for dtype in (torch.bfloat16, torch.float32))


def manifest_of(root, masks, **options):
    for number, mask in enumerate(masks):
        save(root / f"images/{number}.jpg", draw_photo(number, mask.shape))
        save(root / f"masks/{number}.png", mask)
    return inspect_data(DataOptions([str(root)], **options)).manifest


def lines(width, shape=(1200, 1200)):
    mask = np.zeros(shape, np.uint8)
    for start in range(7, shape[1], 131):
        cv2.line(mask, (start, 0), (start + 217, shape[0]), 255, width)
    return mask


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    return manifest_of(tmp_path_factory.mktemp("discs"), [draw_labels(2, seed, (200, 800)) for seed in range(4)])


def test_large_objects_are_seen_whole_and_in_their_own_shape(discs):
    model = plan_run(Settings(), discs, CPU).description
    assert (model.scale, model.size, model.may_be_mirrored) == (None, (140, 560), True)


def test_thinner_lines_need_a_larger_scale_unless_the_user_says_otherwise(tmp_path):
    thin, thick = (manifest_of(tmp_path / str(width), [lines(width)] * 3) for width in (1, 14))
    scales = [plan_run(Settings(), manifest, CPU).description.scale for manifest in (thin, thick)]
    assert scales[0] == 1 > scales[1] > 280 / 1200
    assert [plan_run(Settings(scale=scale), thin, CPU).description.scale for scale in ("whole", 0.4)] == [None, 0.4]


def test_images_of_very_different_shapes_are_not_squashed(tmp_path):
    masks = [draw_labels(2, seed, shape) for seed, shape in enumerate([(200, 800), (800, 200)] * 4)]
    assert plan_run(Settings(), manifest_of(tmp_path, masks), CPU).description.scale == 0.7


@pytest.mark.parametrize("most", [1, 2])
def test_classes_that_keep_to_one_side_are_not_mirrored(most, tmp_path):
    masks = [labels * (labels <= most) for labels in (draw_labels(3, seed) for seed in range(8))]
    either_way = [np.ascontiguousarray(mask[:, :: (-1) ** number]) for number, mask in enumerate(masks)]
    mirrored = [
        plan_run(Settings(), manifest_of(tmp_path / name, some), CPU).description.may_be_mirrored
        for name, some in dict(a=masks, b=either_way).items()
    ]
    assert mirrored == [False, True]
    with pytest.raises(InputError, match="keeps to one side"):
        plan_run(Settings(orientation="any"), manifest_of(tmp_path / "a", masks), CPU)


@pytest.mark.parametrize(
    ("objects", "asked", "upright"),
    [
        (False, {"scale": 1.0}, True),
        (False, {"orientation": "any"}, False),
        (True, {"scale": "whole"}, True),
        (True, {"scale": 1.0}, False),
        (True, {"scale": 1.0, "orientation": "upright"}, True),
    ],
)
def test_only_objects_of_one_class_in_tiles_are_turned_unasked(objects, asked, upright, tmp_path):
    plan = plan_run(Settings(**asked), manifest_of(tmp_path, [lines(9, (200, 300))] * 3, objects=objects), CPU)
    (view,) = (step for step in plan.task.pipeline(plan.recipe, plan.description) if step["type"] == "RandomView")
    assert view["upright"] == upright == ("turned" not in plan.facts()["Images"])


@pytest.mark.parametrize(("count", "least", "most"), [(3, 50, 102), (20, 50, 100), (200, 6, 10), (5000, 2, 2)])
def test_any_number_of_images_gets_a_sensible_schedule(count, least, most, discs):
    manifest = replace(discs, splits={**discs.splits, "train": discs.splits["train"][:1] * count})
    schedule = plan_run(Settings(), manifest, CPU).schedule
    assert least <= schedule.steps * schedule.batch_size / count <= most and schedule.rounds <= 4


@given(st.integers(1, 6000), st.integers(1, 400), st.integers(100, 20000))
def test_the_printed_epochs_give_the_same_schedule_and_more_epochs_train_more(images, tiles, views):
    budget = Budget(224, 4, views)
    planned = Schedule.of(None, budget, images, tiles, 4)
    assert Schedule.of(float(f"{planned.epochs:g}"), budget, images, tiles, 4) == planned
    longer = Schedule.of(planned.epochs + 1, budget, images, tiles, 4)
    assert longer.rounds * longer.repeats == planned.rounds * planned.repeats + tiles


def test_a_larger_machine_gets_a_larger_model_and_a_resumed_plan_stays(discs, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=40e9))
    gpu = Machine(torch.device("cuda"), torch.bfloat16)
    plans = [plan_run(Settings(), discs, machine) for machine in (OLD_CPU, CPU, gpu)]
    assert [plan.settings.model for plan in plans] == ["dinov2-s", "dinov2-b", "dinov2-l"]
    again = plan_run(plans[2].settings, discs, OLD_CPU)
    assert (again.settings, again.description) == (plans[2].settings, plans[2].description)


def test_weights_without_a_model_are_sams(discs):
    plan = plan_run(Settings(base="/weights"), discs, CPU)
    assert (plan.settings.model, plan.schedule.rounds, plan.schedule.batch_size) == ("vit-b", 10, 2)
    assert plan.description.size == (256, 256)
