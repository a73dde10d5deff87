"""Allocates for the Triton kernels and launches them. Importing this imports Triton."""

from typing import Any

import torch
import triton
from torch import Tensor

from . import triton_kernels
from .operands import Operands

QUERIES = 64


def forward(x: Operands) -> tuple[Tensor, Tensor]:
    """The output, and L₊ and L₋ of each query for the backward pass."""
    output, log_sums = x.new_output(), x.new_log_sums()
    launch = _Launch(x)
    launch(triton_kernels.forward, launch.query_tiles, output, log_sums)
    return output, log_sums


def backward(
    grad_output: Tensor, output: Tensor, log_sums: Tensor, x: Operands, bias_needs_grad: bool
) -> list[Tensor | None]:
    """Gradients in the order of `x.differentiable()`."""
    launch = _Launch(x)
    inners = torch.empty_like(log_sums)
    grad_q, grad_k, grad_v = x.new_token_gradients()
    grad_alpha = grad_rows = grad_columns = None
    if bias_needs_grad:
        grad_rows = log_sums.new_empty(*x.q.shape[:3], launch.key_tiles)
        grad_columns = log_sums.new_empty(*x.q.shape[:3], launch.width)

    shared = log_sums, grad_output, inners
    launch(triton_kernels.backward_queries, launch.query_tiles, output, *shared, grad_q, grad_rows, grad_columns)
    launch(triton_kernels.backward_keys, launch.key_tiles, *shared, grad_k, grad_v)

    if x.alpha is not None:
        grad_alpha = -inners[..., 1:].sum_to_size(x.alpha.shape)
    if grad_rows is not None and grad_columns is not None and x.rows is not None and x.columns is not None:
        grad_rows = grad_rows.unflatten(-1, (-1, launch.height)).sum(-2).sum_to_size(x.rows.shape)
        grad_columns = grad_columns.sum_to_size(x.columns.shape)
    return [grad_q, grad_k, grad_v, grad_alpha, grad_rows, grad_columns]


class _Launch:
    """How one call is cut into tiles, and the arguments that all three kernels take."""

    def __init__(self, x: Operands) -> None:
        self.x = x
        self.height = 1 if x.rows is None else x.rows.shape[-1]
        self.width = x.k.shape[2] // self.height
        self.keys = x.key_tile()
        self.query_tiles = triton.cdiv(x.q.shape[2], QUERIES)
        self.key_tiles = triton.cdiv(self.width, self.keys) * self.height

    def __call__(self, kernel: Any, tiles: int, *tensors: Tensor | None) -> None:
        x = self.x
        batch, heads, queries, qk_width = x.q.shape
        with torch.cuda.device_of(x.q):
            kernel[(batch * heads * tiles,)](
                *(_with_strides(tensor) for tensor in (*x.differentiable(), *tensors)),
                heads,
                queries,
                self.height,
                self.width,
                qk_width**-0.5,
                QK_WIDTH=qk_width,
                V_WIDTH=x.v.shape[3],
                RECTIFY=x.rectify,
                QUERIES=QUERIES,
                KEYS=self.keys,
                num_warps=4,
                num_stages=2,
            )


def _with_strides(tensor: Tensor | None) -> tuple[Any, ...] | None:
    if tensor is None:
        return None
    # A stride of 0 broadcasts.
    return tensor, *(stride if size > 1 else 0 for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
