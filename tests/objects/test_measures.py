import contextlib
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.optimize import linear_sum_assignment

from sam_isa_plugins.io.objects import ANY_CLASS, Mask, Objects
from sam_isa_plugins.measures.objects import object_measures, score_objects, summarise_objects

NAMES, SIDE = ["background", "cat", "dog"], 16


def draw_image(random, crowds=0.2):
    """Overlapping true masks, and found ones that are noisy copies of them. Some scores tie."""
    true = np.zeros((random.integers(0, 7), SIDE, SIDE), bool)
    for plane in true:
        (top, left), (height, width) = random.integers(0, 9, 2), random.integers(1, 9, 2)
        plane[top : top + height, left : left + width] = True
    classes, sources = random.integers(1, 3, len(true)), random.integers(0, max(len(true), 1), 2 * len(true))
    found = np.array([np.roll(true[source], random.integers(0, 2), random.integers(2)) for source in sources], bool)
    found = found.reshape(-1, SIDE, SIDE) & (random.random((len(sources), SIDE, SIDE)) < 0.95)
    found, sources = found[found.any((1, 2))], sources[found.any((1, 2))]
    found_classes = np.where(random.random(len(sources)) < 0.9, classes[sources], 1)
    return (
        (found, objects_of(found, found_classes, random.random(len(found)).round(1))),
        (true, objects_of(true, classes, crowds=random.random(len(true)) < crowds)),
    )


def objects_of(stack, classes=1, scores=1.0, crowds=False):
    return Objects.from_masks(stack.shape[1:], [Mask(0, 0, plane) for plane in stack], classes, scores, crowds)


def by_pycocotools(images, kind):
    def coco_of(side):
        annotations = []
        for image, sides in enumerate(images):
            stack, objects = sides[side]
            for plane, label, score, crowd in zip(stack, objects.classes, objects.scores, objects.crowds, strict=True):
                runs = coco_masks.encode(np.asfortranarray(plane, np.uint8))
                annotations.append(
                    {"id": len(annotations) + 1, "image_id": image, "category_id": label, "score": score}
                    | {"iscrowd": int(crowd), "segmentation": runs, "bbox": coco_masks.toBbox(runs).tolist(), "area": 1}
                )
        coco = COCO()
        pictures = [{"id": image, "height": SIDE, "width": SIDE} for image in range(len(images))]
        coco.dataset = {"images": pictures, "categories": [{"id": 1}, {"id": 2}], "annotations": annotations}
        coco.createIndex()
        return coco

    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(coco_of(1), coco_of(0), kind)
        evaluation.params.areaRng, evaluation.params.maxDets = evaluation.params.areaRng[:1], [10**6]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"]
    return [part[part >= 0].mean() if (part >= 0).any() else None for part in (precision, precision[0])]


@given(st.integers(0, 10**6))
def test_average_precision_is_that_of_pycocotools(seed):
    random = np.random.default_rng(seed)
    images = [draw_image(random) for _ in range(3)]
    records = json.loads(json.dumps([score_objects(found, truth) for (_, found), (_, truth) in images]))
    scores = summarise_objects(records, NAMES)
    for ours, theirs in (("mask", "segm"), ("box", "bbox")):
        assert [scores.get(f"{ours} AP"), scores.get(f"{ours} AP50")] == pytest.approx(by_pycocotools(images, theirs))


@given(st.integers(0, 10**6))
def test_msa_is_that_of_a_count_over_all_pairs(seed):
    (found, ours), (true, theirs) = draw_image(np.random.default_rng(seed), crowds=0)
    both, either = ((join(found[:, None], true[None])).sum((2, 3)) for join in (np.logical_and, np.logical_or))
    accuracies = []
    for percent in range(50, 100, 5):
        is_match = (100 * both >= percent * either) & (ours.classes[:, None] == theirs.classes)
        matched = is_match[linear_sum_assignment(is_match, maximize=True)].sum()
        accuracies.append(matched / max(len(found) + len(true) - matched, 1))
    scores = summarise_objects([score_objects(ours, theirs)], NAMES)
    assert scores.get("mSA") == (pytest.approx(np.mean(accuracies)) if len(true) else None)


def in_a_row(*spans, **columns):
    return Objects.from_boxes((1, 100), [[start, 0, stop, 1] for start, stop in spans], **columns)


def test_each_kind_of_mistake_is_counted():
    truth = in_a_row((0, 10), (10, 15), (15, 20), (30, 42), (50, 55), (80, 100), classes=[1] * 5 + [ANY_CLASS])
    truth.crowds[-1] = True
    found = in_a_row((0, 10), (10, 20), (30, 34), (34, 38), (38, 42), (60, 65), (85, 90))
    scores = summarise_objects([score_objects(found, truth)], NAMES[:2])
    assert [scores[name] for name in ("true objects", "missed", "false", "merged", "split")] == [5, 1, 1, 2, 1]
    assert (scores["F1"], scores["count error"]) == pytest.approx((2 * 2 / 11, 1 / 5))
    assert "mask AP" not in scores


def test_finding_nothing_wins_nothing_and_a_false_alarm_costs():
    nothing, one = in_a_row(), in_a_row((0, 5))
    blank = summarise_objects([score_objects(nothing, nothing), score_objects(nothing, one)], NAMES[:2])
    assert (blank["mSA"], blank["F1"], blank["box AP"], blank["count error"]) == (0, 0, 0, 1)
    assert summarise_objects([score_objects(one, nothing), score_objects(one, one)], NAMES[:2])["mSA"] == 0.5


def test_ap_ranks_the_candidates_and_the_count_does_not():
    truth = in_a_row((0, 5), (10, 15))
    candidates = in_a_row((0, 5), (10, 15), scores=[0.9, 0.1])
    scores = summarise_objects([score_objects(candidates.select([0]), truth, candidates)], NAMES[:2])
    assert (scores["box AP"], scores["missed"]) == (1, 1)


def test_a_weight_of_two_counts_a_record_twice():
    random = np.random.default_rng(1)
    images = [(found, truth) for (_, found), (_, truth) in (draw_image(random) for _ in range(4))]
    records = [score_objects(replace(found, scores=random.random(len(found))), truth) for found, truth in images]
    repeated = summarise_objects([records[0], records[0], *records[2:]], NAMES)
    for name, measure in object_measures(records, NAMES).items():
        assert measure(np.array([2, 0, 1, 1])) == pytest.approx(repeated[name])
