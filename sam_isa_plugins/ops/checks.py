"""How far a fast path is from the reference, on the device at hand."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from . import reference
from .bias import GridBias
from .operands import Operands

# Of a result's largest entry. A wrong kernel is off by tenths.
TOLERANCES = {torch.float32: 1e-3, torch.float16: 5e-3, torch.bfloat16: 3e-2}
# With a mean in v and in the output's gradient, α's gradient is no sum that cancels to nothing.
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
    """Random operands for keys on `grid`, and queries of that (batch, heads, tokens). No seed of the caller's moves."""
    generator = torch.Generator().manual_seed(0)
    batch, heads, queries = shape

    def draw(tokens: int, width: int) -> Tensor:
        return torch.randn(batch, tokens, heads, width, generator=generator).to(device, dtype).transpose(1, 2)

    q, k, v = draw(queries, widths[0]), draw(grid[0] * grid[1], widths[0]), draw(grid[0] * grid[1], widths[1]) + _MEAN
    rows, columns = (draw(queries, side) if grid_bias else None for side in grid)
    alpha = torch.full((1, 1, 1, 1), 0.9, device=device) if inhibited else None
    return Operands(q, k, v, alpha, rows, columns, mask=None, seed=None, dropout_p=0.0, rectify=inhibited)


def error_of(path: Callable[[Operands], Tensor], x: Operands) -> float:
    """The worst of the output and all gradients, against the reference in float64 on the CPU."""

    def over_tensors(function: Callable[[Operands], Tensor]) -> Callable[..., Tensor]:
        return lambda *tensors: function(x._replace(**dict(zip(names, tensors, strict=True))))

    names = [name for name, value in x._asdict().items() if isinstance(value, Tensor) and value.is_floating_point()]
    return error_between(over_tensors(path), over_tensors(by_reference), [getattr(x, name) for name in names])


def error_between(fast: Callable[..., Tensor], plain: Callable[..., Tensor], inputs: list[Tensor]) -> float:
    """As a share of each result's largest entry. It is NaN where a result is."""
    expected = _results(plain, (tensor.cpu().double() for tensor in inputs))
    pairs = zip(_results(fast, inputs), expected, strict=True)
    return torch.stack([(ours.cpu() - right).abs().max() / right.abs().max() for ours, right in pairs]).max().item()


def _results(function: Callable[..., Tensor], inputs: Iterable[Tensor]) -> list[Tensor]:
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    output = function(*leaves)
    # Multiples of 1/8, which every precision holds exactly.
    upstream = torch.randint(-8, 9, output.shape, generator=torch.Generator().manual_seed(1)) / 8 + _MEAN
    return [output.detach(), *torch.autograd.grad(output, leaves, upstream.to(output))]
