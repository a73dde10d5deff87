"""Softmax attention over a large grid in bfloat16 on a CPU, with nearly all of the work inside oneDNN's products.

A band is some rows of the grid's keys by all queries, of one head. The bias is folded into the product as in
`folded`, which needs a one-hot vector only for the band's own rows. oneDNN applies a function to the float32 sums
before it rounds them. It offers no exponential, but far below 0 the sigmoid is one:

    sigmoid(S − SHIFT) = exp(S − SHIFT)·(1 − ε),      ε < exp(S − SHIFT)

Each query's total tells whether its scores were in that range. If not, the call goes to the slabs.
"""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from ..products.matmul import onednn_product
from . import slabs
from .folded import HIDDEN, one_hot_places
from .operands import Operands

SHIFT = 48.0
# Below the greatest total, ε is smaller than bfloat16's rounding. Above the least, neither the terms nor 1/total
# leave float32's range.
LEAST_TOTAL, GREATEST_TOTAL = 2.0**-100, 2.0**-9
SCORES_PER_THREAD = 2**20
# The folded product beats the slabs from this many scores a head, and up to this width of the grid.
MIN_SCORES, MAX_GRID_WIDTH = 2**20, 96


def forward(x: Operands) -> tuple[Tensor, Tensor]:
    """Returns the output, and each query's total in place of the log-sums. The totals are 0 if the slabs served."""
    output, totals = x.new_output(), x.new_log_sums()
    bands = _Bands(x)
    for head in bands.heads():
        values = F.pad(x.v[head], (0, 1), value=1.0)  # The ones give the totals.
        sums = values.new_zeros(values.shape[1], x.q.shape[2], dtype=torch.float32)
        for _, keys, terms in bands.of(head):
            sums += onednn_product(values[keys].T, terms)
        least, greatest = sums[-1].aminmax()
        if not (least > LEAST_TOTAL and greatest < GREATEST_TOTAL):
            return slabs.forward(x), totals.zero_()
        output[head], totals[head] = (sums[:-1] / sums[-1]).T, sums[-1, :, None]
    return output, totals


def backward(
    grad_output: Tensor, output: Tensor, totals: Tensor, x: Operands, bias_needs_grad: bool
) -> list[Tensor | None]:
    """Gradients in the order of `x.differentiable()`."""
    if not totals[0, 0, 0, 0]:
        return slabs.backward(grad_output, x, bias_needs_grad)
    bands = _Bands(x)
    grad_q, grad_k, grad_v = x.new_token_gradients()
    grad_rows, grad_columns = (x.q.new_empty(term.shape) for term in (bands.rows, bands.columns))
    for head in bands.heads():
        upstream = (grad_output[head] / totals[head][:, :1]).to(x.q.dtype).contiguous()
        inner = torch.linalg.vecdot(upstream.float(), output[head].float()).to(x.q.dtype)
        queries = x.q[head] * bands.scale
        of_queries, of_columns = (totals.new_zeros(tensor[head].T.shape) for tensor in (x.q, bands.columns))
        for rows, keys, terms in bands.of(head):
            grad_scores = onednn_product(x.v[head][keys], upstream.T, -inner).mul_(terms)
            grad_v[head][keys] = onednn_product(terms, upstream)
            grad_k[head][keys] = onednn_product(grad_scores, queries)
            of_queries += onednn_product(x.k[head][keys].T, grad_scores)
            if bias_needs_grad:
                grid = grad_scores.unflatten(0, (-1, bands.width))
                grad_rows[head][:, rows] = grid.sum(1).T
                of_columns += grid.sum(0)
        grad_q[head], grad_columns[head] = of_queries.mul_(bands.scale).T, of_columns.T
    pairs = zip((grad_rows, grad_columns), (x.rows, x.columns), strict=True)
    of_bias = [grad.sum_to_size(term.shape) if bias_needs_grad and term is not None else None for grad, term in pairs]
    return [grad_q, grad_k, grad_v, None, *of_bias]


class _Bands:
    def __init__(self, x: Operands) -> None:
        assert x.rows is not None and x.columns is not None
        self.x = x
        self.rows, self.columns = (term.expand(*x.q.shape[:3], -1) for term in (x.rows, x.columns))
        self.height, self.width, self.scale = x.rows.shape[3], x.columns.shape[3], x.q.shape[3] ** -0.5
        budget = SCORES_PER_THREAD * torch.get_num_threads() // (x.q.shape[2] * self.width)
        self.step = max(count for count in range(1, min(max(budget, 1), self.height) + 1) if self.height % count == 0)
        self.places = one_hot_places(self.step, self.width, x.k)
        self.shift = x.q.new_full(x.q.shape[2:3], -SHIFT)

    def heads(self) -> Iterator[tuple[int, int]]:
        return ((image, head) for image in range(self.x.q.shape[0]) for head in range(self.x.q.shape[1]))

    def of(self, head: tuple[int, int]) -> Iterator[tuple[slice, slice, Tensor]]:
        """Each band's rows, its keys, and exp(S − SHIFT) as (keys, queries)."""
        q, k = self.x.q[head], self.x.k[head]
        rows, columns = (term[head].clamp_min(HIDDEN) for term in (self.rows, self.columns))
        wide_q = torch.cat([q * self.scale, rows[:, : self.step], columns], 1)
        for first in range(0, self.height, self.step):
            band, keys = slice(first, first + self.step), slice(first * self.width, (first + self.step) * self.width)
            wide_q.narrow(1, q.shape[1], self.step).copy_(rows[:, band])
            yield band, keys, onednn_product(torch.cat([k[keys], self.places], 1), wide_q.T, self.shift, "sigmoid")
