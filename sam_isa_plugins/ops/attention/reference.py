"""Attention by its plain formulas. Every fast path is tested against these.

    S = QKᵀ/√d + bias      A = ReLU(softmax(S) − α·softmax(−S))      output = A V

Scores and weights are float32 (float64 for float64 inputs), under autocast too: in bf16 the keys near the
ReLU's threshold flip, and gradients come out several percent off.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from .bias import Bias, GridBias


def score_dtype(q: Tensor) -> torch.dtype:
    return torch.promote_types(q.dtype, torch.float32)


def attention_scores(q: Tensor, k: Tensor, bias: Bias = None) -> Tensor:
    """The matrix S, as (batch, heads, queries, keys), for whichever query rows are passed."""
    dtype = score_dtype(q)
    with torch.autocast(q.device.type, enabled=False):
        scores = (q.to(dtype) * q.shape[-1] ** -0.5) @ k.to(dtype).transpose(-2, -1)
    if isinstance(bias, GridBias):
        bias = GridBias(bias.rows.to(dtype), bias.columns.to(dtype)).dense()
    return scores if bias is None else scores + bias.to(dtype)


def attention_weights(
    q: Tensor,
    k: Tensor,
    alpha: float | Tensor | None = None,
    *,
    rectify: bool = True,
    bias: Bias = None,
    mask: Tensor | None = None,
) -> Tensor:
    """The matrix A for whichever query rows are passed; plain softmax attention's where `alpha` is None.

    A key that is masked, or whose bias is −inf, takes part in neither distribution. A query that is left
    without keys gets a row of zeros.
    """
    return weights_of_scores(attention_scores(q, k, bias), alpha, rectify=rectify, mask=mask)


def weights_of_scores(
    scores: Tensor, alpha: float | Tensor | None = None, *, rectify: bool = True, mask: Tensor | None = None
) -> Tensor:
    scores = scores.to(score_dtype(scores))
    absent = scores == -torch.inf if mask is None else (scores == -torch.inf) | ~mask
    return weights_by(partial(_softmax, absent=absent), scores, alpha, rectify)


def weights_by(
    softmax: Callable[[Tensor], Tensor], scores: Tensor, alpha: float | Tensor | None, rectify: bool
) -> Tensor:
    if alpha is None:
        return softmax(scores)
    strength = torch.as_tensor(alpha, dtype=scores.dtype, device=scores.device).reshape(-1, 1, 1)
    weights = softmax(scores) - strength * softmax(-scores)
    return weights.relu() if rectify else weights


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    alpha: float | Tensor | None = None,
    *,
    rectify: bool = True,
    bias: Bias = None,
    mask: Tensor | None = None,
    dropout_p: float = 0.0,
) -> Tensor:
    weights = F.dropout(attention_weights(q, k, alpha, rectify=rectify, bias=bias, mask=mask), dropout_p)
    with torch.autocast(q.device.type, enabled=False):
        return (weights @ v.to(weights.dtype)).to(v.dtype)


def _softmax(scores: Tensor, absent: Tensor) -> Tensor:
    # With −inf in place of the lowest finite number, a row without keys would give NaN, and so would its gradient.
    return scores.masked_fill(absent, torch.finfo(scores.dtype).min).softmax(-1).masked_fill(absent, 0.0)
