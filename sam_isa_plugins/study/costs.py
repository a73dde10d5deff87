"""A model's parameters and FLOPs, with attention counted.

mmengine's counter sees neither a fused attention call nor a softmax, so by itself it gives all rules the same count.
"""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.analysis import FlopAnalyzer, complexity_analysis
from mmengine.analysis.jit_handles import elementwise_flop_counter, get_shape
from torch import Tensor, nn

from ..ops.attention.paths import BACKEND_VARIABLE
from ..patching import replaced

# For each score: the maximum, its subtraction, the exponential, the sum and the division.
SOFTMAX_FLOPS = 5


@contextmanager
def attention_counted() -> Iterator[None]:
    """Within this, our attention runs by its plain formula, and mmengine's counter knows softmax and PyTorch's call."""
    handlers = complexity_analysis._DEFAULT_SUPPORTED_FLOP_OPS | {
        "aten::softmax": elementwise_flop_counter(SOFTMAX_FLOPS, 0),
        "aten::scaled_dot_product_attention": _flops_of_fused_attention,
    }
    before = os.environ.get(BACKEND_VARIABLE, "auto")
    os.environ[BACKEND_VARIABLE] = "reference"
    try:
        with replaced(complexity_analysis, "_DEFAULT_SUPPORTED_FLOP_OPS", handlers):
            yield
    finally:
        os.environ[BACKEND_VARIABLE] = before


def costs_of(model: nn.Module, image: Tensor, samples: Any = None) -> dict[str, float]:
    """FLOPs are for `image`, a batch of one, with a multiplication and its addition counted as one."""
    costs: dict[str, float] = {
        "parameters": sum(weight.numel() for weight in model.parameters()),
        "trained_parameters": sum(weight.numel() for weight in model.parameters() if weight.requires_grad),
    }
    with attention_counted(), torch.no_grad():
        counter = FlopAnalyzer(_OnOneImage(model, samples).eval(), image)
        counter.unsupported_ops_warnings(False).uncalled_modules_warnings(False).tracer_warnings("none")
        return costs | {"FLOPs": int(counter.total())}


class _OnOneImage(nn.Module):
    """The tracer passes only tensors, and a detector needs its samples too."""

    def __init__(self, model: nn.Module, samples: Any) -> None:
        super().__init__()
        self.model, self.samples = model, samples

    def forward(self, image: Tensor) -> Any:
        return self.model(image, self.samples, mode="tensor")


def _flops_of_fused_attention(inputs: list[Any], outputs: list[Any]) -> int:
    queries, keys, values = (get_shape(part) for part in inputs[:3])
    scores = math.prod(queries[:-1]) * keys[-2]
    return scores * (queries[-1] + SOFTMAX_FLOPS + values[-1])
