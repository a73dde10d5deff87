"""The layers that our convolutional decoders share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def prior_classifier(inputs: int, classes: int, shares: Sequence[float] | None) -> nn.Conv2d:
    """With `shares`, it starts from each class's frequency, and not from all classes alike."""
    layer = nn.Conv2d(inputs, classes, 1)
    if shares is not None:
        layer.get_parameter("bias").data = torch.tensor(shares).clamp_min(1e-3).log()
    return layer


def resized(map_: Tensor, size: Sequence[int]) -> Tensor:
    map_ = map_.contiguous(memory_format=torch.channels_last)
    return map_ if map_.shape[-2:] == tuple(size) else F.interpolate(map_, tuple(size), mode="bilinear")
