"""From mmseg's output to a prediction."""

import torch
from torch import Tensor

from ..inference.prediction import Prediction


def prediction_of(logits: Tensor) -> Prediction:
    """From `seg_logits`, (classes, H, W). With one channel they are a probability already."""
    probability = logits[0].float() if len(logits) == 1 else 1 - logits.float().softmax(0)[0]
    labels = logits.argmax(0) if len(logits) > 2 else (255 * probability).round() >= 128
    return Prediction(labels.to(torch.uint8).cpu().numpy(), probability.cpu().numpy())
