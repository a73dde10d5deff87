"""Softmax attention with a grid bias on a CPU, for a call so small that its weights can be kept whole.

For windows and small images, cutting slabs and computing the scores again cost more than the attention does.
Scores are float32 and laid out as (keys, queries), as in the slabs.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .. import hardware
from .fused import fused_attention
from .operands import Operands
from .reference import score_dtype

MAX_SCORES = 2**21


def whole_attention(x: Operands) -> Tensor:
    assert x.rows is not None and x.columns is not None
    dtype = x.q.dtype if hardware.multiplies_in_half(x.q, x.k, x.v) else score_dtype(x.q)
    with torch.autocast("cpu", enabled=False):
        output = _Whole.apply(*(part.to(dtype).contiguous() for part in (x.q, x.k, x.v)), x.rows, x.columns)
    # The softmax of a query without keys is NaN. The slabs tell that from a NaN in the operands.
    return fused_attention(x, "slabs") if output[..., :1].isnan().any() else output.to(x.v.dtype)


class _Whole(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        dtype, ctx.scale, ctx.height = score_dtype(q), q.shape[3] ** -0.5, rows.shape[3]
        scores = k.to(dtype) @ (q.to(dtype) * ctx.scale).mT
        rows, columns = (term.mT.to(dtype).contiguous() for term in (rows, columns))
        scores.unflatten(2, (ctx.height, -1)).add_(rows.unsqueeze(3)).add_(columns.unsqueeze(2))
        weights = scores.softmax(2).to(q.dtype)
        ctx.save_for_backward(q, k, v, weights)
        return weights.mT @ v

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, ...]:
        q, k, v, weights = ctx.saved_tensors
        upstream = upstream.contiguous()
        with torch.autocast("cpu", enabled=False):
            grad_scores = (v @ upstream.mT).mul_(weights)
            grad_scores.addcmul_(weights, grad_scores.sum(2, keepdim=True), value=-1)
            grid = grad_scores.unflatten(2, (ctx.height, -1))
            grad_q, grad_k = (grad_scores.mT @ k).mul_(ctx.scale), (grad_scores @ q).mul_(ctx.scale)
            # Autograd sums the bias's gradients over the axes along which it was broadcast.
            return grad_q, grad_k, weights @ upstream, grid.sum(3).mT, grid.sum(2).mT
