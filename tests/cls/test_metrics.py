import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.evaluator import Evaluator

from sam_isa_plugins.cls.corruptions import ALEXNET, IMAGENET_C, Errors, corruption_means
from sam_isa_plugins.cls.metrics import AccuracyAndLoss, CorruptionMetric, WaterbirdsMetric, WatermarkMetric
from sam_isa_plugins.errors import InputError


def sample(label, predicted, classes=2, **fields):
    return dict(gt_label=torch.tensor([label]), pred_score=torch.eye(classes)[predicted], **fields)


def scores(metric, samples):
    return {name.partition("/")[2]: value for name, value in Evaluator(metric).offline_evaluate(samples).items()}


@given(st.integers(0, 99))
def test_accuracy_and_cross_entropy_equal_pytorchs(seed):
    generator = torch.Generator().manual_seed(seed)
    logits, labels = 5 * torch.randn(20, 9, generator=generator), torch.randint(9, (20, 1), generator=generator)
    samples = [dict(gt_label=label, pred_score=row.softmax(0)) for label, row in zip(labels, logits, strict=True)]
    hits = (logits.topk(5).indices == labels).double()
    loss = torch.nn.functional.cross_entropy(logits, labels[:, 0]).item()
    expected = dict(top1=100 * hits[:, 0].mean().item(), top5=500 * hits.mean().item(), cross_entropy=loss)
    assert scores(AccuracyAndLoss(), samples) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("score", "top1"), [(0.25, 25), (torch.nan, 0)])
def test_ties_and_nan_do_not_count_as_right(score, top1):
    samples = [dict(gt_label=torch.tensor([label]), pred_score=torch.full((4,), score)) for label in range(4)]
    assert scores(AccuracyAndLoss(), samples)["top1"] == top1


def test_the_papers_waterbirds_groups_give_its_accuracy():
    groups = [(2255, 94.2), (2255, 87.0), (642, 81.6), (642, 89.6)]
    samples = [
        sample(group // 2, group // 2 if index < round(count * accuracy / 100) else 1 - group // 2, group=group)
        for group, (count, accuracy) in enumerate(groups)
        for index in range(count)
    ]
    rounded = {name: round(value, 1) for name, value in scores(WaterbirdsMetric(), samples).items()}
    del rounded["cross_entropy"]
    assert rounded == dict(top1=89.5, group0=94.2, group1=87.0, group2=81.6, group3=89.6, worst_group=81.6)


def test_an_empty_group_leaves_no_worst_group():
    assert scores(WaterbirdsMetric(), [sample(0, 0, group=0)]).keys() == {"top1", "cross_entropy", "group0"}


def test_alexnet_scores_100_against_itself_and_a_model_that_ignores_corruption_0():
    means = corruption_means(ALEXNET, ALEXNET)
    assert (means["mCE"], means["relative_mCE"]) == (100, 100)
    assert corruption_means(Errors(dict.fromkeys(IMAGENET_C, 20), 20), ALEXNET)["relative_mCE"] == 0


def test_no_ratio_is_formed_against_a_baseline_that_corruption_does_not_hurt():
    assert corruption_means(Errors({"fog": 30}, 20), Errors({"fog": 40}, 40)) == dict(mean_error=30, mCE=75)


def test_corruptions_are_averaged_only_when_all_are_there():
    metric = CorruptionMetric(clean_error=0)
    metric.dataset_meta = dict(corruptions=IMAGENET_C)
    samples = [sample(0, int(name == "fog"), 1000, group=name) for name in IMAGENET_C]
    whole = scores(metric, samples)
    assert (whole["mCE"], whole["relative_mCE"]) == pytest.approx((100 / 0.819324 / 15, 100 / 0.384544 / 15))
    assert scores(metric, samples[1:]).keys() == set(IMAGENET_C[1:])


def test_a_metric_says_what_model_and_dataset_it_needs():
    with pytest.raises(InputError, match="1000 classes, not of 2"):
        scores(WatermarkMetric(), [sample(0, 0)])
    with pytest.raises(InputError, match="dataset of type ImageNetW"):
        scores(WatermarkMetric(), [sample(0, 0, 1000)])
