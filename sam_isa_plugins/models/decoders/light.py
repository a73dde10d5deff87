"""The decoder of `--model fast`: it adds a convolutional encoder's maps from the coarsest to the finest."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional as F

from .layers import convolution, prior_classifier, resized

# The last layer gives this many pixels each way for each of its own, so that no convolution runs at full size.
_SUBPIXELS = 2


class LightDecoder(nn.Module):
    """Gives logits at the image's size, and coarse ones for an auxiliary loss.

    `widths` are the channels at the stride of each of the encoder's maps, from a half of the image's size down.
    """

    def __init__(
        self,
        feature_widths: Sequence[int],
        classes: int,
        widths: Sequence[int] = (16, 24, 32, 64, 96),
        shares: Sequence[float] | None = None,
    ) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(nn.Conv2d(*pair, 1) for pair in zip(feature_widths, widths, strict=True))
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(convolution(width, width) for width in widths)
        self.coarse = prior_classifier(widths[2], classes, shares)
        self.classify = nn.Conv2d(widths[0], classes * _SUBPIXELS**2, 1)

    def forward(self, images: Tensor, features: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        levels = [self.up[-1](self.lateral[-1](features[-1]))]
        for index in reversed(range(len(self.narrow))):
            below = resized(self.narrow[index](levels[0]), features[index].shape[-2:])
            levels.insert(0, self.up[index](self.lateral[index](features[index]) + below))
        coarse, size = self.coarse(levels[2]), images.shape[-2:]
        return resized(F.pixel_shuffle(self.classify(levels[0]), _SUBPIXELS), size) + resized(coarse, size), coarse
