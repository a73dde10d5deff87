"""The two attention functions, on (batch, heads, tokens, width) like PyTorch's own."""

from torch import Tensor

from . import reference
from .bias import Bias


def softmax_attention(
    q: Tensor, k: Tensor, v: Tensor, *, bias: Bias = None, mask: Tensor | None = None, dropout_p: float = 0.0
) -> Tensor:
    return reference.attend(q, k, v, bias=bias, mask=mask, dropout_p=dropout_p)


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
    return reference.attend(q, k, v, alpha, rectify=rectify, bias=bias, mask=mask, dropout_p=dropout_p)
