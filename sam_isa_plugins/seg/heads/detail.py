"""The detail decoder as an mmseg head."""

from collections.abc import Sequence
from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor
from torch.nn import functional as F

from ...errors import InputError
from ...models.decoders.table import DECODERS
from .base import BCE_AND_IOU, Head


@MODELS.register_module()
class DetailHead(Head):
    """Gives a logit for each class at the input's full size, from a backbone that has `with_image=True`.

    Args:
        in_channels: of the backbone's feature maps, without the image.
        shares: of the pixels, for each class. Training then starts from them, and not from all classes alike.
        coarse_weight: of a cross-entropy on the encoder's features alone, which teaches those sooner.
    """

    def __init__(
        self,
        *,
        in_channels: Sequence[int],
        num_classes: int = 2,
        decoder: str = "detail",
        widths: Sequence[int] = (16, 32, 48, 96),
        shares: Sequence[float] | None = None,
        coarse_weight: float = 0.4,
        loss_decode: dict[str, Any] | Sequence[dict[str, Any]] = BCE_AND_IOU,
        ignore_index: int = 255,
    ) -> None:
        if decoder not in DECODERS:
            raise InputError(f"decoder={decoder!r}: choose {' or '.join(DECODERS)}")
        super().__init__(num_classes=num_classes, loss_decode=loss_decode, ignore_index=ignore_index)
        self.coarse_weight = coarse_weight
        self.decoder = DECODERS[decoder](in_channels, num_classes, widths, shares=shares)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        return self._decode(inputs)[0]

    def loss(self, inputs: Sequence[Tensor], batch_data_samples: list[Any], train_cfg: Any) -> dict[str, Tensor]:
        logits, coarse = self._decode(inputs)
        losses = self.loss_by_feat(logits, batch_data_samples)
        labels = self._stack_batch_gt(batch_data_samples)[:, 0, 2::4, 2::4]
        coarse = F.interpolate(coarse, labels.shape[1:], mode="bilinear")
        total = F.cross_entropy(coarse, labels, ignore_index=self.ignore_index, reduction="sum")
        return losses | {
            "loss_coarse": self.coarse_weight * total / torch.clamp_min((labels != self.ignore_index).sum(), 1)
        }

    def _decode(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        images, *features = inputs
        if images.shape[1] != 3:
            raise InputError("DetailHead needs the image too: give the backbone with_image=True")
        logits, coarse = self.decoder(images, features)
        return logits.float(), coarse.float()
