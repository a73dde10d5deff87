"""ViTDet's simple feature pyramid (Li et al., arXiv:2203.16527): every level is made from one feature map."""

import math
from collections.abc import Sequence

from mmengine.model import BaseModule
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from ...errors import InputError


def placed(features: Tensor, image_shape: Sequence[int], stride: int | None = None) -> Tensor:
    """Notes on a backbone's map where it lies in the image, since a neck is given nothing but the map.

    Each cell covers `stride` pixels. Without a stride, the map is stretched over the whole image.
    """
    vars(features)["placement"] = tuple(image_shape), stride
    return features


class ChannelNorm(nn.LayerNorm):
    """LayerNorm over the channels of a feature map. Unlike GroupNorm, it doesn't see the batch's padding."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).contiguous()


@MODELS.register_module()
class SimpleFeaturePyramid(BaseModule):
    """A neck that turns a plain ViT's last feature map into one map for each of `strides`.

    The levels are made from a map at the power-of-two multiple of `strides` that is nearest to `in_stride`. A map at
    another stride, such as DINOv2's 14, is resampled to that first. Our own backbones say which stride theirs has.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int = 256,
        strides: Sequence[int] = (8, 16, 32, 64),
        in_stride: int = 16,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        if not strides or not all(math.log2(stride / strides[0]).is_integer() for stride in strides):
            raise InputError(f"strides {tuple(strides)} must differ from each other by powers of two")
        self.in_stride = in_stride
        self.base_stride = strides[0] * 2.0 ** round(math.log2(in_stride / strides[0]))
        octaves = [round(math.log2(stride / self.base_stride)) for stride in strides]
        self.levels = nn.ModuleList(_level(in_channels, out_channels, octave) for octave in octaves)

    def forward(self, features: Sequence[Tensor]) -> tuple[Tensor, ...]:
        if features[-1].ndim != 4:
            raise InputError("SimpleFeaturePyramid needs a feature map: give the backbone out_type='featmap'")
        base = self._at_base_stride(features[-1])
        return tuple(level(base) for level in self.levels)

    def _at_base_stride(self, features: Tensor) -> Tensor:
        image_shape, stride = getattr(features, "placement", ((), self.in_stride))
        if stride == self.base_stride:
            return features
        sizes, scales = [], []
        for axis, cells in enumerate(features.shape[-2:]):
            covered = cells * stride if stride else image_shape[axis]
            side = image_shape[axis] if image_shape else self.base_stride * math.ceil(covered / self.base_stride)
            sizes.append(math.ceil(side / self.base_stride))
            scales.append(covered / cells * sizes[-1] / side)
        # A size in place of the factors would stretch the backbone's padding over the image. The added edge keeps
        # the result from being rounded down to a cell too few.
        padded = F.pad(features, (0, 2, 0, 2), mode="replicate")
        return F.interpolate(padded, scale_factor=scales, mode="bilinear")[..., : sizes[0], : sizes[1]]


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
