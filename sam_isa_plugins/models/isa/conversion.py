"""Inhibited Self-Attention in any model that has attention. Only a model that is given as a config needs mmengine."""

import logging
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from torch import Tensor, nn

from ...errors import InputError
from ...ops import use_fast_products
from .discovery import attention_layers, deformable_layers, head_count, refusal, require_interceptable
from .hugging_face import rules_saved_with, save_rules_with
from .intercepted_layer import InterceptedLayer, intercept
from .rules import InhibitedRule
from .stock_layers import SwinLayer, is_stock_swin_layer

_MMCV_WRAPPER = "mmcv.cnn.bricks.transformer.MultiheadAttention"


def inhibited(
    backbone: dict | nn.Module,
    alpha: float = 1.0,
    per_head: bool = False,
    rectify: bool = True,
    *,
    only: str | Sequence[str] | None = None,
    model_type: str | None = None,
    **settings: Any,
) -> nn.Module:
    """Returns the model, inhibited. It keeps its class and keys, and gains an α in each attention layer.

    Args:
        backbone: a config, or a module to convert in place.
        only: the parts to convert, by their names in the model, such as "encoder" or "blocks.[6-9]".
        model_type: the type of a whole model, which is then built from `backbone` and `settings`.
        settings: these go into the config. The toolboxes write `pretrained` and `init_cfg` into whatever stands at
            `model.backbone`.
    """
    if model_type:
        model = _built({"type": model_type, "backbone": backbone}, settings)
    elif not isinstance(backbone, nn.Module):
        model = _built(backbone, settings)
    elif settings:
        raise InputError(f"inhibited: {', '.join(settings)} can't be set on a backbone that is already built")
    else:
        model = backbone

    saved_rules = rules_saved_with(model)
    layers = _layers_to_convert(model, list(saved_rules) or only)
    for name, layer in layers.items():  # All are checked first, so that a model that is refused stays as it was.
        require_interceptable(name, layer)
        if per_head and not head_count(layer):
            raise refusal(name, layer, "per_head needs its number of heads, which it doesn't give")
    for name, layer in layers.items():
        new_rule = InhibitedRule(head_count(layer) or 1, alpha=alpha, per_head=per_head, rectify=rectify)
        _put_in(model, name, _fitted(saved_rules.get(name, new_rule), layer if list(layer.parameters()) else model))
    _unfuse_encoders(model)
    save_rules_with(model)
    origin = ", with the α that they were saved with" if saved_rules else ""
    _log(f"Inhibited {len(layers)} attention layers of {type(model).__name__}{origin}")
    if left := _picked(deformable_layers(model), only):
        _log(f"Left as they are: {_deformable(left)}", logging.WARNING)
    return use_fast_products(model)


def _layers_to_convert(model: nn.Module, only: str | Sequence[str] | None) -> dict[str, nn.Module]:
    plain = {name: layer for name, layer in attention_layers(model).items() if not isinstance(layer, InterceptedLayer)}
    for pattern in [only] if only is None or isinstance(only, str) else only or [""]:
        if _picked(plain, pattern):
            continue
        part = type(model).__name__ if pattern is None else f"{pattern!r} in {type(model).__name__}"
        if deformable := _picked(deformable_layers(model), pattern):
            reason = f"only {_deformable(deformable)}"
        elif plain:
            reason = f"the model's attention layers are {_some_of(plain)}"
        else:
            reason = (
                "none that takes a softmax, or it is converted already."
                " ISAViT and SAMAdapterViT take attention='inhibited' instead"
            )
        raise InputError(f"inhibited: {part} has no attention that can be converted: {reason}")
    return _picked(plain, only)


def _picked(layers: dict[str, nn.Module], only: str | Sequence[str] | None) -> dict[str, nn.Module]:
    """The layers that a pattern names, or that lie in a part that it names."""
    patterns = ["*"] if only is None else [only] if isinstance(only, str) else only
    return {
        name: layer
        for name, layer in layers.items()
        if any(fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*") for pattern in patterns)
    }


def _deformable(layers: dict[str, nn.Module]) -> str:
    return f"{len(layers)} layers of deformable attention, which compares no queries with keys ({_some_of(layers)})"


def _some_of(layers: dict[str, nn.Module]) -> str:
    names = list(layers)
    return ", ".join(names if len(names) <= 4 else [*names[:2], "...", *names[-2:]])


def _built(config: dict, settings: dict[str, Any]) -> nn.Module:
    from mmengine.registry import MODELS

    # The copy keeps the config's own class, because Swin reads `init_cfg.checkpoint` as an attribute.
    merged = config.copy()
    merged.update(settings)
    return MODELS.build(merged)


def _fitted(rule: InhibitedRule, owner: nn.Module) -> InhibitedRule:
    if weights := [weight for weight in owner.parameters() if weight.is_floating_point()]:
        rule.to(weights[0]).requires_grad_(any(weight.requires_grad for weight in weights))
    rule._register_load_state_dict_pre_hook(_keep_alpha_if_absent, with_module=True)
    return rule.train(owner.training)


def _put_in(model: nn.Module, name: str, rule: InhibitedRule) -> None:
    layer, owner = model.get_submodule(name), model.get_submodule(name.rpartition(".")[0])
    if name and is_stock_swin_layer(layer):
        setattr(owner, name.rpartition(".")[2], SwinLayer(layer, rule))
        return
    intercept(name, layer, rule)
    if any(f"{base.__module__}.{base.__name__}" == _MMCV_WRAPPER for base in type(owner).__mro__):
        layer.register_forward_pre_hook(_without_weights, with_kwargs=True)


def _without_weights(_: nn.Module, arguments: tuple, options: dict[str, Any]) -> tuple[tuple, dict[str, Any]]:
    """Turns off the whole matrix of weights, which mmcv would ask for and then drop."""
    return arguments, {"need_weights": False, **options}


def _unfuse_encoders(model: nn.Module) -> None:
    """Keeps PyTorch's encoders off their fused kernel, with which they would never call their attention layers."""
    for module in model.modules():
        if isinstance(module, nn.TransformerEncoderLayer):
            module.activation_relu_or_gelu = 0
        elif isinstance(module, nn.TransformerEncoder):
            module.use_nested_tensor = False


def _keep_alpha_if_absent(rule: InhibitedRule, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """A stock checkpoint has no α, and must load even where missing keys are an error."""
    state.setdefault(prefix + "alpha", rule.alpha.detach())


def _log(message: str, level: int = logging.INFO) -> None:
    if mmengine := sys.modules.get("mmengine"):
        mmengine.print_log(message, logger="current", level=level)
    else:
        logging.getLogger(__name__).log(level, message)
