"""A light decoder that rises from the encoder's features to the image's own resolution.

The encoder says what is where, a patch at a time. A few small convolutions on the image say where the edges run.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from ...ops.products.linear_layers import FastLinear
from .layers import convolution, prior_classifier, resized


class DetailDecoder(nn.Module):
    """Gives logits at the image's size, and coarse ones from the encoder alone for an auxiliary loss.

    `widths` are the channels at the image's full size, at a half, a quarter and so on.
    """

    def __init__(
        self,
        feature_widths: Sequence[int],
        classes: int,
        widths: Sequence[int] = (16, 32, 48, 96),
        context: int = 192,
        shares: Sequence[float] | None = None,
    ) -> None:
        super().__init__()
        self.project = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), FastLinear(width, context)) for width in feature_widths
        )
        self.join = convolution(context, context)
        self.coarse = prior_classifier(context, classes, shares)
        self.down = nn.ModuleList([convolution(3, widths[0])])
        self.down.extend(convolution(fine, coarse, stride=2) for fine, coarse in pairwise(widths))
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise([*widths, context]))
        self.up = nn.ModuleList(convolution(width, width) for width in widths)
        self.classify = nn.Conv2d(widths[0], classes, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor, features: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        maps = [
            project(map_.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
            for project, map_ in zip(self.project, features, strict=True)
        ]
        # (batch, context, rows, columns), at a sixteenth of the image or as near to it as the encoder has.
        size = maps[len(maps) // 2].shape[-2:]
        context = self.join(torch.stack([resized(map_, size) for map_ in maps]).sum(0))
        details = [images.contiguous(memory_format=torch.channels_last)]
        for layer in self.down:
            details.append(layer(details[-1]))
        rising = context
        for narrow, up, detail in reversed(list(zip(self.narrow, self.up, details[1:], strict=True))):
            rising = up(resized(narrow(rising), detail.shape[-2:]) + detail)
        coarse = self.coarse(context)
        return self.classify(rising) + resized(coarse, images.shape[-2:]), coarse
