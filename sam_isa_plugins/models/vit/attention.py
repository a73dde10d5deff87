"""Multi-head self-attention over a grid of tokens: global or in windows, with or without relative positions."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...ops import GridBias
from ...ops.attention.exportable import is_exporting
from ...ops.attention.reference import score_dtype
from ..isa.rules import Operands, Rule, SoftmaxRule, apply_rule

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
        # A GPU or a graph is better served by few large calls.
        if self.window and tokens.is_cpu and not (torch.jit.is_tracing() or is_exporting()):
            return self.proj(self._attend_region_by_region(tokens, grid))
        output = apply_rule(self.rule, self.operands(tokens, grid), self._dropout_p)
        return self.proj(merge_windows(output, grid, self.window) if self.window else output)

    def operands(self, tokens: Tensor, grid: Grid) -> Operands:
        """What the rule works on, with all windows padded to their full size and side by side in the batch."""
        qkv = self.qkv(tokens)
        if self.window:
            # SAM pads with zeros before the projection. That equals padding with its bias after it, which is cheaper.
            qkv, grid = split_into_windows(qkv, grid, self.window, fill=self.qkv.bias), self._square
        q, k, v = qkv.chunk(3, -1)
        return self._by_head(q, k, v, grid, grid)

    def _attend_region_by_region(self, tokens: Tensor, grid: Grid) -> Tensor:
        """Attends separately in the whole windows, and in those that the right edge, the bottom or both cut short.

        Padding then serves as keys only. As queries it would be two thirds of the work on a 16×16 grid.
        """
        regions, order = _regions(grid, self.window, len(tokens), tokens.device)
        qkv = self.qkv(tokens.flatten(0, 1).index_select(0, order))
        parts = qkv.split([region.tokens for region in regions])
        outputs = [self._attend_in_region(part, region.shape) for part, region in zip(parts, regions, strict=True)]
        return torch.cat(outputs).index_select(0, order.argsort()).view(tokens.shape)

    def _attend_in_region(self, qkv: Tensor, shape: Grid) -> Tensor:
        """`qkv` is (tokens, 3 · width), one window after another, each with that `shape` of real tokens."""
        q, k, v = qkv.unflatten(0, (-1, shape[0] * shape[1])).chunk(3, -1)
        # Padded keys differ in their bias alone. In a softmax, one row and one column can stand for all of them.
        merges = isinstance(self.rule, SoftmaxRule) and self.has_relative_positions and not self._dropout_p
        keys = (min(shape[0] + 1, self.window), min(shape[1] + 1, self.window)) if merges else self._square
        if keys != shape:
            _, k_fill, v_fill = self.qkv.bias.chunk(3)
            k, v = (
                _pad(part.unflatten(1, shape), keys, fill).flatten(1, 2) for part, fill in ((k, k_fill), (v, v_fill))
            )
        q, k, v, bias, _ = self._by_head(q, k, v, shape, self._square)
        if isinstance(bias, GridBias):
            bias = GridBias(_merge_tail(bias.rows, keys[0]), _merge_tail(bias.columns, keys[1]))
        return apply_rule(self.rule, Operands(q, k, v, bias), self._dropout_p).flatten(0, 1)

    def _by_head(self, q: Tensor, k: Tensor, v: Tensor, query_grid: Grid, key_grid: Grid) -> Operands:
        """Splits (batch, tokens, width) into heads. The queries lie in the top left corner of the keys' grid."""
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in (q, k, v))
        return Operands(q, k, v, self._position_bias(q, query_grid, key_grid) if self.has_relative_positions else None)

    def _position_bias(self, q: Tensor, query_grid: Grid, key_grid: Grid) -> GridBias:
        q = q.unflatten(2, query_grid)  # (batch, heads, rows, columns, width)
        rows = torch.einsum("bnhwc,hkc->bnhwk", q, _by_offset(self.rel_pos_h, key_grid[0])[: query_grid[0]])
        columns = torch.einsum("bnhwc,wkc->bnhwk", q, _by_offset(self.rel_pos_w, key_grid[1])[: query_grid[1]])
        return GridBias(rows.flatten(2, 3), columns.flatten(2, 3))

    @property
    def _square(self) -> Grid:
        return self.window, self.window

    @property
    def _dropout_p(self) -> float:
        return self.dropout_p if self.training else 0.0


def _merge_tail(bias: Tensor, length: int) -> Tensor:
    """Shortens the last axis to `length`. Its last entry draws as much of a softmax as those that it replaces."""
    if length == bias.shape[-1]:
        return bias
    kept, tail = bias.to(score_dtype(bias)).split([length - 1, bias.shape[-1] - length + 1], -1)
    return torch.cat([kept, tail.logsumexp(-1, keepdim=True)], -1)


class _Region(NamedTuple):
    shape: Grid  # of the real tokens in each of its windows
    tokens: int


def _regions(grid: Grid, window: int, batch: int, device: torch.device) -> tuple[list[_Region], Tensor]:
    """Returns the regions, and the order that sorts a batch's tokens by region and then by window."""
    places = torch.arange(batch * grid[0] * grid[1], device=device).view(batch, *grid, 1)
    regions, order = [], []
    for strip in _split_off_remainder(places, window, 1):
        for part in _split_off_remainder(strip, window, 2):
            regions.append(_Region((min(part.shape[1], window), min(part.shape[2], window)), part.numel()))
            order.append(_partition(part, regions[-1].shape).flatten())
    return regions, torch.cat(order)


def _by_offset(table: Tensor, length: int) -> Tensor:
    """(length, length, width): the table's entry for each query and key position along one axis."""
    if len(table) != 2 * length - 1:
        table = F.interpolate(table.T[None], size=2 * length - 1, mode="linear")[0].T
    places = torch.arange(length, device=table.device)
    return F.embedding(places[:, None] - places + length - 1, table)


def split_into_windows(tokens: Tensor, grid: Grid, window: int, fill: Tensor) -> Tensor:
    """(batch, rows · columns, width) to (batch · windows, window², width), padded below and right with `fill`."""
    return _partition(_pad(tokens.unflatten(1, grid), _padded(grid, window), fill), (window, window))


def merge_windows(windows: Tensor, grid: Grid, window: int) -> Tensor:
    return _unpartition(windows, _padded(grid, window), (window, window))[:, : grid[0], : grid[1]].flatten(1, 2)


def _pad(image: Tensor, grid: Grid, fill: Tensor) -> Tensor:
    """(batch, rows, columns, width), filled up below and right to `grid`."""
    for axis in (2, 1):
        missing = [*image.shape[:axis], grid[axis - 1] - image.shape[axis], *image.shape[axis + 1 :]]
        if missing[axis]:
            image = torch.cat([image, fill.to(image.dtype).expand(missing)], axis)
    return image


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
