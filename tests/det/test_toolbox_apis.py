"""Our parts under mmdet's own Inferencer and inside its own detectors."""

import copy
import logging

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.logging import MMLogger
from mmengine.registry import MODELS, DefaultScope
from mmengine.structures import InstanceData
from torch.testing import assert_close

import sam_isa_plugins.det  # noqa: F401 (mmdet imports only once it is patched)
from sam_isa_plugins.engine import load_config
from sam_isa_plugins.engine.config.loading import SHIPPED_CONFIGS
from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models.isa.rules import InhibitedRule
from support.detection import tiny_dino


@pytest.fixture(autouse=True)
def mmdet_scope():
    with DefaultScope.overwrite_default_scope("mmdet"):
        yield


def one_object():
    from mmdet.structures import DetDataSample
    from mmdet.structures.mask import BitmapMasks

    mask = np.zeros((1, 32, 32), np.uint8)
    mask[0, 8:24, 4:20] = 1
    truth = InstanceData(
        bboxes=torch.tensor([[4.0, 8, 20, 24]]), labels=torch.tensor([1]), masks=BitmapMasks(mask, 32, 32)
    )
    return DetDataSample(gt_instances=truth, metainfo=dict(img_shape=(32, 32), pad_shape=(32, 32)))


def test_the_inferencer_loads_what_a_config_names_and_refuses_what_does_not_fit(tmp_path):
    from mmdet.apis import DetInferencer

    cfg = tiny_dino()
    state = MODELS.build(tiny_dino().model).state_dict()
    torch.save({"state_dict": state, "meta": {"dataset_meta": {"classes": ["cat"]}}}, tmp_path / "dino.pth")
    cfg.load_from = str(tmp_path / "dino.pth")
    assert_close(dict(DetInferencer(cfg, device="cpu").model.state_dict()), dict(state))
    cfg.model.bbox_head.num_classes = 3
    with pytest.raises(InputError, match=r"dino\.pth does not fit.* is \[80, 256\], not \[3, 256\]"):
        DetInferencer(cfg, device="cpu")


def test_the_inferencer_lists_our_detectors_after_mmdets(monkeypatch):
    from mmdet.apis import DetInferencer
    from mmengine.infer import infer

    monkeypatch.setattr(infer, "load", lambda path: {"Import": ["zoo"], "Models": [{"Name": "theirs"}]})  # It is slow.
    first, *others = DetInferencer.list_models("mmdet")
    assert first == "theirs" and set(others) == {path.stem for path in SHIPPED_CONFIGS.glob("isa_dino/*.py")}


def test_a_config_inhibits_detrs_encoder_alone(tmp_path):
    (tmp_path / "detr.py").write_text(
        '_base_ = "mmdet::detr/detr_r18_8xb2-500e_coco.py"\n'
        'model = dict(type="inhibited", model_type=_base_.model.type, only="encoder")\n'
    )
    small = {"model.encoder.num_layers": 2, "model.backbone.base_channels": 4, "model.neck.in_channels": [32]}
    model = MODELS.build(load_config(tmp_path / "detr.py", small).model)
    rules = [name for name, module in model.named_modules() if isinstance(module, InhibitedRule)]
    assert type(model).__name__ == "DETR" and rules == [f"encoder.layers.{i}.self_attn.attn.rule" for i in (0, 1)]


def test_inhibited_names_the_deformable_attention_that_it_leaves(caplog):
    model = tiny_dino().model
    model.update(model_type=model.type, type="inhibited")
    with pytest.raises(
        InputError, match=r"'encoder' in ISADINO .* only 1 layers of deformable .*\(encoder.layers.0.self_attn\)"
    ):
        MODELS.build({**copy.deepcopy(model), "only": "encoder"})
    MMLogger.get_current_instance().addHandler(caplog.handler)
    MODELS.build({**copy.deepcopy(model), "only": "decoder"})
    MMLogger.get_current_instance().removeHandler(caplog.handler)
    (warning,) = {entry.message for entry in caplog.records if entry.levelno == logging.WARNING}
    assert "decoder.layers.0.cross_attn, decoder.layers.1.cross_attn" in warning


@pytest.mark.parametrize("loss", ["SoftIoULoss", "BalancedBCELoss"])
def test_our_losses_train_mask_rcnns_mask_head(loss):
    from mmdet.models.task_modules import SamplingResult

    head = MODELS.build(dict(type="FCNMaskHead", num_convs=0, in_channels=4, num_classes=3, loss_mask=dict(type=loss)))
    truth, found = one_object().gt_instances, SamplingResult.__new__(SamplingResult)
    found.pos_priors, found.pos_gt_labels = torch.tensor([[4.0, 8, 36, 24]]), truth.labels
    found.pos_assigned_gt_inds = torch.tensor([0])
    logits = torch.zeros(1, 3, 4, 4, requires_grad=True)
    value = head.loss_and_target(logits, [found], [truth], Config(dict(mask_size=4)))["loss_mask"]["loss_mask"]
    value.backward()
    # The object fills the left half of the proposal, and every probability is a half.
    assert value.item() == pytest.approx(1 - 4 / 12 if loss == "SoftIoULoss" else np.log(2) / 2)
    assert (
        (logits.grad[0, 1, :, :2] < 0).all() and (logits.grad[0, 1, :, 2:] > 0).all() and not logits.grad[0, ::2].any()
    )


def test_our_losses_train_mask2formers_mask_head(tmp_path):
    (tmp_path / "base.py").write_text('_base_ = "mmdet::mask2former/mask2former_r50_8xb2-lsj-50e_coco.py"')
    model = load_config(tmp_path / "base.py").model
    losses = dict(loss_mask=dict(type="BalancedBCELoss"), loss_dice=dict(type="SoftIoULoss"))
    for key, value in dict(losses, train_cfg=model.train_cfg, num_queries=1).items():
        model.panoptic_head[key] = value
    model.panoptic_head.pixel_decoder.encoder.num_layers = model.panoptic_head.transformer_decoder.num_layers = 1
    head, truth = MODELS.build(model.panoptic_head), one_object().gt_instances
    truth = InstanceData(labels=truth.labels, masks=truth.masks.to_tensor(torch.long, "cpu"))

    def losses_at(logits):
        return head._loss_by_feat_single(torch.zeros(1, 1, 81), logits[None], [truth], [{}])[1:]

    right, undecided, wrong = (losses_at(scale * (2.0 * truth.masks - 1)) for scale in (20, 0, -20))
    assert all(0 <= low < middle < high for low, middle, high in zip(right, undecided, wrong, strict=True))
    # A quarter of the points lie in the object.
    assert undecided[0].item() == pytest.approx(2 * 0.25 * 0.75 * np.log(2), rel=0.05)
    assert undecided[1].item() == pytest.approx(1 - 0.125 / 0.625, rel=0.05)
