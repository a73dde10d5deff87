"""Weights don't load under another attention rule than they were trained with."""

import itertools

import pytest
import torch
from mmengine.runner.checkpoint import load_state_dict

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models import ISAViT, SAMAdapterViT, inhibited
from support.sam import TINY_ARCH

SIGNED = dict(rule="inhibited", rectify=False)
RULES = {"rectify=True": "inhibited", "rectify=False": SIGNED, "differential": "differential", "softmax": "softmax"}


def vit(attention, **settings):
    return ISAViT(dict(width=8, depth=1, heads=2), attention=attention, img_size=32, **settings)


@pytest.mark.cross_section
@pytest.mark.parametrize(("trained", "loading"), list(itertools.product(RULES, repeat=2)))
def test_mmengines_lenient_loading_refuses_another_rule(trained, loading):
    model, state = vit(RULES[loading]), vit(RULES[trained]).state_dict()
    if trained in (loading, "softmax"):
        load_state_dict(model, state, strict=trained == loading)
        assert torch.equal(model.pos_embed, state["pos_embed"])
    else:
        with pytest.raises(InputError, match=f"trained with .*{trained}.* has .*{loading}"):
            load_state_dict(model, state)


@pytest.mark.parametrize("kind", ["ISAViT", "SAMAdapterViT", "converted"])
def test_a_state_of_format_1_records_no_rule_and_loads_whole_under_either(kind, tiny_base):
    def build(rectify, alpha):
        if kind == "converted":
            return inhibited(torch.nn.TransformerEncoderLayer(8, 2, 8), alpha=alpha, rectify=rectify)
        attention = dict(rule="inhibited", rectify=rectify, alpha=alpha)
        return vit(attention) if kind == "ISAViT" else SAMAdapterViT(TINY_ARCH, base=tiny_base, attention=attention)

    state = build(rectify=False, alpha=0.25).state_dict()
    with pytest.raises(InputError, match="rectify=False"):
        build(rectify=True, alpha=1).load_state_dict(state)
    for rectify in (False, True):
        model = build(rectify, alpha=1)
        model.load_state_dict({key: value for key, value in state.items() if not key.endswith("rectify")})
        assert {value.item() for key, value in model.named_parameters() if key.endswith("alpha")} == {0.25}


def test_pretrained_weights_are_checked_too(tmp_path):
    torch.save(vit(SIGNED).state_dict(), tmp_path / "signed.pth")
    weights = dict(type="Pretrained", checkpoint=str(tmp_path / "signed.pth"))
    vit(SIGNED, init_cfg=weights).init_weights()
    with pytest.raises(InputError, match="rectify=False"):
        vit("inhibited", init_cfg=weights).init_weights()
