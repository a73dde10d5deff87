"""Scores of what `predict` saved, and of a predictor on samples."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sam_isa_plugins.checkpoints.description import Description
from sam_isa_plugins.inference import OnnxPredictor, Prediction
from sam_isa_plugins.inference.examples import choose_examples
from sam_isa_plugins.inference.relabelling import Relabelling
from sam_isa_plugins.inference.scoring import score_samples, summarise_scored
from sam_isa_plugins.inference.tasks import task_of
from sam_isa_plugins.io import BINARY, MaskClasses, Sample
from sam_isa_plugins.measures.intervals import interval_by_groups, weighted_mean
from support.colour_model import COLOURS, PLANTS, SPOTS, save_photo, squares, write_colour_model
from support.pictures import paint, save

SPOT = squares((1, 10, 10, 20))
PLANT = squares((1, 2, 2, 10), (2, 20, 4, 20))


@pytest.fixture
def spots(tmp_path):
    """The model finds a perfectly, half of b and nothing of c. It raises a false alarm in d, and none in e and f."""
    half = SPOT * (np.arange(64) < 20)
    seen, true = [SPOT, half, 0 * SPOT, SPOT, 0 * SPOT, 0 * SPOT], [SPOT] * 3 + [0 * SPOT] * 3
    write_colour_model(tmp_path / "model.onnx")
    return [
        Sample(save_photo(tmp_path / f"in/{name}.png", photo), save(tmp_path / f"truth/{name}.png", labels * 255))
        for name, photo, labels in zip("abcdef", seen, true, strict=True)
    ]


def test_score_gives_what_scoring_the_predictor_gives_and_empty_images_flatter_nothing(spots, score, tmp_path):
    predictor = OnnxPredictor(tmp_path / "model.onnx")
    scored = json.loads(json.dumps(score_samples(predictor, spots, "validation", tmp_path / "out")))
    scores = summarise_scored(predictor.task, scored).to_dict()
    assert scores["Dice@0.5"] == pytest.approx((1 + 2 / 3 + 0 + 0) / 4)
    assert [scores[name] for name in ("found", "missed", "falseAlarms", "rightlyEmpty")] == [2, 1, 1, 2]
    assert scores["interval"][0] < scores["Dice@0.5"] < scores["interval"][1]
    assert score() == scores | {"images": {"scored": 6, "left_out": 0}}

    sections = choose_examples(predictor.task, scored, spots).sections
    shown = {heading: [example.name for example in examples] for heading, examples in sections.items()}
    assert shown == {"Best images": ["a.png", "b.png"], "Worst images": ["c.png"], "False alarms": ["d.png"]}


def test_the_saved_masks_are_scored_and_not_the_maps_at_a_half(spots, predict, score):
    assert predict("--min-area", 300) == 0
    for folder in ("out", "out/maps", "out/masks"):
        assert score(found=folder)["Dice@0.5"] == 1 / 4


def test_another_models_leftovers_are_never_read(spots, predict, score, tmp_path, capsys):
    write_colour_model(tmp_path / "blank.onnx", bias=99)
    assert predict() == 0 and predict("--write", "masks", model="blank.onnx", inputs=["in/a.png", "in/b.png"]) == 0
    (tmp_path / "truth/f.png").unlink()
    for folder in ("out", "out/maps"):
        scores = score(found=folder)
        assert (scores["Dice@0.5"], scores["wFm"], scores["images"]["scored"]) == (0, 0, 2)
    assert "another model or other options made them: 4 (c, d, e and 1 more)" in capsys.readouterr().out


def test_an_edited_mask_is_named_and_a_set_without_foreground_is_scored(spots, predict, score, tmp_path, capsys):
    assert predict(inputs=["in/d.png", "in/e.png"]) == 0
    assert (score()["falseAlarms"], score()["Dice@0.5"]) == (1, 0)
    save(tmp_path / "out/masks/d.png", 0 * SPOT)
    assert "Dice@0.5" not in score() and "not the model's own: 1 (masks/d.png)" in capsys.readouterr().out


def test_classes_match_by_name_whatever_their_values(predict, score, tmp_path, capsys):
    swapped = MaskClasses(("background", "leaf", "stem"), (0, 1, 2))
    write_colour_model(tmp_path / "model.onnx", swapped, colours=COLOURS[[0, 2, 1]])
    save(tmp_path / "in/a.png", COLOURS[PLANT] + np.random.default_rng(0).integers(0, 30, (*PLANT.shape, 3), np.uint8))
    save(tmp_path / "truth/a.png", paint(PLANT, (0, 7, 9)))
    assert predict("--write", "masks", "maps", "labelme") == 0
    assert score("--classes", "background=0", "stem=7", "leaf=9")["mIoU"] == 1
    assert score(truth="out/labelme")["mIoU"] == 1
    assert score("--classes", "background=0", "leaf=7", "stem=9")["mIoU_foreground"] == 0
    assert score("--classes", "background=0,7", "leaf=9")["Dice@0.5"] == score("--classes", "plant")["Dice@0.5"] == 1
    assert score("--classes", "background", "cat", "dog") == 2 and "not the model's" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("classes", "values"),
    [(MaskClasses(SPOTS.names, (0, 255), other=1), (0, 1, 2, 3)), (MaskClasses(SPOTS.names, (255, 0)), (255, 0, 0, 0))],
)
def test_true_masks_are_read_as_the_model_was_told_to_read_them(classes, values, predict, score, tmp_path):
    numbered = squares((1, 2, 2, 10), (2, 30, 4, 10), (3, 30, 24, 8))
    write_colour_model(tmp_path / "model.onnx", classes)
    save_photo(tmp_path / "in/a.png", (numbered > 0).astype(int))
    save(tmp_path / "truth/a.png", paint(numbered, values))
    assert predict() == 0 and score()["Dice@0.5"] == 1


def test_connected_regions_can_be_scored_as_objects(predict, score, tmp_path):
    """Two of the three objects touch, and come out as one."""
    numbered = squares((1, 2, 2, 10), (2, 30, 4, 10), (3, 30, 14, 8))
    write_colour_model(tmp_path / "model.onnx", SPOTS)
    save_photo(tmp_path / "in/a.png", (numbered > 0).astype(int))
    save(tmp_path / "truth/a.png", numbered)
    save(tmp_path / "other/a.png", numbered * np.uint16(300))
    assert predict() == 0
    assert score("--objects", "--classes", "spot")["mSA"] == pytest.approx((3 * 2 / 3 + 7 * 1 / 4) / 10)
    assert score("--objects", "--classes", "spot", found="other")["mSA"] == 1


@given(seed=st.integers(0, 99), model_order=st.permutations(range(4)), true_order=st.permutations(range(4)))
def test_permuting_the_classes_order_or_values_changes_no_score(seed, model_order, true_order, tmp_path_factory):
    names, folder = np.array(["background", "cat", "dog", "owl"]), tmp_path_factory.mktemp("permuted")
    random = np.random.default_rng(seed)
    images = random.integers(0, 4, (4, 2, 3, 3)).repeat(8, 2).repeat(8, 3) * (np.arange(4) < 3)[:, None, None, None]

    def scores_under(model_order, true_order, values):
        model = MaskClasses(tuple(names[model_order]), (0, 1, 2, 3))
        relabelling = Relabelling.between(model, MaskClasses(tuple(names[true_order]), tuple(values[true_order])))
        task, scored = task_of(Description(relabelling.classes)), []
        for number, (found, true) in enumerate(images):
            prediction = Prediction(np.argsort(model_order)[found].astype(np.uint8), np.float32(found > 0))
            sample = Sample(mask := save(folder / f"{number}.png", paint(true, values)), mask)
            record = task.score(relabelling.apply(prediction), sample)
            scored.append({"image": "", "group": str(number), "record": record})
        return summarise_scored(task, scored).to_dict()

    plain = scores_under([0, 1, 2, 3], [0, 1, 2, 3], np.arange(4))
    assert scores_under(model_order, true_order, random.permutation([0, 40, 90, 200])) == plain
    assert plain["rightlyEmpty"] == 1 and "mIoU_foreground" in plain


def test_a_class_that_only_the_model_has_counts_against_it():
    relabelling = Relabelling.between(PLANTS, MaskClasses(("background", "leaf"), BINARY.values))
    assert relabelling.classes.names == ("background", "leaf", "stem") and relabelling.table == (0, 2, 1)


def test_the_interval_is_scipys_and_copies_within_a_group_dont_narrow_it():
    values = np.random.default_rng(0).beta(5, 2, 40)
    interval = interval_by_groups(weighted_mean(values), list(map(str, range(40))))
    assert interval == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), abs=0.006)
    copies = interval_by_groups(weighted_mean(values.repeat(9)), [str(index // 9) for index in range(360)])
    assert copies == pytest.approx(interval) and interval_by_groups(weighted_mean(values), ["one"] * 40) is None


@pytest.mark.parametrize("count", [2, 3, 8])
def test_the_interval_of_a_few_images_holds_the_true_score_as_often_as_it_says(count):
    sets = np.random.default_rng(0).normal(0.8, 0.05, (60, count))
    intervals = np.array([interval_by_groups(weighted_mean(values), list("abcdefgh"[:count])) for values in sets])
    assert np.mean((intervals[:, 0] < 0.8) & (intervals[:, 1] > 0.8)) >= 0.9
    assert 0 <= intervals.min() < intervals.max() <= 1
