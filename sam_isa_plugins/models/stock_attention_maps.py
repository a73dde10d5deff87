"""Reads the attention of any backbone that `inhibited` can convert, inhibited or not, and changes no result."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from ..errors import InputError
from .attention_maps import BlockAttention, Keep, register_watcher
from .isa.discovery import attention_layers, head_count
from .isa.intercepted_layer import InterceptedLayer
from .isa.interception import Interception
from .isa.rules import Operands, SoftmaxRule
from .isa.stock_layers import SwinLayer
from .vit.attention import Grid

_CLASS_TOKEN = re.compile(r"(^|\.)(cls_token|class_token|class_embedding)$")
_OTHER_TOKENS = re.compile(r"(^|\.)(dist_token|distillation_token|reg_token|register_tokens)$")


class _Call(NamedTuple):
    layer: nn.Module
    arguments: tuple
    options: dict[str, Any]
    block: nn.Module
    block_input: torch.Size


@register_watcher
def watch_stock_backbone(backbone: nn.Module, keep: Keep) -> list[RemovableHandle]:
    """Watches the last layer whose queries and keys are the same patches: all of them, or Swin's unshifted windows."""
    converted = {
        name: part for name, part in backbone.named_modules() if isinstance(part, InterceptedLayer | SwinLayer)
    }
    layers = attention_layers(backbone) | converted
    embedding = next((part for part in backbone.modules() if isinstance(part, nn.Conv2d) and part.stride[0] > 1), None)
    if not layers or embedding is None:
        return []
    watcher = _Watcher(backbone, keep)
    handles = [
        backbone.register_forward_pre_hook(watcher.forget),
        embedding.register_forward_hook(watcher.note_patches),
        backbone.register_forward_hook(watcher.keep_last_readable),
    ]
    for name, layer in layers.items():
        block = watcher.blocks[layer] = backbone.get_submodule(name.rpartition(".")[0])
        handles.append(block.register_forward_pre_hook(watcher.note_block, with_kwargs=True))
        handles.append(layer.register_forward_pre_hook(watcher.note_layer, with_kwargs=True))
    return handles


class _Watcher:
    """Notes what the layers are called with. The one that is read then runs again, as far as its scores."""

    def __init__(self, backbone: nn.Module, keep: Keep) -> None:
        self.blocks: dict[nn.Module, nn.Module] = {}
        self._keep = keep
        self._class_tokens, self._other_tokens = (_count(backbone, kind) for kind in (_CLASS_TOKEN, _OTHER_TOKENS))
        self._block_inputs: dict[nn.Module, torch.Size] = {}
        self._calls: list[_Call] = []

    def forget(self, *_: Any) -> None:
        self._calls.clear()

    def note_patches(self, embedding: Any, arguments: tuple, patches: Tensor) -> None:
        self._patches, self._stride = patches.shape, embedding.stride[0]

    def note_block(self, block: nn.Module, arguments: tuple, options: dict) -> None:
        if tokens := [value for value in (*arguments, *options.values()) if isinstance(value, Tensor)]:
            self._block_inputs[block] = tokens[0].shape

    def note_layer(self, layer: nn.Module, arguments: tuple, options: dict) -> None:
        if (block := self.blocks[layer]) in self._block_inputs:
            self._calls.append(_Call(layer, arguments, options, block, self._block_inputs[block]))

    def keep_last_readable(self, backbone: nn.Module, *_: Any) -> None:
        attention = next(filter(None, map(self._read, reversed(self._calls))), None)
        self.forget()
        if attention is None:
            raise InputError(
                f"the attention of a {type(backbone).__name__} backbone can't be read: no layer of it attends"
                " from the grid of patches to the same grid, as a whole or in Swin's windows"
            )
        self._keep(attention)

    def _read(self, call: _Call) -> BlockAttention | None:
        shifts, windows = (_setting(call, name) for name in ("shift_size", "window_size"))
        if any(shifts) or not (layout := self._layout(call.block_input)) or not (operands := _operands(call)):
            return None
        grid, stride, extra_tokens = layout
        q, k, _values, bias, mask = operands
        if mask is not None:
            bias = torch.where(mask, bias if isinstance(bias, Tensor) else 0.0, -torch.inf)
        shape, batch = (len(q), q.shape[2], k.shape[2]), self._patches[0]
        if shape == (batch, *[extra_tokens + math.prod(grid)] * 2):
            window = 0
        elif shifts and windows:  # Other models lay their windows out in other ways.
            window = windows[0]
            if shape != (batch * math.prod(math.ceil(side / window) for side in grid), window**2, window**2):
                return None
        else:
            return None
        rule = getattr(call.layer, "rule", SoftmaxRule())
        return BlockAttention(rule, q, k, grid, stride, bias, window, bool(extra_tokens and self._class_tokens))

    def _layout(self, tokens: torch.Size) -> tuple[Grid, int, int] | None:
        """The grid of a block's tokens, its stride, and how many tokens come before it."""
        for grid, stride in self._stages():
            if len(tokens) == 4 and grid in (tokens[1:3], tokens[2:]):
                return grid, stride, 0
            if len(tokens) == 3 and tokens[1] - math.prod(grid) in (0, self._class_tokens + self._other_tokens):
                return grid, stride, tokens[1] - math.prod(grid)
        return None

    def _stages(self) -> Iterator[tuple[Grid, int]]:
        """A stage halves the grid. Some pad an odd side, and others cut it."""
        rows, columns = self._patches[2:]
        for factor in (1, 2, 4, 8, 16, 32):
            for rounded in (math.ceil, math.floor):
                yield (rounded(rows / factor), rounded(columns / factor)), self._stride * factor


class _Reached(Exception):
    """Ends a layer's second run, with the operands as its argument."""


class _Stop:
    def __call__(self, q: Tensor, k: Tensor, v: Tensor, *, bias: Any, mask: Any, dropout_p: float) -> NoReturn:
        raise _Reached(Operands(q, k, v, bias, mask))

    def weigh(self, scores: Tensor) -> NoReturn:
        """With queries and keys of zero, the bias is the scores."""
        q, k = (scores.new_zeros(*scores.shape[:2], tokens, 1) for tokens in scores.shape[2:])
        raise _Reached(Operands(q, k, k, scores))


@torch.no_grad()
def _operands(call: _Call) -> Operands | None:
    layer = call.layer
    if isinstance(layer, SwinLayer):
        return layer.operands(*call.arguments, **call.options)
    forward = getattr(layer, "stock_class", type(layer)).forward
    try:
        Interception("", layer, _Stop(), by_head=bool(head_count(layer))).run(
            forward, layer, *call.arguments, **call.options
        )
    except _Reached as reached:
        return reached.args[0]
    except InputError:  # No attention over keys, or none whose heads can be told from its windows.
        pass
    return None


def _setting(call: _Call, name: str) -> list[int]:
    """Swin's window or shift along each axis. Libraries keep them in the block or in the layer."""
    value = getattr(call.block, name, getattr(call.layer, name, ()))
    return list(value) if isinstance(value, list | tuple) else [value] if isinstance(value, int) else []


def _count(backbone: nn.Module, kind: re.Pattern[str]) -> int:
    return sum(tokens.numel() // tokens.shape[-1] for name, tokens in backbone.named_parameters() if kind.search(name))
