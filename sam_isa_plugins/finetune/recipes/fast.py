"""A small convolutional encoder that trains whole, for masks in real time on a CPU."""

from functools import cache
from typing import Any, ClassVar

import torch

from ...models.encoders.conv_encoder import build_conv_trunk
from .base import Budget, Recipe

_ON_A_GPU = (Budget(320, 16, 64000, 20), Budget(256, 16, 64000, 20))


class FastRecipe(Recipe):
    config = "fast_mobilenetv3_1xb8-60e_own-data-256x256"
    budgets: ClassVar = {
        "cpu": (Budget(256, 8, 8000, 4), Budget(160, 8, 16000, 4)),
        "fast cpu": (Budget(256, 8, 16000, 4), Budget(160, 8, 32000, 4)),
        "gpu": _ON_A_GPU,
        "large gpu": _ON_A_GPU,
    }
    has_attention = False
    patch = 32

    def features(self, tiled: bool) -> dict[str, Any]:
        return {"in_channels": list(_widths_of(self.preset.arch)), "decoder": "light", "widths": (16, 24, 32, 64, 96)}

    def blocks(self, backbone: dict[str, Any]) -> list[tuple[int, int]]:
        return []


@cache
def _widths_of(arch: str) -> list[int]:
    with torch.device("meta"):
        return build_conv_trunk(arch).feature_info.channels()
