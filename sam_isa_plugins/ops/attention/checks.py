"""How far a fast path is from the reference, on the device at hand."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from . import reference
from .bias import GridBias
from .operands import Operands

# Each tolerance is several times the error that rounding causes.
TOLERANCES = {torch.float32: 1e-3, torch.float16: 4e-3, torch.bfloat16: 2e-2}
# v and the output's gradient get this mean. Otherwise α's gradient would be near 0, and its relative error large.
_MEAN = 0.25


def by_reference(x: Operands) -> Tensor:
    bias = x.columns if x.rows is None or x.columns is None else GridBias(x.rows, x.columns)
    return reference.attend(x.q, x.k, x.v, x.alpha, rectify=x.rectify, bias=bias, mask=x.mask, dropout_p=x.dropout_p)


def trial_call(
    device: torch.device,
    dtype: torch.dtype,
    grid: tuple[int, int],
    *,
    inhibited: bool,
    grid_bias: bool,
    widths: tuple[int, int] = (64, 64),
    shape: tuple[int, int, int] = (2, 2, 70),
) -> Operands:
    """Draws operands with keys on `grid`, and queries of `shape` (batch, heads, tokens), from its own generator."""
    generator = torch.Generator().manual_seed(0)
    batch, heads, queries = shape

    def draw(tokens: int, width: int) -> Tensor:
        return torch.randn(batch, tokens, heads, width, generator=generator).to(device, dtype).transpose(1, 2)

    q, k, v = draw(queries, widths[0]), draw(grid[0] * grid[1], widths[0]), draw(grid[0] * grid[1], widths[1]) + _MEAN
    rows, columns = (draw(queries, side) if grid_bias else None for side in grid)
    alpha = torch.full((1, 1, 1, 1), 0.9, device=device) if inhibited else None
    return Operands(q, k, v, alpha, rows, columns, mask=None, seed=None, dropout_p=0.0, rectify=inhibited)


def error_of(path: Callable[[Operands], Tensor], x: Operands) -> float:
    return error_between(over_tensors(path, x), over_tensors(by_reference, x), x.floats())


def over_tensors(path: Callable[[Operands], Tensor], x: Operands) -> Callable[..., Tensor]:
    """`path` as a function of tensors that take the places of `x.floats()`."""
    names = [name for name, tensor in zip(x._fields, x.differentiable(), strict=False) if tensor is not None]
    return lambda *tensors: path(x._replace(**dict(zip(names, tensors, strict=True))))


def error_between(fast: Callable[..., Tensor], plain: Callable[..., Tensor], inputs: list[Tensor]) -> float:
    """The worst relative error of the output and the gradients, against `plain` in float64 on the CPU."""
    expected = _results(plain, (tensor.cpu().double() for tensor in inputs))
    pairs = zip(_results(fast, inputs), expected, strict=True)
    # Norms are compared, since rounding may put a single key on the other side of the ReLU. A NaN is passed on.
    return torch.stack([(ours.cpu() - right).norm() / right.norm() for ours, right in pairs]).max().item()


def _results(function: Callable[..., Tensor], inputs: Iterable[Tensor]) -> list[Tensor]:
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    output = function(*leaves)
    # The gradient holds multiples of 1/8, which every precision holds exactly.
    upstream = torch.randint(-8, 9, output.shape, generator=torch.Generator().manual_seed(1)) / 8 + _MEAN
    return [output.detach(), *torch.autograd.grad(output, leaves, upstream.to(output))]
