"""Inhibited Self-Attention for mmpretrain. Importing this registers the backbones, datasets and metrics."""

from .. import compat

compat.apply("mmpretrain")

from .. import engine, models
from . import datasets, head, metrics, watermark

__all__ = ["datasets", "engine", "head", "metrics", "models", "watermark"]
