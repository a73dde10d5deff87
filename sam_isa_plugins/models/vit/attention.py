"""Multi-head self-attention over a grid of tokens: global or in windows, with or without relative positions."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...ops import GridBias
from ..isa.rules import Rule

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
        if not self.window:
            q, k, v = self.qkv(tokens).chunk(3, -1)
            return self.proj(self._attend(q, k, v, grid, grid))
        # A GPU prefers few large calls, and a hook on the rule expects to see all windows in one.
        if tokens.is_cpu and not self.rule._forward_pre_hooks:
            return self.proj(self._attend_region_by_region(tokens, grid))
        # SAM pads with zeros before the projection. That equals padding with its bias after it, which is cheaper.
        square = (self.window, self.window)
        q, k, v = split_into_windows(self.qkv(tokens), grid, self.window, fill=self.qkv.bias).chunk(3, -1)
        return self.proj(merge_windows(self._attend(q, k, v, square, square), grid, self.window))

    def _attend_region_by_region(self, tokens: Tensor, grid: Grid) -> Tensor:
        """Takes the whole windows and those cut by the right edge, the bottom and both apart.

        Padding then serves as keys only. As queries it would be two thirds of the work on a 16×16 grid.
        """
        strips = [
            torch.cat([self._attend_in_region(region) for region in _split_off_remainder(strip, self.window, 2)], 2)
            for strip in _split_off_remainder(tokens.unflatten(1, grid), self.window, 1)
        ]
        return torch.cat(strips, 1).flatten(1, 2)

    def _attend_in_region(self, region: Tensor) -> Tensor:
        """`region` is (batch, rows, columns, width), and its windows all hold the same `shape` of real tokens."""
        grid, square = (region.shape[1], region.shape[2]), (self.window, self.window)
        shape = (min(grid[0], self.window), min(grid[1], self.window))
        q, k, v = self.qkv(_partition(region, shape)).chunk(3, -1)
        if shape != square:
            _, k_fill, v_fill = self.qkv.bias.chunk(3)
            k, v = split_into_windows(k, shape, self.window, k_fill), split_into_windows(v, shape, self.window, v_fill)
        return _unpartition(self._attend(q, k, v, shape, square), grid, shape)

    def _attend(self, q: Tensor, k: Tensor, v: Tensor, query_grid: Grid, key_grid: Grid) -> Tensor:
        """On (batch, tokens, width). The queries lie in the top left corner of the keys' grid."""
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in (q, k, v))
        bias = self._position_bias(q, query_grid, key_grid) if self.has_relative_positions else None
        output = self.rule(q, k, v, bias=bias, dropout_p=self.dropout_p if self.training else 0.0)
        return output.transpose(1, 2).flatten(2)

    def _position_bias(self, q: Tensor, query_grid: Grid, key_grid: Grid) -> GridBias:
        q = q.unflatten(2, query_grid)  # (batch, heads, rows, columns, width)
        rows = torch.einsum("bnhwc,hkc->bnhwk", q, _by_offset(self.rel_pos_h, key_grid[0])[: query_grid[0]])
        columns = torch.einsum("bnhwc,wkc->bnhwk", q, _by_offset(self.rel_pos_w, key_grid[1])[: query_grid[1]])
        return GridBias(rows.flatten(2, 3), columns.flatten(2, 3))


def _by_offset(table: Tensor, length: int) -> Tensor:
    """(length, length, width): the table's entry for each query and key position along one axis."""
    if len(table) != 2 * length - 1:
        table = F.interpolate(table.T[None], size=2 * length - 1, mode="linear")[0].T
    positions = torch.arange(length, device=table.device)
    return table[positions[:, None] - positions + length - 1]


def split_into_windows(tokens: Tensor, grid: Grid, window: int, fill: Tensor) -> Tensor:
    """(batch, rows · columns, width) to (batch · windows, window², width), padded below and right with `fill`."""
    padded = fill.to(tokens.dtype).repeat(len(tokens), *_padded(grid, window), 1)
    padded[:, : grid[0], : grid[1]] = tokens.unflatten(1, grid)
    return _partition(padded, (window, window))


def merge_windows(windows: Tensor, grid: Grid, window: int) -> Tensor:
    return _unpartition(windows, _padded(grid, window), (window, window))[:, : grid[0], : grid[1]].flatten(1, 2)


def _padded(grid: Grid, window: int) -> Grid:
    return grid[0] + -grid[0] % window, grid[1] + -grid[1] % window


def _split_off_remainder(tensor: Tensor, window: int, axis: int) -> list[Tensor]:
    remainder = tensor.shape[axis] % window
    whole = tensor.shape[axis] - remainder
    return list(tensor.split([whole, remainder], axis)) if whole and remainder else [tensor]


def _partition(image: Tensor, shape: Grid) -> Tensor:
    """(batch, rows, columns, width) to (batch · windows, tokens, width), for windows of `shape` that tile it."""
    tiles = image.unflatten(2, (-1, shape[1])).unflatten(1, (-1, shape[0])).transpose(2, 3)
    return tiles.reshape(-1, shape[0] * shape[1], image.shape[-1]).contiguous()


def _unpartition(windows: Tensor, grid: Grid, shape: Grid) -> Tensor:
    width = windows.shape[-1]
    tiles = windows.reshape(-1, grid[0] // shape[0], grid[1] // shape[1], *shape, width)
    return tiles.transpose(2, 3).reshape(-1, *grid, width)
