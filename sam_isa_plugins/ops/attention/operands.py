"""One attention call in the checked, flat form that the fast paths take."""

from typing import NamedTuple

import torch
from torch import Tensor

from .bias import Bias, GridBias
from .reference import score_dtype


class Operands(NamedTuple):
    """Each tensor except `seed` has four dimensions. Any of the first three may be 1, and is then broadcast."""

    q: Tensor
    k: Tensor
    v: Tensor
    alpha: Tensor | None  # None for softmax attention
    rows: Tensor | None
    columns: Tensor | None  # a dense bias is a grid of one row: `columns` without `rows`
    mask: Tensor | None
    seed: Tensor | None  # of the dropout, so that the backward pass can draw it again
    dropout_p: float
    rectify: bool

    def new_output(self) -> Tensor:
        return _new_tokens(self.v, self.q.shape[2])

    def new_token_gradients(self) -> list[Tensor]:
        return [_new_tokens(tensor, tensor.shape[2]) for tensor in (self.q, self.k, self.v)]

    def new_log_sums(self) -> Tensor:
        return self.q.new_empty(*self.q.shape[:3], 2, dtype=torch.float32)

    def key_tile(self) -> int:
        """How many keys the Triton kernels take at a time: a piece of one row of the grid."""
        width = self.k.shape[2] if self.columns is None else self.columns.shape[3]
        return 16 if width <= 16 else 32 if width <= 32 else 64

    def differentiable(self) -> list[Tensor | None]:
        return [self.q, self.k, self.v, self.alpha, self.rows, self.columns]

    def floats(self) -> list[Tensor]:
        return [tensor for tensor in self.differentiable() if tensor is not None]


def gather_operands(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    alpha: float | Tensor | None,
    rectify: bool,
    bias: Bias,
    mask: Tensor | None,
    dropout_p: float,
) -> Operands:
    """Raises ValueError where the arguments don't fit each other."""
    _check_tokens(q, k, v)
    if not 0 <= dropout_p <= 1:
        raise ValueError(f"dropout_p must lie between 0 and 1, not {dropout_p}")
    batch, heads, queries, _ = q.shape
    keys = k.shape[2]

    rows = columns = None
    if isinstance(bias, GridBias):
        height, width = bias.rows.shape[-1], bias.columns.shape[-1]
        if height * width != keys:
            raise ValueError(f"the bias is for a grid of {height}×{width} keys, but there are {keys}")
        rows = _broadcastable("bias.rows", bias.rows, (batch, heads, queries, height))
        columns = _broadcastable("bias.columns", bias.columns, (batch, heads, queries, width))
    elif bias is not None:
        if not bias.is_floating_point():
            raise ValueError(f"bias must be floating point, not {bias.dtype}; a boolean tensor is a mask")
        columns = _broadcastable("bias", bias, (batch, heads, queries, keys))
    if mask is not None:
        if mask.dtype != torch.bool:
            raise ValueError(f"mask must be boolean (True = take part), not {mask.dtype}")
        mask = _broadcastable("mask", mask, (batch, heads, queries, keys))

    strength = None if alpha is None else _per_head(alpha, q)
    seed = torch.randint(2**62, (), device="cpu") if dropout_p > 0 else None
    return Operands(q, k, v, strength, rows, columns, mask, seed, float(dropout_p), rectify)


def _new_tokens(like: Tensor, count: int) -> Tensor:
    # Heads lie side by side in memory, so that merging them afterwards is a view.
    batch, heads, _, width = like.shape
    return like.new_empty(batch, count, heads, width).transpose(1, 2)


def _check_tokens(q: Tensor, k: Tensor, v: Tensor) -> None:
    if not (
        q.dim() == k.dim() == v.dim() == 4
        and q.shape[:2] == k.shape[:2]
        and q.shape[3] == k.shape[3]
        and k.shape[:3] == v.shape[:3]
    ):
        raise ValueError(
            "q, k and v must be (batch, heads, tokens, width), with one width for q and k and one token "
            f"count for k and v, not {tuple(q.shape)}, {tuple(k.shape)} and {tuple(v.shape)}"
        )


def _broadcastable(name: str, tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    padded = tensor[(None,) * (4 - tensor.dim())]
    if padded.dim() > 4 or any(size != 1 and size != shape[axis] for axis, size in enumerate(padded.shape)):
        raise ValueError(f"{name} has shape {tuple(tensor.shape)}, which doesn't broadcast to {shape}")
    return padded


def _per_head(alpha: float | Tensor, q: Tensor) -> Tensor:
    if not isinstance(alpha, Tensor):
        return q.new_full((1, 1, 1, 1), alpha, dtype=score_dtype(q))
    heads = q.shape[1]
    if alpha.dim() > 1 or (alpha.numel() != 1 and alpha.numel() != heads):
        raise ValueError(f"alpha must be one number or one for each of {heads} heads, not {tuple(alpha.shape)}")
    return alpha.to(q.device, score_dtype(q)).reshape(1, -1, 1, 1)
