"""Matrix products through the library that is fastest on the device. They record no gradient."""

import torch
from torch import Tensor

from .. import hardware

# Below this many multiplications, calling oneDNN costs more than it saves.
MIN_ONEDNN_WORK = 2**22


def onednn_serves(dtype: torch.dtype, work: int) -> bool:
    """Whether a product of `work` multiplications on the CPU should go to `onednn_product`."""
    if work < MIN_ONEDNN_WORK or not hardware.prefers_onednn():
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and hardware.has_bfloat16(torch.device("cpu")))


def onednn_product(left: Tensor, right: Tensor, bias: Tensor | None = None, function: str = "none") -> Tensor:
    """function(left·right + bias), of two matrices. It is rounded only once, at the end."""
    # The operator takes its right factor in either order, but needs the rows of the left one dense.
    weight = right.T if right.is_contiguous() else right.T.contiguous()
    return _onednn_linear(left.contiguous(), weight, None if bias is None else bias.contiguous(), function, [], "")


def _onednn_linear(*arguments: object) -> Tensor:
    """The operator that `torch.compile` uses. No public function reaches oneDNN with float32 matrices."""
    return torch.ops.mkldnn._linear_pointwise(*arguments)


def transposed_product(left: Tensor, right: Tensor) -> Tensor:
    """leftᵀ·right through oneDNN, for which the smaller of the two matrices is copied."""
    if left.dtype == torch.bfloat16:  # PyTorch gives it to oneDNN itself, without a copy.
        return left.T @ right
    return onednn_product(left.T, right) if left.numel() <= right.numel() else onednn_product(right.T, left).T


def product(left: Tensor, right: Tensor, scratch: Tensor | None = None) -> Tensor:
    """left·right, for (images, heads, rows, columns). The result goes into `scratch` if the library allows that."""
    if _is_one_large_product(left, right):
        return onednn_product(left[0, 0], right[0, 0])[None, None]
    return torch.matmul(left, right, out=scratch)


def add_product(total: Tensor, left: Tensor, right: Tensor) -> None:
    """total += left·right, where `total` is dense and may be more precise than the factors."""
    if total.dtype != left.dtype or _is_one_large_product(left, right):
        total.add_(product(left, right))
    else:
        total.view(-1, *total.shape[2:]).baddbmm_(left.flatten(0, 1), right.flatten(0, 1))


def precise_product(left: Tensor, right: Tensor, scale: float, out: Tensor) -> Tensor:
    """scale·left·right in float32, from half-precision factors and on tensor cores.

    Tensor cores sum in float32, but round the result. Subtracting it inside a second product recovers what was lost.
    """
    left, right = left.flatten(0, 1), right.flatten(0, 1)
    rounded = torch.baddbmm(left.new_empty(()), left, right, beta=0, alpha=scale)
    out.copy_(rounded.view(out.shape))
    return out.add_(rounded.baddbmm_(left, right, beta=-1, alpha=scale).view(out.shape))


def _is_one_large_product(left: Tensor, right: Tensor) -> bool:
    is_one = left.is_cpu and left.shape[0] == left.shape[1] == 1
    return is_one and left.dtype == torch.float32 and onednn_serves(left.dtype, left.numel() * right.shape[-1])
