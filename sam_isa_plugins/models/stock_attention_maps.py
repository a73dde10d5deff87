"""Reads the attention of the toolboxes' ViT, MiT and Swin, inhibited or not, without changing what they compute."""

from typing import Any

from torch import nn
from torch.utils.hooks import RemovableHandle

from ..errors import InputError
from .attention_maps import BlockAttention, Keep, register_watcher
from .isa.rules import SoftmaxRule
from .isa.stock_layers import RuledLayer, stock_layers, with_rule
from .vit.attention import Grid


@register_watcher
def watch_stock_backbone(backbone: nn.Module, keep: Keep) -> list[RemovableHandle]:
    """Watches the last layer that is neither shifted nor given fewer keys than queries."""
    stock = {layer for _, layer in stock_layers(backbone)}
    stride, embedding, watched = 1, None, None
    for name, module in backbone.named_modules():
        owner = backbone.get_submodule(name.rpartition(".")[0])
        if type(module).__name__ in ("PatchEmbed", "PatchMerging"):
            embedding = module
            stride *= (module.sampler if hasattr(module, "sampler") else module.projection).stride[0]
        is_attention = module in stock or isinstance(module, RuledLayer)
        if is_attention and embedding and not getattr(owner, "shift_size", 0) and getattr(owner, "sr_ratio", 1) == 1:
            watched = module, embedding, stride, getattr(owner, "window_size", 0)
    return _watch(*watched, keep) if watched else []


def _watch(layer: nn.Module, embedding: nn.Module, stride: int, window: int, keep: Keep) -> list[RemovableHandle]:
    ruled = layer if isinstance(layer, RuledLayer) else with_rule(layer, SoftmaxRule())
    grid: Grid = (0, 0)

    def note_grid(_: nn.Module, arguments: tuple, tokens_and_grid: tuple[Any, Grid]) -> None:
        nonlocal grid
        grid = tokens_and_grid[1]

    def note_operands(_: nn.Module, arguments: tuple, options: dict) -> None:
        q, k, _values, bias, _mask = ruled.operands(*arguments, **options)
        if not window and q.shape[2] - grid[0] * grid[1] not in (0, 1):
            raise InputError("attention can be read only over a grid of patches, with one class token at most")
        keep(BlockAttention(ruled.rule, q, k, grid, stride, bias, window))

    return [
        embedding.register_forward_hook(note_grid),
        layer.register_forward_pre_hook(note_operands, with_kwargs=True),
    ]
