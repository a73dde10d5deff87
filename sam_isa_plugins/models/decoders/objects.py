"""Fits a decoder of `table.py` for telling objects apart."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...ops.products.linear_layers import FastLinear

# Which of each decoder's levels are at a quarter and an eighth of the image's size.
_MIDDLE_LEVELS = {"detail": (2, 3), "light": (1, 2)}
# Local contrast is measured over this many cells of this many pixels a side.
_CELLS, _CELL = 7, 8
# In deviations of the normalised image: about three grey levels. Fainter patterns are noise, and stay faint.
_LEAST_CONTRAST = 0.05


class WideContext(nn.Module):
    """Adds dilated convolutions to a feature map. To place its box, a pixel must see to its object's far side."""

    def __init__(self, width: int, inner: int = 96, dilations: Sequence[int] = (1, 2, 4)) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.LayerNorm(width), FastLinear(width, inner))
        self.layers = nn.Sequential(*(Residual(inner, dilation) for dilation in dilations))
        self.widen = nn.Conv2d(inner, width, 1)
        self.norm = nn.LayerNorm(width)
        self.to(memory_format=torch.channels_last)

    def forward(self, features: Tensor) -> Tensor:
        tokens = features.permute(0, 2, 3, 1)  # (batch, rows, columns, width)
        context = self.layers(self.narrow(tokens).permute(0, 3, 1, 2))
        return self.norm(tokens).permute(0, 3, 1, 2) + self.widen(context)


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        layer = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation, bias=False)
        self.layers = nn.Sequential(layer, nn.BatchNorm2d(width), nn.ReLU(inplace=True))
        self.to(memory_format=torch.channels_last)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layers(features)


def deepen(decoder: Any, name: str, widths: Sequence[int]) -> None:
    """Adds convolutions at a quarter and an eighth of the image's size, where they are cheap and see far.

    One convolution a level finds an edge, but is slow to learn how far away an object's other edges are.
    """
    for level in _MIDDLE_LEVELS[name]:
        decoder.up[level].extend([Residual(widths[level], 2), Residual(widths[level])])


def with_even_contrast(images: Tensor) -> Tensor:
    """Makes a dim object's edge look like a bright one's. The encoder still sees the image as it is."""
    centred = images - _local_mean(images)
    return centred / (_local_mean(centred.square().mean(1, keepdim=True)) + _LEAST_CONTRAST**2).sqrt()


def _local_mean(images: Tensor) -> Tensor:
    means = F.avg_pool2d(F.avg_pool2d(images, _CELL), _CELLS, 1, _CELLS // 2, count_include_pad=False)
    return F.interpolate(means, images.shape[-2:], mode="bilinear")
