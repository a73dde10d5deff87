from importlib import import_module

import pytest
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope
from torch import nn

from sam_isa_plugins import compat
from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models.encoders.isa_vit import ISAViT


def groups_by_name(constructor="ViTLayerDecayConstructor", backbone=None, **paramwise):
    model = nn.Module()
    model.backbone = backbone or ISAViT(dict(width=8, depth=2, heads=1))
    model.head = nn.Linear(8, 2)
    model.get_layer_depth = lambda name: model.backbone.get_layer_depth(name, "backbone.")
    optimizer = dict(type="AdamW", lr=1.0, weight_decay=0.1)
    wrapper = build_optim_wrapper(model, dict(optimizer=optimizer, constructor=constructor, paramwise_cfg=paramwise))
    names = {parameter: name for name, parameter in model.named_parameters()}
    return {names[p]: group for group in wrapper.optimizer.param_groups for p in group["params"]}


@pytest.mark.parametrize("toolbox", ["mmpretrain", "mmseg", "mmdet"])
def test_rates_fall_towards_the_input_on_top_of_the_usual_options(toolbox):
    compat.apply(toolbox)
    with DefaultScope.overwrite_default_scope(toolbox):
        groups = groups_by_name(layer_decay_rate=0.5, norm_decay_mult=0, custom_keys={"blocks.0.mlp": dict(lr_mult=3)})
    expected = {
        "backbone.pos_embed": (1 / 8, 0.1),
        "backbone.patch_embed.proj.weight": (1 / 8, 0.1),
        "backbone.blocks.0.attn.qkv.weight": (1 / 4, 0.1),
        "backbone.blocks.0.mlp.fc1.weight": (3 / 4, 0.1),
        "backbone.blocks.1.norm1.weight": (1 / 2, 0),
        "backbone.norm.weight": (1, 0),
        "head.weight": (1, 0.1),
    }
    assert {name: (groups[name]["lr"], groups[name]["weight_decay"]) for name in expected} == expected
    assert groups["head.weight"] is groups["head.bias"]


def test_mmpretrains_own_constructor_gives_the_same_rates():
    compat.apply("mmpretrain")
    import_module("mmpretrain.engine")
    theirs = groups_by_name("mmpretrain.LearningRateDecayOptimWrapperConstructor", layer_decay_rate=0.5)
    ours = groups_by_name(layer_decay_rate=0.5)
    assert {name: group["lr"] for name, group in ours.items()} == {n: group["lr"] for n, group in theirs.items()}


def test_a_missing_rate_or_vit_is_an_error():
    with pytest.raises(InputError, match="layer_decay_rate"):
        groups_by_name(decay_rate=0.5)
    with pytest.raises(InputError, match="no ISAViT"):
        groups_by_name(backbone=nn.Linear(1, 1), layer_decay_rate=0.5)
