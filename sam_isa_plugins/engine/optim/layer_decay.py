"""Layer-wise learning-rate decay for this package's ViTs, under any toolbox."""

from typing import Any

from mmengine.optim import DefaultOptimWrapperConstructor
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS
from torch import nn

from ...errors import InputError
from ...models.encoders.isa_vit import layer_of
from ...models.vit.trunk import ViT


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class ViTLayerDecayConstructor(DefaultOptimWrapperConstructor):
    """Each block learns at `paramwise_cfg.layer_decay_rate` times the rate of the layer after it.

    What follows the blocks has the full rate. All of mmengine's other `paramwise_cfg` options apply first.
    """

    def __init__(self, optim_wrapper_cfg: dict, paramwise_cfg: dict | None = None) -> None:
        super().__init__(optim_wrapper_cfg, paramwise_cfg)
        self.rate = self.paramwise_cfg.get("layer_decay_rate", 0)
        if not 0 < self.rate <= 1:
            raise InputError("ViTLayerDecayConstructor needs a layer_decay_rate in (0, 1] in paramwise_cfg")

    def add_params(self, params: list[dict], module: nn.Module, prefix: str = "", **kwargs: Any) -> None:
        super().add_params(params, module, prefix, **kwargs)
        if prefix:  # The base class calls this again for every submodule.
            return
        scales = self._scales(module)
        for group in params:
            group.setdefault("lr", self.base_lr)
            group["lr"] *= scales.get(group["params"][0], 1.0)
        params[:] = _merge_alike(params)

    def _scales(self, model: nn.Module) -> dict[nn.Parameter, float]:
        scales: dict[nn.Parameter, float] = {}
        for vit in (module for module in model.modules() if isinstance(module, ViT)):
            last = len(vit.blocks) + 1
            scales |= {p: self.rate ** (last - layer_of(name, last)) for name, p in vit.named_parameters()}
        if not scales:
            raise InputError(f"ViTLayerDecayConstructor finds no ISAViT in this {type(model).__name__}")
        return scales


def _merge_alike(groups: list[dict]) -> list[dict]:
    """Joins groups with equal settings. mmengine makes one of every tensor, and optimisers are fast only within one."""
    merged: dict[str, dict] = {}
    for group in groups:
        settings = {key: value for key, value in group.items() if key != "params"}
        merged.setdefault(repr(sorted(settings.items())), {**settings, "params": []})["params"] += group["params"]
    return list(merged.values())
