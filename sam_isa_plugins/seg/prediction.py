"""A prediction as it is saved and scored. The metric and `sam-isa predict` share it, so their figures agree."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Prediction:
    """Both are uint8 (H, W): the class of each pixel, and 255 × the probability that it is not background."""

    labels: np.ndarray
    probability: np.ndarray

    @classmethod
    def from_logits(cls, logits: Tensor) -> "Prediction":
        """From mmseg's `seg_logits`, (classes, H, W). With one channel they are a probability already."""
        foreground = logits[0].float() if len(logits) == 1 else 1 - logits.float().softmax(0)[0]
        probability = (255 * foreground).round().to(torch.uint8)
        labels = logits.argmax(0) if len(logits) > 2 else probability >= 128
        return cls(labels.to(torch.uint8).cpu().numpy(), probability.cpu().numpy())
