"""SAM-Adapter's losses, on logits (batch, classes, H, W) and labels (batch, H, W). Ignored pixels count nowhere."""

from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from ..errors import InputError


@MODELS.register_module()
class BalancedBCELoss(nn.Module):
    """BCE in which each class's pixels weigh the other class's share of the batch.

    In a batch of one class all those weights are 0. It gets plain BCE, so that false positives still cost.
    """

    def __init__(self, loss_weight: float = 1.0, loss_name: str = "loss_balanced_bce") -> None:
        super().__init__()
        self.loss_weight = loss_weight
        self.loss_name = loss_name

    def forward(self, logits: Tensor, labels: Tensor, weight: Tensor | None = None, ignore_index: int = 255) -> Tensor:
        if logits.shape[1] > 2:
            raise InputError(f"BalancedBCELoss is for two classes, not {logits.shape[1]}: use CrossEntropyLoss")
        valid, foreground = labels != ignore_index, labels == 1
        pixels = valid.sum().clamp_min(1)
        share = foreground.sum() / pixels
        balance = torch.where(foreground, 1 - share, share)
        balance = torch.where((share > 0) & (share < 1), balance, 1.0)
        losses = F.cross_entropy(_with_background(logits), labels, ignore_index=ignore_index, reduction="none")
        return self.loss_weight * (losses * balance * (1 if weight is None else weight)).sum() / pixels


@MODELS.register_module()
class SoftIoULoss(nn.Module):
    """1 − Σpy / Σ(p + y − py), averaged over images and over the classes other than the background.

    Where a class is absent that is 1 whatever is predicted, or 0/0. Its mean probability is the loss there.
    `with_first_class` is for sets that have no background.
    """

    def __init__(
        self, loss_weight: float = 1.0, loss_name: str = "loss_soft_iou", with_first_class: bool = False
    ) -> None:
        super().__init__()
        self.first = 0 if with_first_class else 1
        self.loss_weight = loss_weight
        self.loss_name = loss_name

    def forward(self, logits: Tensor, labels: Tensor, ignore_index: int = 255, **_: Any) -> Tensor:
        valid = (labels != ignore_index)[:, None]
        probability = _with_background(logits).softmax(1)[:, self.first :] * valid
        classes = torch.arange(self.first, self.first + probability.shape[1], device=labels.device)
        truth = (labels[:, None] == classes[:, None, None]) & valid
        predicted, actual, overlap = (area.sum((2, 3)) for area in (probability, truth, probability * truth))
        pixels = valid.sum((2, 3))
        losses = torch.where(
            actual > 0, 1 - overlap / (predicted + actual - overlap).clamp_min(1), predicted / pixels.clamp_min(1)
        )
        return self.loss_weight * losses.mean(1).sum() / (pixels > 0).sum().clamp_min(1)


def _with_background(logits: Tensor) -> Tensor:
    """At least float32, and with the background's logit 0 in front where a head gives one channel."""
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    return F.pad(logits, (0, 0, 0, 0, 1, 0)) if logits.shape[1] == 1 else logits
