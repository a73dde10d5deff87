"""Runs each fast path on the machine at hand: how far it is from the reference, and how fast beside it."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ...ops import linear
from ...ops.attention.checks import TOLERANCES, by_reference, error_between, over_tensors, trial_call
from ...ops.attention.paths import attend, choose_path
from ...ops.products.matmul import onednn_serves
from .choice import Machine

# `grid` is that of the keys, and `shape` has the batch, heads and queries.
_ATTENTION = {
    "SAM's windows": dict(grid=(14, 14), shape=(4, 12, 196), inhibited=False, grid_bias=True),
    "SAM's global attention": dict(grid=(64, 64), shape=(1, 2, 512), inhibited=False, grid_bias=True),
    "inhibited attention": dict(grid=(1, 197), shape=(8, 6, 197), inhibited=True, grid_bias=False),
    "inhibited, with SAM's bias": dict(grid=(14, 14), shape=(4, 12, 196), inhibited=True, grid_bias=True),
}
_TOKENS, _WIDTH = 512, 768
_REPEATS = 5


class Trial(NamedTuple):
    work: str
    precision: str
    path: str
    error: float
    is_right: bool
    seconds: float  # of the forward and the backward pass
    plain_seconds: float


def run_trials(machine: Machine) -> Iterator[Trial]:
    """Each trial runs in float32, and again in the machine's precision if that differs."""
    for dtype in dict.fromkeys([torch.float32, machine.dtype]):
        trial = partial(_trial, Machine(machine.device, dtype))
        generator = torch.Generator().manual_seed(0)
        shapes = (_TOKENS, _WIDTH), (4 * _WIDTH, _WIDTH), (4 * _WIDTH,)
        tensors = [torch.randn(shape, generator=generator).to(machine.device, dtype) for shape in shapes]
        on_onednn = machine.device.type == "cpu" and onednn_serves(dtype, 4 * _TOKENS * _WIDTH**2)
        yield trial("linear layers", "oneDNN" if on_onednn else "pytorch", linear, F.linear, tensors)
        for work, options in _ATTENTION.items():
            x = trial_call(machine.device, dtype, **options)  # type: ignore[arg-type]
            yield trial(work, choose_path(x), over_tensors(attend, x), over_tensors(by_reference, x), x.floats())


def _trial(
    machine: Machine,
    work: str,
    path: str,
    fast: Callable[..., Tensor],
    plain: Callable[..., Tensor],
    inputs: list[Tensor],
) -> Trial:
    error = error_between(fast, plain, inputs)
    times = (_seconds(function, inputs) for function in (fast, plain))
    return Trial(work, machine.precision, path, error, error <= TOLERANCES[machine.dtype], *times)


def _seconds(function: Callable[..., Tensor], inputs: list[Tensor]) -> float:
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    times = []
    for _ in range(_REPEATS):
        start = time.perf_counter()
        output = function(*leaves)
        gradients = torch.autograd.grad(output, leaves, output.detach())
        gradients[0].flatten()[0].item()  # This waits for a GPU to finish.
        times.append(time.perf_counter() - start)
    return min(times)
