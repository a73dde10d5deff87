import numpy as np
import pytest

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.measures import score_labels, summarise_classes


def test_counts_are_pooled_without_ignored_pixels_or_absent_classes():
    records = [
        score_labels(np.array([[0, 1, 1, 2]]), np.array([[0, 0, 1, 255]]), 4),
        score_labels(np.array([[1, 3]]), np.array([[1, 1]]), 4),
    ]
    assert summarise_classes(records, ["sky", "cat", "dog", "owl"]) == pytest.approx(
        {"mIoU": 1 / 3, "IoU.sky": 1 / 2, "IoU.cat": 2 / 4, "IoU.owl": 0}
        | {"mDice": 4 / 9, "Dice.sky": 2 / 3, "Dice.cat": 4 / 6, "Dice.owl": 0}
    )


def test_a_prediction_at_another_scale_is_resized_without_blending():
    predicted = np.array([[0, 2], [2, 0]], np.uint8)
    record = score_labels(predicted, np.kron(predicted, np.ones((3, 3), np.uint8)), 3)
    assert record == {"intersection": [18, 0, 18], "union": [18, 0, 18]}


def test_a_label_beyond_the_classes_is_an_error():
    with pytest.raises(InputError, match="the label 3 is none of 3 classes"):
        score_labels(np.array([[3]]), np.array([[0]]), 3)
