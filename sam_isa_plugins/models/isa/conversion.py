"""Inhibited Self-Attention in a backbone from mmpretrain, mmseg or mmdet."""

from typing import Any

from mmengine.logging import print_log
from mmengine.registry import MODELS
from torch import Tensor, nn

from ...errors import InputError
from ...ops import use_fast_products
from .rules import InhibitedRule
from .stock_layers import stock_layers, with_rule


@MODELS.register_module()
def inhibited(
    backbone: dict | nn.Module,
    alpha: float = 1.0,
    per_head: bool = False,
    rectify: bool = True,
    **settings: Any,
) -> nn.Module:
    """The stock backbone, inhibited. It keeps its class and keys, and gains an α in each attention layer.

    `backbone` is a config, or a module to convert in place. Other `settings` go into that config: the
    toolboxes write `pretrained` and `init_cfg` into whatever stands at `model.backbone`.
    """
    if not isinstance(backbone, nn.Module):
        module = MODELS.build(_merged(backbone, settings))
    elif settings:
        raise InputError(f"inhibited: {', '.join(settings)} can't be set on a backbone that is already built")
    else:
        module = backbone

    layers = list(stock_layers(module))
    if not layers:
        raise InputError(
            f"inhibited: {type(module).__name__} has no attention that can be converted. It converts the"
            " toolboxes' ViT, MiT and Swin; ISAViT and SAMAdapterViT take attention='inhibited' instead"
        )
    for name, stock in layers:
        rule = InhibitedRule(stock.num_heads, alpha=alpha, per_head=per_head, rectify=rectify)
        rule.to(next(stock.parameters()))
        rule.requires_grad_(any(parameter.requires_grad for parameter in stock.parameters()))
        rule._register_load_state_dict_pre_hook(_keep_alpha_if_absent, with_module=True)
        parent, _, child = name.rpartition(".")
        setattr(module.get_submodule(parent), child, with_rule(stock, rule))
    print_log(f"Inhibited {len(layers)} attention layers of {type(module).__name__}", logger="current")
    return use_fast_products(module)


def _merged(config: dict, settings: dict[str, Any]) -> dict:
    # A copy of the config's own class: Swin reads `init_cfg.checkpoint` as an attribute.
    merged = config.copy()
    merged.update(settings)
    return merged


def _keep_alpha_if_absent(rule: InhibitedRule, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """A stock checkpoint has no α, and must load even where missing keys are an error."""
    state.setdefault(prefix + "alpha", rule.alpha.detach())
