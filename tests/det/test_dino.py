import copy
import pkgutil
from unittest import mock

import pytest
import torch
from mmengine.registry import MODELS, DefaultScope

from sam_isa_plugins.engine import build_runner, load_config
from support.detection import tiny_dino, write_coco


def build(config):
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmdet"):
        model = MODELS.build(copy.deepcopy(config))
    model.init_weights()
    return model


def batch(model, sizes, boxes_per_image=1):
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData

    samples = []
    for height, width in sizes:
        boxes = torch.tensor([[0, 0, width / 2, height / 2]]).repeat(boxes_per_image, 1)
        truth = InstanceData(bboxes=boxes, labels=torch.arange(boxes_per_image))
        meta = dict(img_shape=(height, width), ori_shape=(height, width), scale_factor=(1.0, 1.0))
        samples.append(DetDataSample(metainfo=meta, gt_instances=truth))
    images = [torch.randint(256, (3, *size)) for size in sizes]
    return model.data_preprocessor(dict(inputs=images, data_samples=samples))


def assert_trains(model, data):
    loss, parts = model.parse_losses(model.train()(**data, mode="loss"))
    loss.backward()
    assert all(part.isfinite() and part.dtype == torch.float32 for part in parts.values())
    for name, parameter in model.named_parameters():
        assert parameter.grad is not None and parameter.grad.isfinite().all(), name


@pytest.mark.parametrize("size", ["s", "b"])
def test_the_three_recipes_differ_only_in_attention_and_weights(size):
    recipes = [load_config(f"{name}-dino_vit-{size}_8xb2-12e_coco").to_dict() for name in ("vit", "diff", "isa")]
    backbones = [recipe["model"]["backbone"] for recipe in recipes]
    assert [backbone.pop("attention") for backbone in backbones] == ["softmax", "differential", "inhibited"]
    for backbone in backbones:
        del backbone["init_cfg"]["checkpoint"]
    assert recipes[0] == recipes[1] == recipes[2]


def test_the_detector_and_its_data_have_the_settings_of_mmdets_dino(tmp_path):
    (tmp_path / "stock.py").write_text("_base_ = 'mmdet::dino/dino-4scale_r50_8xb2-12e_coco.py'")
    stock, ours = load_config(tmp_path / "stock.py"), load_config("isa-dino_vit-s_8xb2-12e_coco")
    for key in stock.model.keys() - {"_scope_", "type", "data_preprocessor", "backbone", "neck", "dn_cfg"}:
        assert ours.model[key] == stock.model[key], key
    assert ours.train_pipeline[2:] == [{k: v for k, v in t.items() if k != "_scope_"} for t in stock.train_pipeline[2:]]


@pytest.mark.cross_section
def test_it_computes_what_dino_does_from_the_same_checkpoint_with_the_same_gradients(monkeypatch):
    config = tiny_dino().model
    ours, stock = build(config), build(config | dict(type="DINO"))
    for weight in ours.parameters():  # The first sampling points lie on pixels, where the gradient has a kink.
        weight.data += 0.02 * torch.randn_like(weight)
    stock.load_state_dict(ours.state_dict())
    monkeypatch.setattr("sam_isa_plugins.det.dino_layers._HIDDEN_VALUES_AT_ONCE", 2**12)
    data = batch(ours, [(50, 90), (64, 70)])
    results, gradients = [], []
    for model in (ours, stock):
        torch.manual_seed(1)
        losses = model.train()(**data, mode="loss")
        model.parse_losses(losses)[0].backward()
        gradients.append(torch.cat([weight.grad.flatten() for weight in model.parameters()]))
        found = model.eval()(**copy.deepcopy(data), mode="predict")[0].pred_instances
        results.append((losses, found.bboxes, found.scores))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    assert (gradients[0] - gradients[1]).norm() < 1e-4 * gradients[1].norm()


@pytest.mark.parametrize("sizes", [[(1, 1)], [(9, 200)], [(131, 17), (33, 65)]], ids=str)
def test_any_image_size_even_with_fewer_positions_than_queries(sizes):
    model = build(tiny_dino(**{"model.num_queries": 300}).model)
    assert_trains(model, batch(model, sizes))
    for sample, (height, width) in zip(model.eval()(**batch(model, sizes), mode="predict"), sizes, strict=True):
        boxes = sample.pred_instances.bboxes
        assert len(boxes) == 3 and ((boxes >= 0) & (boxes <= torch.tensor([width, height] * 2))).all()


@pytest.mark.parametrize(("name", "boxes_per_image"), [("vit", 2), ("diff", 2), ("isa", 2), ("isa", 0)])
def test_bfloat16_losses_are_finite_and_reach_every_parameter(name, boxes_per_image):
    model = build(tiny_dino(name=f"{name}-dino_vit-s_8xb2-12e_coco").model)
    data = batch(model, [(18, 40), (32, 30)], boxes_per_image)
    model.forward = torch.autocast("cpu", torch.bfloat16)(model.forward)
    assert_trains(model, data)
    assert model.eval()(**data, mode="predict")[0].pred_instances.scores.dtype == torch.float32


@pytest.mark.parametrize(
    ("sampler", "is_eager"),
    [
        ("sam_isa_plugins.det.dino_layers.deformable_attention", True),
        ("mmcv.ops.multi_scale_deform_attn.multi_scale_deformable_attn_pytorch", False),
    ],
)
def test_deformable_attention_samples_in_float32_under_autocast(monkeypatch, sampler, is_eager):
    model = build(tiny_dino().model).eval()
    monkeypatch.setattr("sam_isa_plugins.det.dino_layers.is_eager", lambda _: is_eager)
    with mock.patch(sampler, wraps=pkgutil.resolve_name(sampler)) as sample, torch.autocast("cpu", torch.bfloat16):
        model(**batch(model, [(50, 90)]), mode="predict")
    assert [call.args[index].dtype for call in sample.call_args_list for index in (0, 2)] == [torch.float32] * 6


@pytest.mark.cross_section
def test_a_run_reports_aodo_beside_map(tmp_path):
    cfg = tiny_dino(write_coco(tmp_path / "coco"), work_dir=str(tmp_path))
    cfg.test_evaluator[1].score_thr = 0.0
    runner = build_runner(cfg)
    alpha = runner.train().backbone.blocks[0].attn.rule.alpha
    scores = runner.test()
    assert alpha.item() != 1
    assert "coco/bbox_mAP" in scores and scores["focus/left_out"] == 0
    assert scores["focus/AoDO"] != pytest.approx(scores["focus/chance"], abs=1e-6)  # As flat attention would.


def test_a_differential_deit_classifier_gives_the_detector_its_weights(tmp_path):
    detector = tiny_dino(name="diff-dino_vit-s_8xb2-12e_coco").model
    deit = load_config("deit-small-p16_8xb128-300e_in1k", {"model.backbone.attention": "differential"})
    trained = MODELS.build(deit.model.backbone | dict(arch=detector.backbone.arch))
    state = trained.state_dict(prefix="backbone.")
    torch.save(dict(state_dict=state, meta=dict(cfg=deit.pretty_text)), tmp_path / "epoch_300.pth")
    detector.backbone.init_cfg = dict(type="Pretrained", checkpoint=str(tmp_path / "epoch_300.pth"))
    assert torch.equal(build(detector).backbone.blocks[1].attn.rule.lambda_q1, trained.blocks[1].attn.rule.lambda_q1)


def test_the_small_recipe_starts_from_its_weights(hub):
    import timm

    hub("timm/deit_small_patch16_224.fb_in1k")
    model = build(load_config("isa-dino_vit-s_8xb2-12e_coco").model)
    source = timm.create_model("deit_small_patch16_224.fb_in1k", pretrained=True)
    assert torch.equal(model.backbone.blocks[11].attn.qkv.weight, source.blocks[11].attn.qkv.weight)
