import copy
import pickle

import pytest
import torch
from mmengine.config import ConfigDict
from mmengine.registry import MODELS, DefaultScope

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models import ISAViT, inhibited
from support.stock_backbones import STOCK, build_stock, inhibit_by_formula, stock_config

every_backbone = pytest.mark.parametrize("name", STOCK)


@pytest.fixture
def images():
    """Oblong, and no multiple of a patch or window."""
    return torch.randn(2, 3, 37, 52, generator=torch.Generator().manual_seed(1))


def alphas(backbone):
    return {key: value for key, value in backbone.named_parameters() if key.endswith(".rule.alpha")}


@pytest.mark.cross_section
@every_backbone
def test_alpha_zero_is_the_original(name, images):
    stock = build_stock(name)
    converted = inhibited(copy.deepcopy(stock), alpha=0.0)
    torch.testing.assert_close(converted(images), stock(images), atol=1e-5, rtol=0)


@every_backbone
def test_alpha_one_is_the_formula(name, images, monkeypatch):
    stock = build_stock(name).double()
    converted = inhibited(copy.deepcopy(stock))
    before, actual = stock(images.double()), converted(images.double())
    alpha = torch.ones((), dtype=torch.float64, requires_grad=True)
    matrices = inhibit_by_formula(stock, monkeypatch, alpha)
    expected = stock(images.double())

    assert len(matrices) == len(alphas(converted))
    assert (expected[-1] - before[-1]).abs().max() > 1e-2
    torch.testing.assert_close(actual, expected)
    for output in (actual, expected):
        output[-1].square().sum().backward()
    torch.testing.assert_close(sum(a.grad.sum() for a in alphas(converted).values()), alpha.grad)
    for key, parameter in stock.named_parameters():
        torch.testing.assert_close(converted.get_parameter(key).grad, parameter.grad)


@every_backbone
def test_it_keeps_the_class_and_loads_stock_checkpoints_strictly(name, images):
    stock = build_stock(name)
    converted = MODELS.build(dict(type="inhibited", backbone=stock_config(name), alpha=0.5, per_head=True))
    converted.load_state_dict(stock.state_dict(), strict=True)
    converted.eval()

    added = {key.removesuffix("alpha") + name for key in alphas(converted) for name in ("alpha", "rectify")}
    assert type(converted) is type(stock)
    assert set(converted.state_dict()) == set(stock.state_dict()) | added
    assert list(alphas(converted).values())[-1].tolist() in ([0.5] * 2, [0.5] * 4)
    torch.testing.assert_close(converted(images), inhibited(stock, alpha=0.5)(images))


def test_a_learned_alpha_survives_saving_copying_and_pickling():
    trained = inhibited(build_stock("mmdet.SwinTransformer"), alpha=0.25)
    loaded = inhibited(build_stock("mmdet.SwinTransformer"))
    loaded.load_state_dict(trained.state_dict())
    for twin in (loaded, copy.deepcopy(trained), pickle.loads(pickle.dumps(trained))):
        assert [alpha.item() for alpha in alphas(twin).values()] == [0.25] * 4


def test_keys_across_the_seam_of_a_shifted_window_get_no_weight():
    """Without the ReLU, a masked key that the softmin saw would pull on the output."""
    shifted = inhibited(build_stock("mmdet.SwinTransformer"), rectify=False).stages[0].blocks[1].attn
    tokens = torch.randn(1, 36, 8, requires_grad=True)
    shifted(tokens, (6, 6))[0, 5].sum().backward()
    # Shifted by 1, the top right token shares a window with the bottom rows and the first column, but may see
    # only itself and its left neighbour.
    assert tokens.grad[0].abs().sum(1).nonzero().flatten().tolist() == [4, 5]


@pytest.mark.parametrize("name", ["mmdet.SwinTransformer", "mmseg.MixVisionTransformer"])
def test_pretrained_weights_load_through_a_bare_type_name(name, tmp_path):
    stock = build_stock(name)
    prefix = "backbone." if name.startswith("mmdet") else ""
    torch.save({prefix + key: value for key, value in stock.state_dict().items()}, tmp_path / "stock.pth")
    scope, bare_name = name.split(".")
    config = ConfigDict(
        type="inhibited",
        backbone=stock_config(name) | dict(type=bare_name),
        init_cfg=dict(type="Pretrained", checkpoint=str(tmp_path / "stock.pth")),
    )
    with DefaultScope.overwrite_default_scope(scope):
        converted = MODELS.build(config)
        converted.init_weights()
    for key, value in stock.state_dict().items():
        assert torch.equal(converted.state_dict()[key], value)


def test_frozen_layers_get_a_frozen_alpha():
    converted = inhibited(build_stock("mmpretrain.VisionTransformer", frozen_stages=1))
    assert [alpha.requires_grad for alpha in alphas(converted).values()] == [False, True]


@pytest.mark.parametrize("name", ["mmseg.VisionTransformer", "mmdet.SwinTransformer"])
def test_attention_dropout_acts_in_training_only(name, images):
    converted = inhibited(build_stock(name, attn_drop_rate=0.5, drop_path_rate=0.0))
    assert torch.equal(converted(images)[-1], converted(images)[-1])
    converted.train()
    assert not torch.equal(converted(images)[-1], converted(images)[-1])


def test_nothing_to_convert_is_an_error():
    once = inhibited(build_stock("mmdet.SwinTransformer"))
    ours = ISAViT(dict(width=8, depth=1, heads=2))
    for backbone in (dict(type="mmdet.ResNet", depth=18), once, inhibited(torch.nn.MultiheadAttention(8, 2)), ours):
        with pytest.raises(InputError, match="has no attention that can be converted"):
            inhibited(backbone)


def test_what_would_be_ignored_is_refused():
    with pytest.raises(InputError, match="with_cp can't be set"):
        inhibited(build_stock("mmseg.VisionTransformer"), with_cp=True)


def test_mmcvs_wrapper_takes_the_path_that_stores_no_weights():
    converted = inhibited(build_stock("mmseg.MixVisionTransformer"))
    rule, calls = converted.layers[0][1][0].attn.attn.rule, []
    rule.register_forward_hook(lambda *_: calls.append(1))
    converted(torch.ones(1, 3, 16, 16))
    assert calls


@pytest.mark.parametrize(
    ("only", "converted"), [("1", "1"), (["0.self_attn", "2"], "02"), ("[12]", "12"), ("*.self_attn", "012")]
)
def test_only_the_named_parts_are_converted(only, converted):
    model = inhibited(torch.nn.Sequential(*(torch.nn.TransformerEncoderLayer(4, 2, 4) for _ in range(3))), only=only)
    assert "".join(key[0] for key in model.state_dict() if key.endswith("alpha")) == converted


def test_a_part_that_names_no_attention_is_an_error_that_lists_the_layers():
    model = torch.nn.TransformerEncoderLayer(4, 2, 4)
    with pytest.raises(InputError, match=r"'encoder' in TransformerEncoderLayer .* layers are self_attn"):
        inhibited(model, only=["self_attn", "encoder"])
    assert not hasattr(model.self_attn, "rule")
