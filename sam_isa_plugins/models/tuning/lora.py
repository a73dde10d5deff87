"""LoRA (Hu et al., arXiv:2106.09685): a frozen linear layer gains the trained term up·down, of low rank."""

import math

import torch
from torch import Tensor, nn

from ...ops import linear
from ...ops.products.linear_layers import FastLinear


class LoRALinear(FastLinear):
    lora_down: nn.Parameter
    lora_up: nn.Parameter

    def forward(self, input: Tensor) -> Tensor:
        rows = input.flatten(0, -2)
        output = linear(rows, self.weight, self.bias)
        low = linear(rows, self.lora_down)
        return torch.addmm(output, low, self.lora_up.T).view(*input.shape[:-1], -1)


def add_lora(module: nn.Module, rank: int) -> None:
    """To every linear layer in `module`, in place. It starts at zero, and the layers keep their keys."""
    for layer in module.modules():
        # Without this, timm's EVA, DINOv3 and BEiT multiply by the weight of `qkv`, and never call the layer.
        if hasattr(layer, "qkv_bias_separate"):
            vars(layer)["qkv_bias_separate"] = True
        if isinstance(layer, nn.Linear):
            layer.__class__ = LoRALinear
            bound = 1 / math.sqrt(layer.in_features)
            layer.lora_down = nn.Parameter(torch.empty(rank, layer.in_features).uniform_(-bound, bound))
            layer.lora_up = nn.Parameter(torch.zeros(layer.out_features, rank))


@torch.no_grad()
def merge_lora(module: nn.Module) -> None:
    """Adds each term into its layer's weight, after which it costs nothing. For prediction only."""
    for layer in module.modules():
        if isinstance(layer, LoRALinear):
            layer.weight.copy_(torch.addmm(layer.weight.float(), layer.lora_up.float(), layer.lora_down.float()))
            del layer.lora_down, layer.lora_up
            layer.__class__ = FastLinear  # type: ignore[assignment]
