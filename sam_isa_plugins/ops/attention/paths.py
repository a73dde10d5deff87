"""The choice of the code that serves an attention call."""

import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import hardware
from . import bands
from .checks import TOLERANCES, by_reference, error_of, trial_call
from .exportable import exportable_attention, is_exporting
from .folded import folded_attention
from .fused import fused_attention
from .operands import Operands

BACKEND_VARIABLE = "SAM_ISA_ATTENTION"
BACKENDS = ("auto", "slabs", "triton", "reference")
MAX_TRITON_WIDTH = 128

PATHS: dict[str, Callable[[Operands], Tensor]] = {
    "reference": by_reference,
    "pytorch": lambda x: F.scaled_dot_product_attention(x.q, x.k, x.v, dropout_p=x.dropout_p),
    "folded": folded_attention,
    "triton": partial(fused_attention, kernels="triton"),
    "bands": partial(fused_attention, kernels="bands"),
    "onnx": exportable_attention,
    "slabs": partial(fused_attention, kernels="slabs"),
}


def attend(x: Operands) -> Tensor:
    return PATHS[choose_path(x)](x)


def choose_path(x: Operands) -> str:
    backend = os.environ.get(BACKEND_VARIABLE, BACKENDS[0])
    if backend not in BACKENDS:
        raise ValueError(f"{BACKEND_VARIABLE} must be one of {', '.join(BACKENDS)}, not {backend!r}")
    if is_exporting():
        return "onnx"
    if backend == "reference" or x.q.numel() == 0 or x.k.numel() == 0:
        return "reference"
    if _pytorch_serves(x):
        return "pytorch"
    if backend == "auto" and (path := _path_for_sam(x)):
        return path
    if backend != "slabs" and _triton_serves(x):
        widths, rule = (x.q.shape[3], x.v.shape[3]), (x.alpha is not None, x.rectify)
        if backend == "triton" or _triton_passes(
            x.q.device, x.q.dtype, *widths, *rule, x.rows is not None, x.key_tile()
        ):
            return "triton"
    return "slabs"


def _pytorch_serves(x: Operands) -> bool:
    """Whether PyTorch has a kernel for the call that stores no score matrix."""
    plain = x.alpha is None and x.columns is None and x.mask is None
    return plain and (x.q.is_cuda or (x.dropout_p == 0 and x.q.shape[3] == x.v.shape[3]))


def _path_for_sam(x: Operands) -> str | None:
    """The path that beats the slabs for softmax attention with a grid bias in half precision, if there is one."""
    if x.alpha is not None or x.mask is not None or x.rows is None or x.columns is None:
        return None
    if not hardware.multiplies_in_half(x.q, x.k, x.v, x.rows, x.columns):
        return None
    if x.q.is_cuda:
        return "folded"
    suits_bands = x.q.shape[2] * x.k.shape[2] >= bands.MIN_SCORES and x.columns.shape[3] <= bands.MAX_GRID_WIDTH
    return "bands" if x.q.is_cpu and hardware.IS_X86 and suits_bands and not x.dropout_p else None


def _triton_serves(x: Operands) -> bool:
    if os.environ.get("TRITON_INTERPRET") == "1":  # The interpreter needs no GPU, but multiplies bfloat16 wrongly.
        runs = x.q.dtype == x.k.dtype == x.v.dtype and x.q.dtype in (torch.float16, torch.float32)
    else:
        # Like bfloat16, Triton needs Ampere or later.
        runs = x.q.is_cuda and hardware.multiplies_in_half(x.q, x.k, x.v) and hardware.has_bfloat16(x.q.device)
    dense_bias = x.columns is not None and x.rows is None
    fits = max(x.q.shape[3], x.v.shape[3]) <= MAX_TRITON_WIDTH
    return runs and fits and not (dense_bias or x.mask is not None or x.dropout_p > 0)


@torch.compiler.assume_constant_result  # This keeps the check out of a compiled graph.
def _triton_passes(*kind: object) -> bool:
    return _check_triton(*kind)


@cache
def _check_triton(
    device: torch.device,
    dtype: torch.dtype,
    qk_width: int,
    v_width: int,
    inhibited: bool,
    rectify: bool,
    grid_bias: bool,
    key_tile: int,
) -> bool:
    """Whether the kernels for this kind of call build, run and equal the reference on this card."""

    def error() -> float:
        # The grid takes several tiles, and the last of them is cut short.
        grid = (3 if grid_bias else 1, 2 * key_tile + 5 if key_tile == 64 else key_tile - 2)
        x = trial_call(device, dtype, grid, widths=(qk_width, v_width), inhibited=inhibited, grid_bias=grid_bias)
        return error_of(PATHS["triton"], x._replace(rectify=rectify))

    try:
        # A new thread is outside the caller's autocast, `no_grad` and activation checkpointing.
        with ThreadPoolExecutor(1) as thread:
            found = thread.submit(error).result()
    except torch.cuda.OutOfMemoryError:
        raise
    except Exception as failure:  # Triton may be absent or old, lack a C compiler, or not know the card.
        reason = f"{type(failure).__name__}: {str(failure).strip().rpartition(chr(10))[2]:.200}"
    else:
        if found <= TOLERANCES[dtype]:
            return True
        reason = f"they are {found:.2g} off the reference"
    warnings.warn(f"Attention runs in slabs, which is slower, as the Triton kernels fail here ({reason})", stacklevel=1)
    return False
