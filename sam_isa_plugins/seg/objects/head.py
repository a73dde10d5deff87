"""The mmseg head for separate objects."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor

from ...errors import InputError
from ...inference.objects.channels import CENTRALITY, INSIDE, QUALITY, SIZE, count_channels
from ...models.decoders.objects import WideContext, deepen, with_even_contrast
from ...models.decoders.table import DECODERS
from ..heads.base import Head
from .losses import object_losses

# The decoder's outputs are scaled by these, so that a step of training moves a box by a small share of its size.
_OFFSET_RATE, _SIZE_RATE = 0.25, 0.5
_LOG_SIZES = (-2.0, 9.0)


@MODELS.register_module()
class ObjectHead(Head):
    """Gives the maps of `inference.objects.channels` at the input's size, from a backbone with `with_image=True`.

    Args:
        in_channels: of the backbone's feature maps, without the image.
        num_classes: with the background.
        decoder, widths: as for `DetailHead`.
        typical_size: an object's side in the network's pixels, from which the boxes start.
    """

    finds = "objects"

    def __init__(
        self,
        *,
        in_channels: Sequence[int],
        num_classes: int = 2,
        decoder: str = "detail",
        widths: Sequence[int] = (16, 32, 48, 96),
        typical_size: float = 32,
    ) -> None:
        if num_classes < 2:
            raise InputError(f"num_classes={num_classes}: the background counts too, so there are at least 2")
        super().__init__(num_classes=num_classes, loss_decode=[])
        self.out_channels = count_channels(num_classes)
        self.context = WideContext(in_channels[-1])
        self.decoder: Any = DECODERS[decoder](in_channels, self.out_channels, widths)
        deepen(self.decoder, decoder, widths)
        self.reads_the_image = decoder == "detail"
        with torch.no_grad():
            start = self.decoder.get_parameter("coarse.bias")
            start[INSIDE], start[CENTRALITY], start[SIZE] = -2, -4, math.log(typical_size) / _SIZE_RATE

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        images, *features = inputs
        if images.shape[1] != 3:
            raise InputError("ObjectHead needs the image too: give the backbone with_image=True")
        images = with_even_contrast(images) if self.reads_the_image else images
        outputs = self.decoder(images, [*features[:-1], self.context(features[-1])])[0].float()
        inside, offset, size, others = outputs.split([1, 2, 2, self.out_channels - QUALITY], 1)
        size = (size * _SIZE_RATE).clamp(*_LOG_SIZES).exp()
        return torch.cat([inside, offset * _OFFSET_RATE * size.detach(), size, others], 1)

    def loss(self, inputs: Sequence[Tensor], batch_data_samples: list[Any], train_cfg: Any) -> dict[str, Tensor]:
        if "gt_objects" not in batch_data_samples[0]:
            raise InputError("ObjectHead needs a training pipeline that has ReadObjects and ends in PackObjects")
        numbers, earlier = [], 0
        for sample in batch_data_samples:
            own = sample.gt_objects.numbers.long()
            numbers.append(torch.where(own > 0, own + earlier, own))
            earlier += len(sample.gt_instances)
        return object_losses(
            self(inputs),
            torch.cat(numbers),
            torch.cat([sample.gt_objects.centrality for sample in batch_data_samples]) / 255,
            torch.cat([sample.gt_instances.bboxes for sample in batch_data_samples]),
            torch.cat([sample.gt_instances.labels for sample in batch_data_samples]),
        )

    def carried_over(self, stored: dict[str, Tensor], known: Mapping[int, int]) -> dict[str, Tensor]:
        """All maps but the classes' own mean the same for any classes."""
        last_shared = CENTRALITY.start - 1
        rows = {row: row for row in range(CENTRALITY.start)}
        rows |= {last_shared + new: last_shared + old for new, old in known.items() if new and old}
        return super().carried_over(stored, rows)
