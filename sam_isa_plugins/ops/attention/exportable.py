"""Attention in operators that every ONNX runtime has."""

import torch
from torch import Tensor

from .bias import GridBias
from .checks import by_reference
from .operands import Operands
from .reference import attention_scores, weights_by

# Past this a head goes by itself, or SAM's global attention would hold gigabytes of scores.
_MOST_SCORES_AT_ONCE = 2**23


def exportable_attention(x: Operands) -> Tensor:
    batch, heads, queries, _ = x.q.shape
    if heads == 1 or batch * heads * queries * x.k.shape[2] <= _MOST_SCORES_AT_ONCE:
        return _attend(x)
    return torch.cat([_attend(_of_head(x, head)) for head in range(heads)], 1)


def _of_head(x: Operands, head: int) -> Operands:
    by_head = (
        name for name, part in x._asdict().items() if isinstance(part, Tensor) and part.dim() and part.shape[1] > 1
    )
    return x._replace(**{name: getattr(x, name)[:, head : head + 1] for name in by_head})


def _attend(x: Operands) -> Tensor:
    if x.mask is not None or (x.rows is None and x.columns is not None):
        return by_reference(x)
    # No key is hidden, and the reference's care for those would cost several passes over the scores.
    scores = attention_scores(x.q, x.k, None if x.rows is None or x.columns is None else GridBias(x.rows, x.columns))
    return weights_by(lambda signed: signed.softmax(-1), scores, x.alpha, x.rectify) @ x.v
