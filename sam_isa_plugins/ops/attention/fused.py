"""The fast paths as PyTorch operators with a gradient.

As operators they are opaque to `torch.compile`, which would otherwise unroll their loops or break its graph.
`torch.library.Library` is the way to register them that every supported PyTorch has.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import bands, slabs
from .operands import Operands


def fused_attention(x: Operands, kernels: str) -> Tensor:
    """`kernels` is "slabs", "bands" or "triton"."""
    return _Attention.apply(*x, kernels)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *tensors, dropout_p, rectify, kernels = arguments
        results = torch.ops.sam_isa.attention(kernels, *tensors, dropout_p, rectify)
        # The slabs' backward pass needs only the operands. The other kernels also need the output and its log-sums.
        ctx.save_for_backward(*((None, None) if kernels == "slabs" else results), *tensors)
        ctx.kernels, ctx.settings = kernels, (dropout_p, rectify)
        return results[0]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        output, log_sums, *tensors = ctx.saved_tensors
        x = Operands(*tensors, *ctx.settings)
        bias_needs_grad = ctx.needs_input_grad[4] or ctx.needs_input_grad[5]
        computed = list(
            torch.ops.sam_isa.attention_backward(ctx.kernels, grad_output, output, log_sums, bias_needs_grad, *x)
        )
        gradients = [None if tensor is None else computed.pop(0) for tensor in _wanted(x, bias_needs_grad)]
        return (*gradients, *[None] * (len(x) + 1 - len(gradients)))


def _wanted(x: Operands, bias_needs_grad: bool) -> list[Tensor | None]:
    return x.differentiable() if bias_needs_grad else [x.q, x.k, x.v, x.alpha, None, None]


def _module_of(kernels: str) -> Any:
    if kernels == "bands":
        return bands
    from . import triton_launch  # Triton is slow to import, and may be absent.

    return triton_launch


def _forward(kernels: str, *operands: Any) -> list[Tensor]:
    x = Operands(*operands)
    with torch.autocast(x.q.device.type, enabled=False):
        return [slabs.forward(x)] if kernels == "slabs" else list(_module_of(kernels).forward(x))


def _forward_shapes(kernels: str, *operands: Any) -> list[Tensor]:
    x = Operands(*operands)
    return [x.new_output()] if kernels == "slabs" else [x.new_output(), x.new_log_sums()]


def _backward(
    kernels: str,
    grad_output: Tensor,
    output: Tensor | None,
    log_sums: Tensor | None,
    bias_needs_grad: bool,
    *operands: Any,
) -> list[Tensor]:
    x = Operands(*operands)
    with torch.autocast(x.q.device.type, enabled=False):
        if kernels == "slabs":
            gradients = slabs.backward(grad_output, x, bias_needs_grad)
        else:
            gradients = _module_of(kernels).backward(grad_output, output, log_sums, x, bias_needs_grad)
    pairs = zip(gradients, x.differentiable(), strict=True)
    return [gradient.to(tensor) for gradient, tensor in pairs if gradient is not None]


def _backward_shapes(
    kernels: str,
    grad_output: Tensor,
    output: Tensor | None,
    log_sums: Tensor | None,
    bias_needs_grad: bool,
    *operands: Any,
) -> list[Tensor]:
    x = Operands(*operands)
    others = [tensor for tensor in _wanted(x, bias_needs_grad)[3:] if tensor is not None]
    return x.new_token_gradients() + [tensor.new_empty(tensor.shape) for tensor in others]


_OPERANDS = (
    "Tensor q, Tensor k, Tensor v, Tensor? alpha, Tensor? rows, Tensor? columns, Tensor? mask, Tensor? seed, "
    "float dropout_p, bool rectify"
)
_library = torch.library.Library("sam_isa", "DEF")
_library.define(f"attention(str kernels, {_OPERANDS}) -> Tensor[]")
_library.impl("attention", _forward, "CompositeExplicitAutograd")
_library.impl("attention", _forward_shapes, "Meta")
_library.define(
    "attention_backward(str kernels, Tensor grad_output, Tensor? output, Tensor? log_sums, bool bias_needs_grad, "
    f"{_OPERANDS}) -> Tensor[]"
)
_library.impl("attention_backward", _backward, "CompositeExplicitAutograd")
_library.impl("attention_backward", _backward_shapes, "Meta")
