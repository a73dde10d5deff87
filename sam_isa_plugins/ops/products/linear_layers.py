"""Linear layers on the fast products."""

from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .matmul import onednn_product, onednn_serves, transposed_product

AnyModule = TypeVar("AnyModule", bound=nn.Module)

# mmcv's layer differs from PyTorch's only on versions of PyTorch that we don't support.
_PLAIN_LAYERS = (
    "torch.nn.modules.linear.Linear",
    "torch.nn.modules.linear.NonDynamicallyQuantizableLinear",
    "mmcv.cnn.bricks.wrappers.Linear",
)
_NAMES_AUTOCAST_DEVICE = hasattr(torch, "get_autocast_dtype")
_is_compiling = getattr(torch.compiler, "is_compiling", torch._utils.is_compiling)


class FastLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if torch.jit.is_scripting():  # TorchScript compiles only this branch.
            return F.linear(input, self.weight, self.bias)
        return linear(input, self.weight, self.bias)


def use_fast_products(module: AnyModule) -> AnyModule:
    """Puts every plain linear layer in `module` on `linear`, in place. Parameters, keys and hooks stay as they are."""
    for layer in module.modules():
        if f"{type(layer).__module__}.{type(layer).__qualname__}" in _PLAIN_LAYERS:
            layer.__class__ = FastLinear
    return module


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, through oneDNN where that is faster."""
    if is_eager(input, weight) and input.is_cpu and input.shape[-1:] == weight.shape[1:]:
        tensors = [input, weight] if bias is None else [input, weight, bias]
        dtype, *others = (cpu_autocast_dtype(tensor) for tensor in tensors)
        if set(others) == {dtype} and onednn_serves(dtype, input.numel() * len(weight)):
            rows = input.to(dtype).reshape(-1, input.shape[-1])
            output = _Linear.apply(rows, weight.to(dtype), None if bias is None else bias.to(dtype))
            return output.view(*input.shape[:-1], -1)
    return F.linear(input, weight, bias)


def cpu_autocast_dtype(tensor: Tensor) -> torch.dtype:
    """The precision in which a CPU tensor would enter a product now."""
    if _NAMES_AUTOCAST_DEVICE:
        enabled, dtype = torch.is_autocast_enabled("cpu"), torch.get_autocast_dtype("cpu")
    else:
        enabled, dtype = torch.is_autocast_cpu_enabled(), torch.get_autocast_cpu_dtype()
    return dtype if enabled and tensor.dtype == torch.float32 else tensor.dtype


def is_eager(*tensors: Tensor) -> bool:
    """Whether no compiler, exporter, `torch.func` or operation counter is watching. Those need plain operators."""
    return not (
        _is_compiling()
        or torch.jit.is_tracing()
        or torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack()
        or any(type(tensor) not in (Tensor, nn.Parameter) for tensor in tensors)
    )


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        # A frozen layer doesn't keep its input.
        ctx.save_for_backward(input if ctx.needs_input_grad[1] else None, weight)
        return onednn_product(input, weight.T, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        input, weight = ctx.saved_tensors
        for_input, for_weight, for_bias = ctx.needs_input_grad
        grad, grad_weight = grad.contiguous(), None
        if for_weight:  # oneDNN's operator has no second derivative.
            grad_weight = grad.T @ input if torch.is_grad_enabled() else transposed_product(grad, input)
        return linear(grad, weight.T) if for_input else None, grad_weight, grad.sum(0) if for_bias else None
