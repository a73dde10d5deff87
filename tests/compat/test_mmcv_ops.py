"""The served ops, called through mmcv's own wrappers, against formulas written out here."""

import importlib
import itertools
import math
import subprocess
import sys
from importlib.metadata import packages_distributions

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.compat import mmcv_ops, mmcv_ops_served


@pytest.fixture(scope="module")
def ops():
    mmcv_ops.apply()
    return importlib.import_module("mmcv.ops")


@pytest.fixture(scope="module")
def served(ops):
    if sys.modules["mmcv._ext"].nms is not mmcv_ops_served.nms:
        pytest.skip("compiled mmcv is installed")
    return ops


def bilinear(image, y, x):
    """The value of a (channels, H, W) image at a point, with zeros outside it."""
    total = 0
    for row, column in itertools.product(range(image.shape[1]), range(image.shape[2])):
        nearness = (1 - abs(y - row)).clamp(min=0) * (1 - abs(x - column)).clamp(min=0)
        total = total + nearness * image[:, row, column]
    return total


def assert_same_values_and_gradients(actual, expected, inputs):
    torch.testing.assert_close(actual, expected)
    incoming = torch.randn_like(expected)
    torch.testing.assert_close(
        torch.autograd.grad(actual, inputs, incoming), torch.autograd.grad(expected, inputs, incoming)
    )


@pytest.mark.cross_section
def test_an_extension_that_is_there_is_left_alone(ops):
    extension = sys.modules["mmcv._ext"]
    mmcv_ops.apply()
    assert sys.modules["mmcv._ext"] is extension
    assert (extension.nms is mmcv_ops_served.nms) != hasattr(extension, "__file__")


@pytest.mark.cross_section
@given(seed=st.integers(0, 999), count=st.integers(0, 20), offset=st.sampled_from([0, 1]))
def test_nms_is_greedy_suppression(ops, seed, count, offset):
    torch.manual_seed(seed)
    corners = torch.rand(count, 2) * 4
    boxes, scores = torch.cat([corners, corners + 1 + torch.rand(count, 2) * 4], 1), torch.rand(count)

    def area(low, high):
        return (high - low + offset).clamp(min=0).prod()

    def iou(a, b):
        both = area(torch.maximum(a[:2], b[:2]), torch.minimum(a[2:], b[2:]))
        return both / (area(a[:2], a[2:]) + area(b[:2], b[2:]) - both)

    kept = []
    for index in scores.argsort(descending=True).tolist():
        if all(iou(boxes[index], boxes[other]) <= 0.4 for other in kept):
            kept.append(index)
    assert ops.nms(boxes, scores, 0.4, offset=offset)[1].tolist() == kept


@pytest.mark.parametrize("aligned", [True, False])
def test_roi_align_averages_bilinear_samples(ops, aligned):
    torch.manual_seed(0)
    features = torch.randn(2, 3, 6, 7, dtype=torch.float64, requires_grad=True)
    rois = torch.tensor([[1, 2.2, 1.4, 9.0, 8.6], [0, 3.0, 2.0, 11.5, 7.0]], dtype=torch.float64)
    expected = []
    for image, *box in rois:
        left, top, right, bottom = (0.5 * edge - 0.5 * aligned for edge in box)
        ys = [top + (bottom - top) * (i + 0.5) / 4 for i in range(4)]
        xs = [left + (right - left) * (j + 0.5) / 6 for j in range(6)]
        samples = torch.stack([bilinear(features[int(image)], y, x) for y in ys for x in xs], 1)
        expected.append(samples.view(3, 2, 2, 3, 2).mean((2, 4)))
    actual = ops.RoIAlign((2, 3), spatial_scale=0.5, sampling_ratio=2, aligned=aligned)(features, rois)
    assert_same_values_and_gradients(actual, torch.stack(expected), [features])


@pytest.mark.parametrize("count", [0, 1])
def test_roi_align_trains_in_bfloat16_and_without_boxes(served, count):
    features = torch.ones(1, 2, 8, 8, dtype=torch.bfloat16, requires_grad=True)
    pooled = served.RoIAlign(2)(features, torch.tensor([[0, 1.0, 1, 5, 5]])[:count])
    pooled.sum().backward()
    assert pooled.dtype == torch.bfloat16
    assert features.grad.sum() == pooled.sum() == 8 * count


@pytest.mark.parametrize("weighted", [False, True])
def test_focal_loss_is_the_published_formula(served, weighted):
    torch.manual_seed(0)
    logits = torch.randn(5, 3, dtype=torch.float64, requires_grad=True)
    labels = torch.tensor([0, 2, 1, 1, 0] if weighted else [0, 2, 3, 1, 3])
    weights = torch.tensor([1.0, 2.0, 0.5]) if weighted else None
    p, y = logits.sigmoid(), torch.eye(4)[labels, :3]
    expected = -0.3 * y * (1 - p) ** 1.5 * p.log() - 0.7 * (1 - y) * p**1.5 * (1 - p).log()
    expected = expected * weights[labels, None] if weighted else expected
    actual = served.sigmoid_focal_loss(logits, labels, 1.5, 0.3, weights, "none")
    assert_same_values_and_gradients(actual, expected, [logits])


def test_focal_loss_has_finite_gradients_at_saturated_logits(served):
    logits = torch.tensor([[200.0, -200.0], [-200.0, 200.0]], requires_grad=True)
    served.sigmoid_focal_loss(logits, torch.tensor([0, 0]), 0.5, 0.25, None, "sum").backward()
    torch.testing.assert_close(logits.grad, torch.tensor([[0, 0], [-0.25, 0.75]]))


def test_deformable_attention_sums_weighted_samples(served):
    """mmcv takes this path on CUDA only, so its autograd function is called directly."""
    torch.manual_seed(0)
    shapes, starts = [(3, 4), (2, 2)], [0, 12]
    value = torch.randn(1, 16, 2, 3, dtype=torch.float64, requires_grad=True)
    locations = (torch.rand(1, 2, 2, 2, 2, 2, dtype=torch.float64) * 1.2 - 0.1).requires_grad_()
    weights = torch.rand(1, 2, 2, 2, 2, dtype=torch.float64, requires_grad=True)
    expected = torch.zeros(2, 2, 3, dtype=torch.float64)
    for query, head, level, point in itertools.product(range(2), repeat=4):
        (height, width), start = shapes[level], starts[level]
        image = value[0, start : start + math.prod(shapes[level]), head].T.reshape(3, height, width)
        x, y = locations[0, query, head, level, point]
        sample = bilinear(image, y * height - 0.5, x * width - 0.5)
        expected[query, head] += weights[0, query, head, level, point] * sample
    actual = served.multi_scale_deform_attn.MultiScaleDeformableAttnFunction.apply(
        value, torch.tensor(shapes), torch.tensor(starts), locations, weights, 64
    )
    assert_same_values_and_gradients(actual, expected.view(1, 2, 6), [value, locations, weights])


def test_other_ops_say_what_to_install(served):
    with pytest.raises(NotImplementedError, match=r"'softnms' needs compiled mmcv.*mim install mmcv"):
        served.soft_nms(torch.tensor([[0.0, 0, 1, 1]]), torch.ones(1))
    with pytest.raises(NotImplementedError, match="compiled mmcv"):
        served.RoIAlign(2, pool_mode="max")(torch.ones(1, 1, 4, 4), torch.tensor([[0.0, 0, 0, 2, 2]]))


def test_the_environment_report_works_and_claims_no_compiled_ops(served):
    from mmcv.utils import collect_env
    from mmengine.utils.dl_utils import mmcv_full_available

    assert collect_env()["MMCV Compiler"] == "n/a"
    # The onedl fork asks only whether a module of that name exists.
    assert not mmcv_full_available() or "onedl-mmengine" in packages_distributions()["mmengine"]


def test_mmdet_imports_even_if_mmcv_was_used_before():
    script = (
        "import gc, os, sys; gc.disable()\n"
        "sys.modules.update(mmpretrain=None, transformers=None, seaborn=None)  # They are optional, and slow.\n"
        "import mmcv.cnn.bricks.transformer\n"
        "from sam_isa_plugins import compat\n"
        "compat.apply('mmdet')\n"
        "import mmdet.models.layers\n"
        "os._exit(0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
