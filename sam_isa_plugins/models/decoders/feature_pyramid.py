"""ViTDet's simple feature pyramid (Li et al., arXiv:2203.16527): every level is made from one feature map."""

import math
from collections.abc import Sequence

from mmengine.model import BaseModule
from mmengine.registry import MODELS
from torch import Tensor, nn

from ...errors import InputError


class ChannelNorm(nn.LayerNorm):
    """LayerNorm over the channels of a feature map. Unlike GroupNorm, it doesn't see the batch's padding."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).contiguous()


@MODELS.register_module()
class SimpleFeaturePyramid(BaseModule):
    """A neck that turns a plain ViT's last feature map, at `in_stride`, into one map for each of `strides`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int = 256,
        strides: Sequence[int] = (8, 16, 32, 64),
        in_stride: int = 16,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        octaves = [math.log2(stride / in_stride) for stride in strides]
        if not octaves or not all(octave.is_integer() for octave in octaves):
            raise InputError(f"strides {tuple(strides)} must each be in_stride={in_stride} times a power of two")
        self.levels = nn.ModuleList(_level(in_channels, out_channels, int(octave)) for octave in octaves)

    def forward(self, features: Sequence[Tensor]) -> tuple[Tensor, ...]:
        if features[-1].ndim != 4:
            raise InputError("SimpleFeaturePyramid needs a feature map: give the backbone out_type='featmap'")
        return tuple(level(features[-1]) for level in self.levels)


def _level(channels: int, out_channels: int, octave: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    if octave > 0:
        # Rounding up keeps the image's last rows and columns at any size.
        layers.append(nn.MaxPool2d(2**octave, ceil_mode=True))
    for _ in range(-octave):
        if layers:
            layers += [ChannelNorm(channels), nn.GELU()]
        layers.append(nn.ConvTranspose2d(channels, channels // 2, kernel_size=2, stride=2))
        channels //= 2
    return nn.Sequential(
        *layers,
        nn.Conv2d(channels, out_channels, kernel_size=1, bias=False),
        ChannelNorm(out_channels),
        nn.Conv2d(out_channels, out_channels, kernel_size=3, padding=1, bias=False),
        ChannelNorm(out_channels),
    )
