"""Deformable attention's weighted sum of bilinear samples, on a CPU.

`grid_sample` would store every sample, one channel at a time. Here the feature maps lie in one table with a row for
each pixel, and `embedding_bag` sums the rows that a query needs as it reads them. A sample lies in a cell of four
pixels, and the same row numbers reach each of the four through a shifted view of the table.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

Shapes = Sequence[tuple[int, int]]

# With two pixels of zeros around each map, a point outside it can be moved to a cell that has only zeros.
_MARGIN = 2
_SUM = 0  # It is `embedding_bag`'s number for that mode.


def deformable_attention(values: Tensor, shapes: Shapes, points: Tensor, weights: Tensor) -> Tensor:
    """Returns (batch, queries, heads, width). Outside a map, its values are zero.

    Args:
        values: (batch, pixels, heads, width), with the maps one after another.
        shapes: the height and width of each map.
        points: (batch, queries, heads, maps, points, 2), as (x, y) in pixels. The first pixel's centre is (0, 0).
        weights: (batch, queries, heads, maps, points).
    """
    return _Deformable.apply(values, _Atlas(shapes, points), points.flatten(3, 4), weights.flatten(3))


class _Cells(NamedTuple):
    """Where one head's samples lie. Each tensor is (queries, samples)."""

    rows: Tensor  # of the table, for the top left pixel
    right: Tensor  # how far the point is towards the right pixels, from 0 to 1
    down: Tensor

    def corner_weights(self, weights: Tensor) -> list[Tensor]:
        """In the order of `_Atlas.shifts`."""
        bottom = weights * self.down
        top = weights - bottom
        top_right, bottom_right = top * self.right, bottom * self.right
        return [top.sub_(top_right), top_right, bottom.sub_(bottom_right), bottom_right]


class _Atlas:
    """The layout of the table: the maps lie one below another, with margins of zeros."""

    def __init__(self, shapes: Shapes, points: Tensor) -> None:
        self.shapes = shapes
        # A row's right margin is the left margin of the next row.
        self.width = max(width for _, width in shapes) + _MARGIN
        *self.tops, bottom = itertools.accumulate((height + _MARGIN for height, _ in shapes), initial=_MARGIN)
        self.height = bottom + 1
        self.shifts = (0, 1, self.width, self.width + 1)
        self.cell_count = self.height * self.width - self.shifts[-1]
        each = points.shape[4]
        self.limits = points.new_tensor(shapes).flip(1).T.repeat_interleave(each, 1)[:, None]
        self.origins = (torch.tensor(self.tops, dtype=torch.int32) * self.width + _MARGIN).repeat_interleave(each)

    def new_table(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.height * self.width, values.shape[-1])

    def pairs(self, table: Tensor, values: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Each map as a view of the table, and as a view of one head's (pixels, width)."""
        image, maps = table.view(self.height, self.width, -1), values.split([h * w for h, w in self.shapes])
        for top, (height, width), pixels in zip(self.tops, self.shapes, maps, strict=True):
            yield image[top : top + height, _MARGIN : _MARGIN + width], pixels.unflatten(0, (height, width))

    def fill(self, table: Tensor, values: Tensor) -> None:
        for place, pixels in self.pairs(table, values):
            place.copy_(pixels)

    def cells(self, points: Tensor) -> _Cells:
        planes = points.permute(2, 0, 1).clone(memory_format=torch.contiguous_format)
        planes = torch.minimum(planes.clamp_min_(-_MARGIN), self.limits, out=planes)
        corners = planes.floor()
        x, y = corners.int()
        # A point that is NaN gets some row, and its NaN weights spoil the result as they should.
        rows = x.add_(y, alpha=self.width).add_(self.origins).clamp_(0, self.cell_count - 1)
        return _Cells(rows, *planes.sub_(corners))


class _Deformable(torch.autograd.Function):
    """It takes one head of one image at a time, so that the table and the weights stay in the cache."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, atlas: _Atlas, points: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(values, points, weights)
        ctx.atlas = atlas
        output, table = values.new_empty(*weights.shape[:3], values.shape[3]), atlas.new_table(values)
        for head in _heads(values):
            atlas.fill(table, values[head])
            cells = atlas.cells(points[head])
            first, *others = (
                F.embedding_bag(cells.rows, table[shift:], mode="sum", per_sample_weights=corner)
                for shift, corner in zip(atlas.shifts, cells.corner_weights(weights[head].contiguous()), strict=True)
            )
            output[head] = sum(others, first)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        (values, points, weights), atlas = ctx.saved_tensors, ctx.atlas
        grad_values, grad_points, grad_weights = (tensor.new_empty(tensor.shape) for tensor in ctx.saved_tensors)
        table = atlas.new_table(values)
        for head in _heads(values):
            atlas.fill(table, values[head])
            cells, upstream, own = atlas.cells(points[head]), grad_output[head].contiguous(), weights[head].contiguous()
            top_left, top_right, bottom_left, bottom_right = _corner_products(atlas, table, cells.rows, upstream)
            top_slope, bottom_slope = top_right.sub_(top_left), bottom_right.sub_(bottom_left)
            top, bottom = top_left.addcmul_(top_slope, cells.right), bottom_left.addcmul_(bottom_slope, cells.right)
            grad_weights[head] = top.lerp(bottom, cells.down)
            grad_points[head][..., 0] = top_slope.lerp_(bottom_slope, cells.down).mul_(own)
            grad_points[head][..., 1] = bottom.sub_(top).mul_(own)
            for place, pixels in atlas.pairs(_table_gradient(atlas, cells, own, upstream), grad_values[head]):
                pixels.copy_(place)
        return grad_values, None, grad_points, grad_weights


def _heads(values: Tensor) -> list[tuple[int, slice, int]]:
    return [(image, slice(None), head) for image in range(values.shape[0]) for head in range(values.shape[2])]


def _corner_products(atlas: _Atlas, table: Tensor, rows: Tensor, upstream: Tensor) -> list[Tensor]:
    """For each corner, the dot product of each sample's pixel with its query's gradient."""
    queries = torch.arange(len(rows), dtype=rows.dtype)
    bags = rows.flatten(), queries * rows.shape[1], queries.repeat_interleave(rows.shape[1])
    products = torch.ops.aten._embedding_bag_per_sample_weights_backward
    return [products(upstream, table[shift:], *bags, _SUM).view(rows.shape) for shift in atlas.shifts]


def _table_gradient(atlas: _Atlas, cells: _Cells, weights: Tensor, upstream: Tensor) -> Tensor:
    """With the samples sorted by their cell, this too is a sum over bags: of the queries that read a cell."""
    rows = cells.rows.flatten()
    order, counts = rows.sort(stable=True).indices, rows.bincount(minlength=atlas.cell_count)
    queries, starts = order.div(weights.shape[1], rounding_mode="trunc"), counts.cumsum(0) - counts
    right, down, weights = (tensor.flatten().index_select(0, order) for tensor in (cells.right, cells.down, weights))
    gradient = atlas.new_table(upstream)
    for shift, corner in zip(atlas.shifts, cells._replace(right=right, down=down).corner_weights(weights), strict=True):
        sums = F.embedding_bag(queries, upstream, starts, mode="sum", per_sample_weights=corner)
        gradient[shift : shift + atlas.cell_count] += sums
    return gradient
