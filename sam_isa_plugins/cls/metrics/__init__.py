"""Accuracy, robustness and focus, as mm evaluators."""

from .accuracy import AccuracyAndLoss
from .focus import AoOMetric
from .robustness import CorruptionMetric, ImageNetRMetric, WaterbirdsMetric, WatermarkMetric

__all__ = ["AccuracyAndLoss", "AoOMetric", "CorruptionMetric", "ImageNetRMetric", "WaterbirdsMetric", "WatermarkMetric"]
