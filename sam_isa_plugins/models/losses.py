"""SAM-Adapter's losses, for the heads of mmseg and for the mask heads of mmdet.

A segmenter gives logits (batch, classes, H, W) and whole-numbered labels (batch, H, W), whose ignored pixels count
nowhere. A mask head gives each object's logits and its mask as floats. Mask2Former gives both in one shape, with an
`avg_factor` to divide the sum by. Mask R-CNN gives logits for every class, and then each object's class.
"""

from typing import Any

import torch
from mmengine.registry import MODELS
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

    def forward(
        self,
        logits: Tensor,
        labels: Tensor,
        weight: Tensor | None = None,
        ignore_index: int = 255,
        avg_factor: float | Tensor | None = None,
    ) -> Tensor:
        if _are_object_masks(logits, labels, weight):
            return self.loss_weight * self._of_objects(_own_logits(logits, labels, weight), labels, avg_factor)
        if logits.shape[1] > 2:
            raise InputError(f"BalancedBCELoss is for two classes, not {logits.shape[1]}: use CrossEntropyLoss")
        valid, foreground = labels != ignore_index, labels == 1
        pixels = valid.sum().clamp_min(1)
        background_weight, foreground_weight = _balance(foreground.sum() / pixels)
        balance = torch.where(foreground, foreground_weight, background_weight)
        losses = F.cross_entropy(_with_background(logits), labels, ignore_index=ignore_index, reduction="none")
        return self.loss_weight * (losses * balance * (1 if weight is None else weight)).sum() / pixels

    def _of_objects(self, logits: Tensor, masks: Tensor, avg_factor: float | Tensor | None) -> Tensor:
        masks, pixels = masks.to(logits), max(masks.numel(), 1)
        background_weight, foreground_weight = _balance(masks.sum() / pixels)
        losses = foreground_weight * masks * F.softplus(-logits) + background_weight * (1 - masks) * F.softplus(logits)
        return losses.sum() / (pixels if avg_factor is None else avg_factor)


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

    def forward(
        self,
        logits: Tensor,
        labels: Tensor,
        weight: Tensor | None = None,
        ignore_index: int = 255,
        avg_factor: float | Tensor | None = None,
        **_: Any,
    ) -> Tensor:
        if _are_object_masks(logits, labels, weight):
            return self.loss_weight * self._of_objects(_own_logits(logits, labels, weight), labels, avg_factor)
        valid = (labels != ignore_index)[:, None]
        probability = _with_background(logits).softmax(1)[:, self.first :] * valid
        classes = torch.arange(self.first, self.first + probability.shape[1], device=labels.device)
        truth = (labels[:, None] == classes[:, None, None]) & valid
        pixels = valid.sum((2, 3))
        losses = _soft_iou_losses(probability, truth, pixels, (2, 3))
        return self.loss_weight * losses.mean(1).sum() / (pixels > 0).sum().clamp_min(1)

    def _of_objects(self, logits: Tensor, masks: Tensor, avg_factor: float | Tensor | None) -> Tensor:
        if masks.ndim == 1:
            raise InputError(
                "SoftIoULoss needs each object's mask apart: in Mask2Former it is loss_dice, not loss_mask"
            )
        pixels = logits.new_tensor(masks.shape[1:].numel())
        losses = _soft_iou_losses(logits.sigmoid().flatten(1), masks.to(logits).flatten(1), pixels, (1,))
        return losses.sum() / (max(len(losses), 1) if avg_factor is None else avg_factor)


def _balance(share: Tensor) -> tuple[Tensor, Tensor]:
    """The weights of background and of foreground pixels, from the foreground's share."""
    has_both = (share > 0) & (share < 1)
    return torch.where(has_both, share, 1.0), torch.where(has_both, 1 - share, 1.0)


def _soft_iou_losses(probability: Tensor, truth: Tensor, pixels: Tensor, axes: tuple[int, ...]) -> Tensor:
    predicted, actual, overlap = (area.sum(axes) for area in (probability, truth, probability * truth))
    union = (predicted + actual - overlap).clamp_min(1)
    return torch.where(actual > 0, 1 - overlap / union, predicted / pixels.clamp_min(1))


def _are_object_masks(logits: Tensor, labels: Tensor, classes: Tensor | None) -> bool:
    return logits.shape == labels.shape or (classes is not None and classes.ndim == 1)


def _own_logits(logits: Tensor, masks: Tensor, classes: Tensor | None) -> Tensor:
    """Each object's logits for its own class, in at least float32."""
    if logits.shape != masks.shape:
        logits = logits[torch.arange(len(logits), device=logits.device), classes]
    return logits.to(torch.promote_types(logits.dtype, torch.float32))


def _with_background(logits: Tensor) -> Tensor:
    """The logits in at least float32, with 0 for the background in front where a head gives one channel."""
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    return F.pad(logits, (0, 0, 0, 0, 1, 0)) if logits.shape[1] == 1 else logits
