import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.registry import DefaultScope
from mmengine.structures import PixelData

from sam_isa_plugins.seg import BalancedBCELoss, SAMDecoderHead, SoftIoULoss


def batch(seed, classes=2):
    generator = np.random.RandomState(seed)
    logits = 3 * generator.randn(3, classes, 6, 7)
    logits[:, 0] = 0
    labels = generator.choice([*range(classes), 255], (3, 6, 7))
    labels[:, 0, :classes] = range(classes)
    return logits, labels


@given(st.integers(0, 999))
def test_balanced_bce_equals_its_formula_on_the_labelled_pixels(seed):
    logits, labels = batch(seed)
    p, y = 1 / (1 + np.exp(-logits[:, 1][labels != 255])), labels[labels != 255]
    expected = -np.mean((1 - y.mean()) * y * np.log(p) + y.mean() * (1 - y) * np.log(1 - p))
    for channels in (logits, logits[:, 1:]):
        assert BalancedBCELoss()(torch.tensor(channels), torch.tensor(labels)).item() == pytest.approx(expected, 1e-6)


@given(st.integers(0, 999), st.integers(2, 5))
def test_soft_iou_equals_its_formula_on_the_labelled_pixels(seed, classes):
    logits, labels = batch(seed, classes)
    terms = []
    for probabilities, image in zip(np.exp(logits) / np.exp(logits).sum(1, keepdims=True), labels, strict=True):
        for label in range(1, classes):
            p, y = probabilities[label][image != 255], image[image != 255] == label
            terms.append(1 - (p * y).sum() / (p + y - p * y).sum())
    assert SoftIoULoss()(torch.tensor(logits), torch.tensor(labels)).item() == pytest.approx(np.mean(terms))


@pytest.mark.parametrize("loss", [BalancedBCELoss(), SoftIoULoss()])
@pytest.mark.parametrize(("label", "sign"), [(0, 1), (1, -1)])
def test_a_batch_of_one_class_still_pushes_towards_it(loss, label, sign):
    logits = torch.zeros(2, 2, 4, 4, requires_grad=True)
    loss(logits, torch.full((2, 4, 4), label)).backward()
    assert (sign * logits.grad[:, 1] > 0).all()


@pytest.mark.parametrize("loss", [BalancedBCELoss(), SoftIoULoss()])
def test_a_rightly_empty_prediction_costs_nothing(loss):
    assert loss(torch.full((1, 1, 4, 4), -1e4), torch.zeros(1, 4, 4, dtype=torch.long)) == 0


@pytest.mark.cross_section
@pytest.mark.parametrize("options", [{}, dict(loss_decode=dict(type="BalancedBCELoss"))])
def test_a_batch_that_is_all_ignored_gives_no_loss_and_no_gradient(tiny_base, options):
    from mmseg.structures import SegDataSample

    with DefaultScope.overwrite_default_scope("mmseg"):
        head = SAMDecoderHead(base=tiny_base, **options)
    sample = SegDataSample(gt_sem_seg=PixelData(data=torch.full((1, 32, 32), 255)))
    losses = head.loss([torch.randn(1, 256, 2, 2)], [sample], None)
    total = sum(value for name, value in losses.items() if "loss" in name)
    total.backward()
    assert total == 0
    assert all((weight.grad == 0).all() for weight in head.parameters())
