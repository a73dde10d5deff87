"""The two attention functions, and the choice of the code that serves a call."""

import os

import torch
from torch import Tensor
from torch.nn import functional as F

from . import reference
from .bias import Bias
from .fused import fused_attention
from .operands import Operands, gather_operands

BACKEND_VARIABLE = "SAM_ISA_ATTENTION"
BACKENDS = ("slabs", "triton", "reference")


def softmax_attention(
    q: Tensor, k: Tensor, v: Tensor, *, bias: Bias = None, mask: Tensor | None = None, dropout_p: float = 0.0
) -> Tensor:
    """softmax(S)·V with S = QKᵀ/√d + bias. The arguments are those of `inhibited_attention`."""
    return _attend(q, k, v, None, False, bias, mask, dropout_p)


def inhibited_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    alpha: float | Tensor,
    *,
    rectify: bool = True,
    bias: Bias = None,
    mask: Tensor | None = None,
    dropout_p: float = 0.0,
) -> Tensor:
    """ReLU(softmax(S) − α·softmax(−S))·V with S = QKᵀ/√d + bias, in memory that is linear in tokens.

    Args:
        q, k, v: (batch, heads, tokens, width). q may have other tokens, and v another width.
        alpha: one number, or one for each head. 0 gives ordinary attention.
        rectify: False leaves out the ReLU.
        bias: a `GridBias`, or a tensor that broadcasts to (batch, heads, queries, keys). Hide keys with
            `mask` or with −inf: a merely large negative bias draws all of the softmin to them.
        mask: boolean, broadcasting likewise; True takes part. A query without keys gives zeros.
        dropout_p: applies whenever it isn't 0, so pass 0 in evaluation.
    """
    return _attend(q, k, v, alpha, rectify, bias, mask, dropout_p)


def _attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    alpha: float | Tensor | None,
    rectify: bool,
    bias: Bias,
    mask: Tensor | None,
    dropout_p: float,
) -> Tensor:
    backend = os.environ.get(BACKEND_VARIABLE, BACKENDS[0])
    if backend not in BACKENDS:
        raise ValueError(f"{BACKEND_VARIABLE} must be one of {', '.join(BACKENDS)}, not {backend!r}")
    x = gather_operands(q, k, v, alpha, rectify, bias, mask, dropout_p)
    if backend == "reference" or q.numel() == 0 or k.numel() == 0:
        return reference.attend(q, k, v, alpha, rectify=rectify, bias=bias, mask=mask, dropout_p=dropout_p)
    if _pytorch_serves(x):
        return F.scaled_dot_product_attention(q, k, v, dropout_p=dropout_p)
    return fused_attention(x, use_triton=backend == "triton" and _triton_serves(x))


def _pytorch_serves(x: Operands) -> bool:
    """Whether PyTorch has a kernel for the call that stores no score matrix."""
    plain = x.alpha is None and x.columns is None and x.mask is None
    return plain and (x.q.is_cuda or (x.dropout_p == 0 and x.q.shape[3] == x.v.shape[3]))


def _triton_serves(x: Operands) -> bool:
    interpreted = os.environ.get("TRITON_INTERPRET") == "1"
    dtypes = (torch.float16, torch.float32) if interpreted else (torch.float16, torch.bfloat16)
    dense_bias = x.columns is not None and x.rows is None
    return (
        (x.q.is_cuda or interpreted)
        and x.q.dtype == x.k.dtype == x.v.dtype
        and x.q.dtype in dtypes
        and max(x.q.shape[3], x.v.shape[3]) <= 128
        and not (dense_bias or x.mask is not None or x.dropout_p > 0)
    )
