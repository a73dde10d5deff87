"""Keeps a model clear of two defects that PyTorch has had on Apple's GPUs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


def adapt_to_mps(model: nn.Module, backbones: list[nn.Module]) -> None:
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.register_forward_pre_hook(_channels_first)
    if torch.__version__ < "2.8":
        for backbone in backbones:
            backbone.forward = partial(_with_antialiasing_on_the_cpu, backbone.forward)


def _channels_first(layer: nn.Module, arguments: tuple[Tensor]) -> Tensor:
    """Until mid-2026, BatchNorm gave wrong gradients for channels-last input, without a word (pytorch issue 175189)."""
    return arguments[0].contiguous()


def _with_antialiasing_on_the_cpu(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with _AntialiasingOnTheCpu():
        return forward(*args, **kwargs)


class _AntialiasingOnTheCpu(TorchFunctionMode):
    """timm resizes position embeddings with antialiasing, which `mps` lacks before PyTorch 2.8."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is F.interpolate and kwargs.get("antialias"):
            return func(args[0].cpu(), *args[1:], **kwargs).to(args[0].device)
        return func(*args, **kwargs)
