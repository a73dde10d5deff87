"""Multi-head self-attention over a grid of tokens: global or in windows, with or without relative positions."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..ops import GridBias
from .rules import Rule

Grid = tuple[int, int]


class Attention(nn.Module):
    """`window` is the side of the attended squares, or 0 for global attention.

    `relative_grid` adds SAM's decomposed position bias, with tables for that grid. They are resized for another.
    """

    def __init__(
        self,
        width: int,
        heads: int,
        rule: Rule,
        *,
        window: int = 0,
        relative_grid: Grid | None = None,
        dropout_p: float = 0.0,
    ) -> None:
        super().__init__()
        self.heads = heads
        self.window = window
        self.dropout_p = dropout_p
        self.qkv = nn.Linear(width, 3 * width)
        self.rule = rule
        self.proj = nn.Linear(width, width)
        self.has_relative_positions = relative_grid is not None
        if relative_grid is not None:
            self.rel_pos_h = nn.Parameter(torch.zeros(2 * relative_grid[0] - 1, width // heads))
            self.rel_pos_w = nn.Parameter(torch.zeros(2 * relative_grid[1] - 1, width // heads))

    def forward(self, tokens: Tensor, grid: Grid) -> Tensor:
        qkv = self.qkv(tokens)  # (batch, tokens, 3 width)
        if not self.window:
            return self.proj(self._attend(qkv, grid))
        # SAM pads with zeros before the projection. That equals padding with its bias after it, which is cheaper.
        windows = split_into_windows(qkv, grid, self.window, fill=self.qkv.bias)
        attended = self._attend(windows, (self.window, self.window))
        return self.proj(merge_windows(attended, grid, self.window))

    def _attend(self, qkv: Tensor, grid: Grid) -> Tensor:
        q, k, v = (
            qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        )  # (batch, heads, tokens, width)
        bias = self._position_bias(q, grid) if self.has_relative_positions else None
        output = self.rule(q, k, v, bias=bias, dropout_p=self.dropout_p if self.training else 0.0)
        return output.transpose(1, 2).flatten(2)

    def _position_bias(self, q: Tensor, grid: Grid) -> GridBias:
        q = q.unflatten(2, grid)  # (batch, heads, rows, columns, width)
        rows = torch.einsum("bnhwc,hkc->bnhwk", q, _by_offset(self.rel_pos_h, grid[0]))
        columns = torch.einsum("bnhwc,wkc->bnhwk", q, _by_offset(self.rel_pos_w, grid[1]))
        return GridBias(rows.flatten(2, 3), columns.flatten(2, 3))


def _by_offset(table: Tensor, length: int) -> Tensor:
    """(length, length, width): the table's entry for each query and key position along one axis."""
    if len(table) != 2 * length - 1:
        table = F.interpolate(table.T[None], size=2 * length - 1, mode="linear")[0].T
    positions = torch.arange(length, device=table.device)
    return table[positions[:, None] - positions + length - 1]


def split_into_windows(tokens: Tensor, grid: Grid, window: int, fill: Tensor) -> Tensor:
    """(batch, rows · columns, width) to (batch · windows, window², width), padded below and right with `fill`."""
    batch, _, width = tokens.shape
    down, across = -(-grid[0] // window), -(-grid[1] // window)
    padded = fill.to(tokens.dtype).repeat(batch, down * window, across * window, 1)
    padded[:, : grid[0], : grid[1]] = tokens.unflatten(1, grid)
    return (
        padded.view(batch, down, window, across, window, width)
        .transpose(2, 3)
        .reshape(-1, window * window, width)
    )


def merge_windows(windows: Tensor, grid: Grid, window: int) -> Tensor:
    width = windows.shape[-1]
    down, across = -(-grid[0] // window), -(-grid[1] // window)
    padded = windows.reshape(-1, down, across, window, window, width).transpose(2, 3)
    return padded.reshape(-1, down * window, across * window, width)[:, : grid[0], : grid[1]].flatten(1, 2)
