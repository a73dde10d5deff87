"""Attention in operators that every ONNX runtime has, for ONNX and for `torch.export`."""

import torch
from torch import Tensor

from .bias import GridBias
from .checks import by_reference
from .operands import Operands
from .reference import attention_scores, weights_by

# Past this many scores an image, each head is computed by itself. SAM's global attention would hold gigabytes.
_MOST_SCORES_AT_ONCE = 2**23


def is_exporting() -> bool:
    is_traced_into_onnx = torch.jit.is_tracing() and torch.onnx.is_in_onnx_export()
    return is_traced_into_onnx or (hasattr(torch.compiler, "is_exporting") and torch.compiler.is_exporting())


def exportable_attention(x: Operands) -> Tensor:
    _, heads, queries, _ = x.q.shape
    if heads == 1 or heads * queries * x.k.shape[2] <= _MOST_SCORES_AT_ONCE:
        return _attend(x)
    return torch.cat([_attend(_of_head(x, head)) for head in range(heads)], 1)


def _of_head(x: Operands, head: int) -> Operands:
    by_head = (
        name for name, part in x._asdict().items() if isinstance(part, Tensor) and part.dim() and part.shape[1] > 1
    )
    return x._replace(**{name: getattr(x, name)[:, head : head + 1] for name in by_head})


def _attend(x: Operands) -> Tensor:
    if x.mask is not None or x.dropout_p or (x.rows is None and x.columns is not None):
        return by_reference(x)
    # No key is hidden, and the reference's care for those would cost several passes over the scores.
    scores = attention_scores(x.q, x.k, None if x.rows is None or x.columns is None else GridBias(x.rows, x.columns))
    return weights_by(lambda signed: signed.softmax(-1), scores, x.alpha, x.rectify) @ x.v
