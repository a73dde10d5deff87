"""Accuracy, robustness and focus, as mm evaluators."""

from .accuracy import AccuracyAndLoss, ClassAccuracy
from .focus import AoOMetric
from .robustness import CorruptionMetric, ImageNetRMetric, WaterbirdsMetric, WatermarkMetric

__all__ = [
    "AccuracyAndLoss",
    "AoOMetric",
    "ClassAccuracy",
    "CorruptionMetric",
    "ImageNetRMetric",
    "WaterbirdsMetric",
    "WatermarkMetric",
]
