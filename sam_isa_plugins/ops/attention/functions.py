"""The two attention functions."""

from torch import Tensor

from .bias import Bias
from .operands import gather_operands
from .paths import attend


def softmax_attention(
    q: Tensor, k: Tensor, v: Tensor, *, bias: Bias = None, mask: Tensor | None = None, dropout_p: float = 0.0
) -> Tensor:
    """softmax(S)·V with S = QKᵀ/√d + bias. The arguments are those of `inhibited_attention`."""
    return attend(gather_operands(q, k, v, None, False, bias, mask, dropout_p))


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
    return attend(gather_operands(q, k, v, alpha, rectify, bias, mask, dropout_p))
