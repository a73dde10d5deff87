"""Softmax attention with a grid bias on PyTorch's fused kernels, which take no such bias.

    q·k/√d + rows[i] + columns[j]  =  [q/√d, rows, columns] · [k, onehot(i), onehot(j)]

The wider products cost little on tensor cores.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from .operands import Operands

# The fused kernels want widths that are multiples of this.
ALIGNMENT = 8
# Up to this width the flash kernel serves, if v is as wide as q and k. Beyond it the memory-efficient one does.
MAX_FLASH_WIDTH = 256
# This replaces a bias of −inf, whose product with a one-hot vector's zeros would be NaN. Twice it fits in float16.
HIDDEN = -30000.0


def folded_attention(x: Operands) -> Tensor:
    q, k, v, _, rows, columns = x[:6]
    assert rows is not None and columns is not None
    height, width = rows.shape[-1], columns.shape[-1]
    spare = -(q.shape[3] + height + width) % ALIGNMENT
    is_keyless = rows.isneginf().all(-1, keepdim=True) | columns.isneginf().all(-1, keepdim=True)
    terms = [term.clamp_min(HIDDEN) for term in (rows, columns)] + [q.new_zeros(spare)]
    wide_q = torch.cat([q * q.shape[3] ** -0.5, *(term.expand(*q.shape[:3], -1) for term in terms)], -1)

    places = F.pad(one_hot_places(height, width, k), (0, spare))
    wide_k = torch.cat([k, places.expand(*k.shape[:3], -1)], -1)

    v_width, flash_width = v.shape[3], wide_q.shape[3]
    wide_v = F.pad(v, (0, flash_width - v_width if v_width < flash_width <= MAX_FLASH_WIDTH else -v_width % ALIGNMENT))
    with torch.autocast(q.device.type, enabled=False):
        output = F.scaled_dot_product_attention(wide_q, wide_k, wide_v, dropout_p=x.dropout_p, scale=1.0)
    return output[..., :v_width] * ~is_keyless


def one_hot_places(height: int, width: int, like: Tensor) -> Tensor:
    """[onehot(i), onehot(j)] for each key (i, j) of a grid."""
    row, column = (torch.eye(side, device=like.device).to(like.dtype) for side in (height, width))
    return torch.cat([row[:, None].expand(-1, width, -1), column.expand(height, -1, -1)], -1).flatten(0, 1)
