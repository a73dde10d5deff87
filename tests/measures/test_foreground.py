import json

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import read_map, read_mask
from sam_isa_plugins.measures import MEASURES, bands, distances, score_map, summarise
from sam_isa_plugins.measures.histograms import joint_histogram
from support import measure_formulas as formulas
from support.layouts import pair_folders
from support.pictures import draw_labels

pytestmark = pytest.mark.cross_section


def example(shape=(96, 128), seed=0):
    mask = draw_labels(seed=seed, shape=shape) * 255
    noise = np.random.default_rng(seed).integers(0, 40, shape, np.uint8)
    return cv2.GaussianBlur(np.roll(mask, 4, axis=1) // 5 * 4, (0, 0), 3) + noise, mask


def assert_equals_formulas(levels, mask):
    p, truth = formulas.scale(levels), mask > 128
    found, expected = (
        levels >= 128,
        {
            "Sm": formulas.structure(p, truth),
            "wFm": formulas.weighted_f(p, truth),
            "MAE": np.abs(p - truth).mean(),
            **dict(zip(("Em", "Dice", "IoU"), formulas.by_threshold(p, truth), strict=True)),
        },
    )
    if found.any() or truth.any():
        expected["boundaryF"] = float(found.any() and truth.any() and formulas.boundary_f(found, truth))
    record = score_map(levels, mask)
    assert {name: record[name] for name in expected} == pytest.approx(expected, abs=2e-7)


@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**16),
    shape=st.tuples(st.integers(1, 24), st.integers(2, 24)),
    density=st.sampled_from([0, 0.02, 0.1, 0.5, 1]),
    level_count=st.sampled_from([1, 2, 3, 256]),
)
def test_small_random_cases_equal_the_formulas(seed, shape, density, level_count):
    """Scattered pixels make many ties in the distance transform."""
    rng = np.random.default_rng(seed)
    levels = rng.choice(rng.integers(0, 256, level_count, np.uint8), shape)
    assert_equals_formulas(levels, (rng.random(shape) < density).astype(np.uint8) * 255)


@pytest.mark.parametrize("level", [0, 3, 77, 128, 255])
def test_constant_maps_equal_the_formulas(level):
    mask = np.zeros((60, 70), np.uint8)
    mask[5:15, 5:15] = mask[45:55, 50:60] = 255
    assert_equals_formulas(np.full_like(mask, level), mask)


@pytest.mark.parametrize("shape", [(1, 2), (4, 1), (1, 4), (3, 1), (2, 2)])
def test_shapes_that_opencv_takes_for_scalars(shape):
    levels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert_equals_formulas(levels, (levels == levels.min()) * np.uint8(255))


def test_tiles_change_nothing(monkeypatch):
    monkeypatch.setattr(distances, "_TILE", 37)
    assert_equals_formulas(*example((60, 400)))


def test_bands_change_nothing(monkeypatch):
    monkeypatch.setattr(bands, "PIXELS_IN_A_BAND", 100)
    rng = np.random.default_rng(0)
    assert_equals_formulas(rng.integers(0, 256, (50, 30), np.uint8), (rng.random((50, 30)) < 0.05) * np.uint8(255))


def test_distances_are_exact_in_a_wide_picture():
    rng = np.random.default_rng(0)
    truth, levels = rng.random((12, 9000)) < 0.002, rng.integers(0, 256, (12, 9000), np.uint8)
    expected = formulas.weighted_f(formulas.scale(levels), truth)
    assert score_map(levels, truth * np.uint8(255))["wFm"] == pytest.approx(expected, rel=1e-6)


def test_counts_are_exact_beyond_float32():
    levels = np.zeros((4097, 4097), np.uint8)
    assert joint_histogram(levels, levels.view(bool))[0, 0] == 4097**2


@pytest.mark.parametrize(
    ("name", "maps", "masks"),
    [
        ("pysodmetrics", "scores/pysodmetrics/preds", "scores/pysodmetrics/masks"),
        ("ainet-camo", "scores/ainet-camo", "CAMO/GT"),
    ],
)
def test_scores_equal_pysodmetrics(name, maps, masks, real_data):
    expected = json.loads((real_data / "scores/expected.json").read_text())[name]
    pairs = pair_folders(real_data / maps, real_data / masks)
    scores = summarise(score_map(read_map(pair.image), read_mask(pair.mask)) for pair in pairs)
    assert {measure: scores[measure] for measure in expected} == pytest.approx(expected, abs=1e-6)


def row(*levels):
    return np.array([levels], np.uint8)


def test_the_thresholds_of_the_decision_and_of_ber():
    record = score_map(row(128, 127, 126, 125, 200, 0), row(255, 129, 128, 126, 125, 0))
    assert (record["Dice@0.5"], record["IoU@0.5"]) == pytest.approx((2 / 4, 1 / 3))
    assert record["BER"] == pytest.approx(100 * (1 - (3 / 4 + 1 / 2) / 2))


def test_a_rightly_empty_prediction():
    scores = summarise([score_map(row(0, 0, 0), row(0, 0, 0))])
    assert scores["Sm"] == 1 and not {"Dice@0.5", "IoU@0.5", "boundaryF"} & scores.keys()
    assert [scores[name] for name in ("Dice", "IoU", "wFm", "MAE", "BER")] == [0] * 5


def test_finding_nothing_wins_nothing():
    defect, clean = row(0, 255, 255, 0), row(0, 0, 0, 0)
    masks = [defect] * 2 + [clean] * 8
    blank = summarise(score_map(clean, mask) for mask in masks)
    assert [blank[name] for name in ("Dice@0.5", "IoU@0.5", "boundaryF")] == [0, 0, 0]
    assert [blank[name] for name in ("found", "missed", "falseAlarms", "rightlyEmpty")] == [0, 2, 0, 8]

    maps = [defect, row(255, 0, 0, 0), row(255, 255, 255, 255), *[clean] * 7]
    scores = summarise(map(score_map, maps, masks))
    assert (scores["Dice@0.5"], scores["IoU@0.5"]) == pytest.approx((1 / 3, 1 / 3))
    assert [scores[name] for name in ("found", "missed", "falseAlarms", "rightlyEmpty")] == [1, 1, 1, 7]
    assert score_map(maps[2], clean)["boundaryF"] == 0


def test_a_saved_decision_counts_and_not_the_map_at_128():
    levels, mask = row(200, 200, 140, 0), row(255, 255, 0, 0)
    plain, strict = score_map(levels, mask), score_map(levels, mask, decision=levels > 180)
    assert (plain["Dice@0.5"], strict["Dice@0.5"], strict["Sm"]) == (0.8, 1, plain["Sm"])


def test_the_field_pools_ber_and_the_authors_average_it():
    records = [score_map(row(255, 0, 0, 0), row(255, 0, 0, 0)), score_map(row(0, 0, 0, 0), row(255, 255, 255, 0))]
    assert summarise(records)["BER"] == pytest.approx(37.5)
    assert summarise(records, "authors")["BER"] == pytest.approx(25)
    assert tuple(summarise(records)) == MEASURES


def test_the_authors_score_at_1024_with_another_beta():
    levels, mask = example()
    large_levels = cv2.resize(levels, (1024, 1024))
    large_truth = np.asarray(Image.fromarray(mask).resize((1024, 1024), Image.Resampling.NEAREST)) > 128
    expected = formulas.weighted_f(formulas.scale(large_levels), large_truth, beta_squared=0.3)
    assert score_map(levels, mask, "authors")["wFm"] == pytest.approx(expected, abs=1e-6)


def test_the_map_is_resized_to_the_mask():
    levels, mask = example()
    small = levels[::2, ::4]
    assert score_map(small, mask) == score_map(cv2.resize(small, (128, 96)), mask)


@pytest.mark.parametrize("protocol", ["field", "authors"])
def test_ignored_pixels_count_nowhere(protocol):
    levels, mask = example((1024, 1024) if protocol == "authors" else (96, 128))
    valid = np.ones(mask.shape, bool)
    valid[:, mask.shape[1] // 2 :][::3] = False
    record = score_map(levels, mask, protocol, valid)
    assert score_map(np.where(valid, levels, 255 - levels), np.where(valid, mask, ~mask), protocol, valid) == record


def test_an_ignored_margin_is_like_a_crop():
    levels, mask = example()
    valid = np.zeros(mask.shape, bool)
    valid[:90, :120] = True
    assert score_map(levels, mask, valid=valid) == pytest.approx(score_map(levels[:90, :120], mask[:90, :120]))


def test_an_image_that_is_all_ignored_is_left_out():
    levels, mask = example()
    nothing = score_map(levels, mask, valid=np.zeros(mask.shape, bool))
    assert summarise([score_map(levels, mask), nothing]) == summarise([score_map(levels, mask)])
    with pytest.raises(InputError, match="nothing to score"):
        summarise([nothing])


@pytest.mark.parametrize(
    "arguments",
    [
        (row(1) / 255, row(0)),
        (row(1), row(0) > 0),
        (row(1)[None], row(0)),
        (row(1), row(0), "mine"),
        (row(1), row(0), "field", row(1, 1)),
    ],
)
def test_unusable_arguments_are_refused(arguments):
    with pytest.raises(InputError):
        score_map(*arguments)
