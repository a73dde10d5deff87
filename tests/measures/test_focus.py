import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.measures import focus


def test_a_cell_counts_by_the_share_of_it_that_is_object():
    attention = np.array([[1.0, 3.0], [0.0, 4.0]])
    mask = np.zeros((8, 8), bool)
    mask[:4, 2:8] = True  # half of the first cell and all of the second
    assert focus.share_on_mask(attention, mask, 4) == pytest.approx(((0.5 + 3) / 8, 24 / 64))


def test_ignored_pixels_leave_both_sums():
    attention = np.array([[1.0, 3.0], [0.0, 4.0]])
    mask, valid = np.zeros((8, 8), bool), np.ones((8, 8), bool)
    mask[:, 4:] = True
    valid[4:, 4:] = False
    assert focus.share_on_mask(attention, mask, 4, valid) == pytest.approx((3 / 4, 1 / 3))


def test_there_is_no_share_without_attention_or_without_an_object():
    assert focus.share_on_mask(np.zeros((2, 2)), np.ones((8, 8), bool), 4) is None
    assert focus.share_on_mask(np.ones((2, 2)), np.zeros((8, 8), bool), 4) is None


@given(st.integers(0, 99), st.integers(5, 30), st.integers(5, 30))
def test_share_equals_a_sum_over_pixels_whatever_the_cells_cover(seed, height, width):
    random = np.random.default_rng(seed)
    attention, mask = random.random((4, 5)), random.random((height, width)) < 0.5
    covered = [(y, x) for y in range(min(height, 16)) for x in range(min(width, 20))]
    weights = np.array([attention[y // 4, x // 4] for y, x in covered])
    inside = np.array([mask[pixel] for pixel in covered])
    expected = (weights[inside].sum() / weights.sum(), inside.mean())
    assert focus.share_on_mask(attention, mask, 4) == pytest.approx(expected)
    assert focus.share_on_mask(np.ones((4, 5)), mask, 4).value == pytest.approx(inside.mean())


@pytest.mark.parametrize(("column", "hit"), [(38, True), (39, False), (9, True), (8, False)])
def test_pointing_game_allows_under_15_pixels(column, hit):
    attention = np.zeros((2, 4))
    attention[0, 1] = 1  # centred on row 7.5, column 23.5
    mask = np.zeros((32, 64), bool)
    mask[:, column] = True
    assert focus.points_at_mask(attention, mask, 16) is hit


def test_upsampling_equals_pytorchs():
    attention = np.random.default_rng(0).random((3, 4))
    expected = torch.nn.functional.interpolate(torch.tensor(attention)[None, None], (48, 64), mode="bilinear")
    np.testing.assert_allclose(focus.upsample(attention, 16, (40, 64)), expected[0, 0, :40], atol=1e-6)
    assert focus.upsample(attention, 16, (50, 70)).shape == (50, 70)


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1).filter(lambda rows: rows[0][1]))
def test_average_precision_is_the_area_under_the_stepped_curve(rows):
    scores, positive = map(np.array, zip(*rows, strict=True))
    area = previous_recall = 0
    for threshold in sorted(set(scores), reverse=True):
        retrieved = positive[scores >= threshold]
        recall = retrieved.sum() / positive.sum()
        area += (recall - previous_recall) * retrieved.mean()
        previous_recall = recall
    assert focus.average_precision(scores, positive) == pytest.approx(area)


def test_segmentation_scores_of_a_worked_example():
    attention = np.array([[2.0, 4.0, 10.0, 9.0, 50.0]])  # scaled: 0, 1/4, 1, 7/8; the last is ignored
    mask = np.array([[False, True, True, True, False]])
    scores = focus.segmentation_scores(attention, mask, 1, valid=attention < 50)
    assert scores.confusion.tolist() == [[1, 0], [1, 2]]
    assert focus.pixel_accuracy(scores.confusion) == 3 / 4
    assert focus.mean_iou(scores.confusion) == pytest.approx((1 / 2 + 2 / 3) / 2)
    # In falling order: 1 (right), 1 (right), 7/8 (right), 3/4 (wrong), 1/4 (right).
    assert scores.average_precision == pytest.approx((1 + 1 + 1 + 4 / 5) / 4)


def test_a_flat_map_predicts_no_foreground():
    scores = focus.segmentation_scores(np.ones((2, 2)), np.eye(4, dtype=bool), 2)
    assert scores.confusion.tolist() == [[12, 0], [4, 0]]
    assert np.isfinite(scores.average_precision)
