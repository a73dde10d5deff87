"""Carries α through `save_pretrained` and `from_pretrained`, in the model's `config.json`.

`from_pretrained` builds the stock model, and drops the tensors that it has no place for before `inhibited` can run.
"""

from functools import partial
from typing import Any

import torch
from torch import nn

from ...errors import InputError
from .rules import InhibitedRule

_CONFIG_KEY = "inhibited_attention"
_IN_BASE_MODEL = "base_model."


def save_rules_with(model: nn.Module) -> None:
    """Makes a Hugging Face model record its rules whenever it is saved. Any other model is left as it is."""
    if _is_hugging_face(model):
        vars(model)["save_pretrained"] = partial(_save_pretrained, model)


def rules_saved_with(model: Any) -> dict[str, InhibitedRule]:
    """The rules that a Hugging Face model had when it was saved, by the name of their layer."""
    is_converted = any(isinstance(module, InhibitedRule) for module in model.modules())
    if is_converted or not _is_hugging_face(model):
        return {}
    rules, names = {}, dict(model.named_modules())
    for stored_name, stored in getattr(model.config, _CONFIG_KEY, {}).items():
        in_base_model = stored_name.startswith(_IN_BASE_MODEL)
        name = _prefix_of(model) + stored_name.removeprefix(_IN_BASE_MODEL) if in_base_model else stored_name
        if name in names:
            rules[name] = InhibitedRule(len(stored["alpha"]), per_head=True, rectify=stored["rectify"])
            rules[name].alpha.data = torch.tensor(stored["alpha"])
        elif in_base_model:  # A head's own layers are rightly absent from a model with another head.
            raise InputError(f"inhibited: the model was saved with an α for {name}, and has no such layer now")
    return rules


def _save_pretrained(model: Any, *args: Any, **kwargs: Any) -> Any:
    """Names are stored from the base model on, so that they hold under `AutoModel` and under any head."""
    record, prefix = {}, _prefix_of(model)
    for name, layer in model.named_modules():
        if isinstance(rule := getattr(layer, "rule", None), InhibitedRule):
            stored_name = _IN_BASE_MODEL + name.removeprefix(prefix) if name.startswith(prefix) else name
            record[stored_name] = {"alpha": rule.alpha.tolist(), "rectify": rule.rectify}
    setattr(model.config, _CONFIG_KEY, record)
    try:
        return type(model).save_pretrained(model, *args, **kwargs)
    finally:
        delattr(model.config, _CONFIG_KEY)  # Other models may share this config.


def _is_hugging_face(model: nn.Module) -> bool:
    return hasattr(type(model), "save_pretrained") and hasattr(model, "base_model_prefix")


def _prefix_of(model: Any) -> str:
    return "" if model.base_model is model else f"{model.base_model_prefix}."
