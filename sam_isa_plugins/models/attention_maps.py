"""Where a backbone looks: a map of one block's attention, from only the rows that the map needs.

Nothing here runs unless a recorder is open. It keeps the block's queries and keys, and forms rows on demand.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.hooks import RemovableHandle

from ..errors import InputError
from ..ops import GridBias, attention_scores
from .isa.rules import Bias, Rule
from .vit.attention import Grid, merge_windows, split_into_windows
from .vit.trunk import ViT

_ELEMENTS_AT_ONCE = 2**22


class AttentionMap(NamedTuple):
    """Cell (i, j) of `values` covers `stride` pixels of the network's input from (i·stride, j·stride)."""

    values: np.ndarray
    stride: int


@dataclass(frozen=True)
class BlockAttention:
    """What a block gave its rule for one batch, and where its tokens lie.

    `q` and `k` are (batch, heads, tokens, width): any class and register tokens, then `grid` row by row.
    With `window` they are (batch · windows, heads, window², width), over a grid padded below and right.
    `bias` is a `GridBias`, or a tensor that broadcasts to the scores.
    """

    rule: Rule
    q: Tensor
    k: Tensor
    grid: Grid
    stride: int
    bias: Bias = None
    window: int = 0
    class_token_first: bool = True  # False where the tokens before the grid are all registers

    @torch.no_grad()
    def map(self, sample: int, image_shape: tuple[int, int]) -> AttentionMap:
        """The positive part of A, averaged over heads, and over the class token's row or else all patches'.

        Patches beyond `image_shape` are padding: their rows don't count, and their cells are cut off.
        """
        rows, columns = self._unpadded(image_shape)
        counted = self._patch_queries(rows, columns)
        if self._extra_tokens and self.class_token_first:
            counted = torch.zeros_like(counted)
            counted[0, 0] = 1
        received = (
            sum(
                (self.rule.weights(q, k, bias=bias).relu().mean(dim=1) * weight[..., None]).sum(dim=1)
                for q, k, bias, weight in self._row_chunks(sample, counted)
            )
            / counted.sum()
        )
        if self.window:
            received = merge_windows(received[..., None], self.grid, self.window)
        cells = received.flatten()[self._extra_tokens :].view(self.grid)
        return AttentionMap(cells[:rows, :columns].float().cpu().numpy().copy(), self.stride)

    @torch.no_grad()
    def scores(self, sample: int, image_shape: tuple[int, int]) -> Iterator[Tensor]:
        """The raw scores S of the image's patches as queries, some rows at a time and flattened."""
        counted = self._patch_queries(*self._unpadded(image_shape))
        if self._extra_tokens and self.class_token_first:
            counted[0, 0] = 1
        for q, k, bias, weight in self._row_chunks(sample, counted):
            pairs = (weight[:, None, :, None] * counted[:, None, None, :]).bool()
            scores = attention_scores(q, k, bias)
            yield scores.masked_select(pairs & scores.isfinite())

    @property
    def _extra_tokens(self) -> int:
        return 0 if self.window else self.q.shape[2] - self.grid[0] * self.grid[1]

    def _unpadded(self, image_shape: tuple[int, int]) -> Grid:
        return -(-image_shape[0] // self.stride), -(-image_shape[1] // self.stride)

    def _patch_queries(self, rows: int, columns: int) -> Tensor:
        """(windows or 1, tokens): 1 for a patch of the image, 0 for padding and for other tokens."""
        inside = torch.zeros(self.grid, device=self.q.device)
        inside[:rows, :columns] = 1
        if not self.window:
            return F.pad(inside.view(1, -1), (self._extra_tokens, 0))
        return split_into_windows(inside.view(1, -1, 1), self.grid, self.window, inside.new_zeros(1))[..., 0]

    def _row_chunks(self, sample: int, counted: Tensor) -> Iterator[tuple[Tensor, Tensor, Bias, Tensor]]:
        windows = slice(sample * len(counted), (sample + 1) * len(counted))
        q, k = self.q[windows], self.k[windows]
        for rows in counted.any(dim=0).nonzero()[:, 0].split(max(_ELEMENTS_AT_ONCE // k[..., 0].numel(), 1)):
            yield q[:, :, rows], k, self._bias_of(windows, rows), counted[:, rows]

    def _bias_of(self, windows: slice, rows: Tensor) -> Bias:
        def select(bias: Tensor) -> Tensor:
            return bias.expand(*self.q.shape[:3], -1)[windows][:, :, rows]

        if isinstance(self.bias, GridBias):
            return GridBias(select(self.bias.rows), select(self.bias.columns))
        return None if self.bias is None else select(self.bias)


Keep = Callable[[BlockAttention], None]
Watcher = Callable[[nn.Module, Keep], list[RemovableHandle]]
_WATCHERS: list[Watcher] = []


def register_watcher(watcher: Watcher) -> Watcher:
    """Adds a kind of backbone whose attention can be read.

    `watcher(backbone, keep)` adds hooks that call `keep` in each forward pass, and returns their handles, or
    none if the backbone is not of its kind. The last call in a pass counts.
    """
    _WATCHERS.append(watcher)
    return watcher


class AttentionRecorder:
    """Until it is closed, `take()` gives the attention of the backbone's latest forward pass."""

    def __init__(self, backbone: nn.Module) -> None:
        self._latest: BlockAttention | None = None
        self._handles = next(filter(None, (watch(backbone, self._keep) for watch in _WATCHERS)), [])
        if not self._handles:
            raise InputError(f"the attention of a {type(backbone).__name__} backbone can't be read")

    def take(self) -> BlockAttention:
        latest, self._latest = self._latest, None
        if latest is None:
            raise RuntimeError("the backbone has not run since its attention was last taken")
        return latest

    def close(self) -> None:
        for handle in self._handles:
            handle.remove()
        self._latest = None

    def _keep(self, attention: BlockAttention) -> None:
        self._latest = attention


@register_watcher
def _watch_our_vit(backbone: nn.Module, keep: Keep) -> list[RemovableHandle]:
    if not isinstance(backbone, ViT):
        return []
    in_use = backbone.blocks[: max(getattr(backbone, "out_indices", [len(backbone.blocks)])) + 1]
    layers: list[Any] = [block.attn for block in in_use]
    layer = ([layer for layer in layers if not layer.window] or layers)[-1]

    def note_operands(_: nn.Module, tokens_and_grid: tuple) -> None:
        q, k, _values, bias, _mask = layer.operands(*tokens_and_grid)
        keep(BlockAttention(layer.rule, q, k, tokens_and_grid[1], backbone.architecture.patch_size, bias, layer.window))

    return [layer.register_forward_pre_hook(note_operands)]
