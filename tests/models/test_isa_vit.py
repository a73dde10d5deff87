import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.registry import MODELS

from sam_isa_plugins.checkpoints.sources import rename_keys
from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models.encoders.isa_vit import ISAViT

TINY = dict(width=16, depth=4, heads=2)


@pytest.mark.parametrize(
    ("arch", "timm_count"), [("tiny", 5_524_416), ("small", 21_665_664), ("base", 85_798_656), ("large", 303_301_632)]
)
def test_sizes_are_the_standard_ones_plus_one_alpha_a_block(arch, timm_count):
    with torch.device("meta"):
        vit = MODELS.build(dict(type="ISAViT", arch=arch))
    assert sum(parameter.numel() for parameter in vit.parameters()) == timm_count + len(vit.blocks)


@pytest.mark.cross_section
@given(
    st.sampled_from(["softmax", "inhibited", "differential"]),
    st.sampled_from(
        [{}, dict(with_cls_token=True), dict(positions="sincos"), dict(window_size=2, relative_positions=True)]
    ),
    st.integers(1, 70),
    st.integers(1, 70),
)
def test_feature_maps_at_any_size_give_every_parameter_a_gradient(attention, options, height, width):
    vit = ISAViT(TINY, attention=attention, out_type="featmap", out_indices=(1, -1), **options)
    maps = vit(torch.randn(2, 3, height, width))
    assert [tuple(level.shape) for level in maps] == [(2, 16, -(-height // 16), -(-width // 16))] * 2
    sum(level.square().sum() for level in maps).backward()
    assert all(parameter.grad.isfinite().all() for parameter in vit.parameters())


def test_average_pooling_leaves_out_the_class_token():
    pooled = ISAViT(TINY, out_type="avg_featmap", with_cls_token=True)
    dense = ISAViT(TINY, out_type="featmap", with_cls_token=True)
    dense.load_state_dict(pooled.state_dict())
    images = torch.randn(2, 3, 32, 48)
    torch.testing.assert_close(pooled(images)[0], dense(images)[0].mean(dim=(2, 3)))


def test_windows_leave_the_last_block_of_each_quarter_global():
    with torch.device("meta"):
        vit = ISAViT("small", out_type="featmap", window_size=14)
    assert [index for index, block in enumerate(vit.blocks) if not block.attn.window] == [2, 5, 8, 11]


@pytest.mark.parametrize(
    ("options", "trained"),
    [
        (dict(frozen_stages=0), ("blocks.", "norm.")),
        (dict(frozen_stages=2), ("blocks.2.", "blocks.3.", "norm.")),
        (dict(frozen_stages=4), ()),
        (dict(out_indices=1), ("cls_token", "pos_embed", "patch_embed.", "blocks.0.", "blocks.1.")),
    ],
)
def test_frozen_and_unused_layers_do_not_train(options, trained):
    vit = ISAViT(TINY, **options).train()
    for name, parameter in vit.named_parameters():
        assert parameter.requires_grad == name.startswith(trained), name
    assert sum(not block.training for block in vit.blocks) == options.get("frozen_stages", 0)


def test_checkpointing_behind_a_frozen_stem_gives_the_same_gradients():
    gradients = []
    for with_cp in (False, True):
        torch.manual_seed(0)
        vit = ISAViT(TINY, with_cp=with_cp, frozen_stages=1, drop_path_rate=0.5)
        vit(torch.randn(4, 3, 32, 32))[0][:, 0].sum().backward()
        gradients.append([parameter.grad for parameter in vit.parameters() if parameter.requires_grad])
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(arch="huge"), "'tiny', 'small', 'base', 'large'"),
        (dict(arch=dict(embed_dims=16)), "width, depth"),
        (dict(arch=dict(width=16, depth=1, heads=3)), "divide"),
        (dict(out_type="raw"), "out_type='raw'"),
        (dict(positions="rope"), "positions='rope'"),
        (dict(with_cls_token=False), "needs a class token"),
        (dict(window_size=2), "class token"),
        (dict(global_blocks=[4]), "from 0 to 3"),
        (dict(frozen_stages=5), "from -1 to 4"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(InputError, match=message):
        ISAViT(**{"arch": TINY, **options})


def test_a_differential_block_equals_timms_layer():
    theirs = pytest.importorskip("timm.layers.diff_attention").DiffAttention(16, 2, qkv_bias=True, depth=3)
    ours = ISAViT(TINY, attention="differential").blocks[3].attn
    torch.nn.init.normal_(theirs.sub_norm.weight)
    renamed = [(r"^lambda", "rule.lambda"), (r"^sub_norm\.weight", "rule.norm_weight")]
    ours.load_state_dict(rename_keys(theirs.state_dict(), renamed))
    tokens = 3 * torch.randn(2, 6, 16)
    torch.testing.assert_close(ours(tokens, (2, 3)), theirs(tokens))


@pytest.mark.cross_section
@pytest.mark.parametrize("positions", ["learned", "sincos"])
@pytest.mark.parametrize("out_type", ["cls_token", "avg_featmap"])
def test_the_residual_stream_stays_float32_under_autocast(positions, out_type):
    model, streams = ISAViT(dict(width=8, depth=2, heads=2), positions=positions, out_type=out_type), []
    for block in model.blocks:
        block.register_forward_hook(lambda _, inputs, output: streams.extend([inputs[0].dtype, output.dtype]))
    with torch.autocast("cpu", torch.bfloat16):
        model(torch.randn(1, 3, 32, 32))
    assert streams == [torch.float32] * 4
    assert model.bfloat16()(torch.randn(1, 3, 32, 32).bfloat16())[0].dtype == torch.bfloat16
