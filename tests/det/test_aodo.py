import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.registry import MODELS, DefaultScope

from sam_isa_plugins.det import AoDOMetric
from sam_isa_plugins.engine.attention_hook import attaching_attention
from sam_isa_plugins.errors import InputError
from support.detection import tiny_dino


def prediction(boxes, scores, attention, **meta):
    """A 12×50 image, stretched to 24×40 and padded to 32×64, with a map of stride 16."""
    found = dict(bboxes=torch.tensor(boxes, dtype=torch.float32).view(-1, 4), scores=torch.tensor(scores))
    frame = dict(ori_shape=(12, 50), scale_factor=(0.8, 2.0), img_shape=(32, 64), attention_stride=16)
    return dict(pred_instances=found, attention_map=np.array(attention, np.float32), **frame | meta)


def score(samples, **options):
    metric = AoDOMetric(**options)
    metric.process(None, samples)
    assert len(metric.results) == len(samples)
    return metric.evaluate(len(samples))


ATTENTION = [[1, 2, 4, 100], [3, 0, 8, 100]]
BOXES = [[10, 0, 30, 8], [20, 4, 50, 12], [0, 0, 50, 12]]


@pytest.mark.cross_section
def test_a_value_worked_out_by_hand():
    """The third box scores too low. In the resized image the others are (8, 0, 24, 16) and (16, 8, 40, 24).

    pixels of the image in each cell    pixels of the boxes' union
        256  256  128  0                    128  192  64  0
        128  128   64  0                      0  128  64  0
    """
    on_boxes = 1 * 128 + 2 * 192 + 4 * 64 + 0 * 128 + 8 * 64
    on_image = 1 * 256 + 2 * 256 + 4 * 128 + 3 * 128 + 0 * 128 + 8 * 64
    assert score([prediction(BOXES, [0.9, 0.3, 0.29], ATTENTION)]) == pytest.approx(
        {"focus/AoDO": on_boxes / on_image, "focus/chance": 576 / 960, "focus/left_out": 0}
    )


def test_images_without_boxes_or_attention_are_left_out_and_counted():
    samples = [
        prediction(BOXES[:2], [0.9, 0.9], ATTENTION),
        prediction(BOXES[2:], [0.9], ATTENTION),
        prediction([], [], ATTENTION),
        prediction(BOXES[:1], [0.1], ATTENTION),
        prediction(BOXES[:1], [0.9], np.zeros((2, 4))),
    ]
    assert score(samples) == pytest.approx({"focus/AoDO": (10 / 17 + 1) / 2, "focus/chance": 0.8, "focus/left_out": 3})
    assert score(samples, score_thr=0.05)["focus/left_out"] == 2
    nothing = score(samples[2:])
    assert math.isnan(nothing["focus/AoDO"]) and nothing["focus/left_out"] == 3


@given(left=st.floats(-20, 40), top=st.floats(-20, 8), right=st.floats(45, 90), bottom=st.floats(10, 40))
def test_flat_attention_scores_the_part_of_the_box_inside_the_image(left, top, right, bottom):
    scores = score([prediction([[left, top, right, bottom]], [1.0], np.ones((2, 4)))])
    area = (min(right, 50) - max(left, 0)) * (min(bottom, 12) - max(top, 0)) / (50 * 12)
    assert scores["focus/AoDO"] == pytest.approx(scores["focus/chance"])
    assert scores["focus/AoDO"] == pytest.approx(area, abs=1 / 24 + 1 / 40)  # A pixel on each axis.


def test_settings_that_would_give_a_wrong_score_are_refused():
    with pytest.raises(InputError, match="pads only below and to the right"):
        score([prediction(BOXES[:1], [0.9], ATTENTION, border=np.array([4, 28, 12, 52]))])
    with pytest.raises(InputError, match="score_thr=30"):
        AoDOMetric(score_thr=30)


def test_padding_by_the_pipeline_and_by_the_batch_give_one_map():
    from mmdet.structures import DetDataSample

    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmdet"):
        model = MODELS.build(tiny_dino().model).eval()
    model.init_weights()
    for parameter in model.backbone.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    images = torch.nn.functional.pad(torch.randn(1, 3, 24, 40), (0, 24, 0, 40))
    frame = dict(ori_shape=(12, 50), scale_factor=(0.8, 2.0), batch_input_shape=(64, 64))
    with attaching_attention(model), torch.no_grad():
        by_batch, by_pipeline = (
            model(images, [DetDataSample(metainfo=frame | dict(img_shape=shape))], mode="predict")[0].attention_map
            for shape in [(24, 40), (64, 64)]
        )
    assert by_batch.shape == (2, 3)
    np.testing.assert_array_equal(by_pipeline, by_batch)
