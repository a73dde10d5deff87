"""Inhibited Self-Attention for mmpretrain. Importing this registers the backbones, datasets and metrics."""

from .. import compat

compat.apply("mmpretrain")

from .. import engine, models
from . import datasets, head, metrics, watermark
from .patches import patch_mmpretrain

patch_mmpretrain()

__all__ = ["datasets", "engine", "head", "metrics", "models", "watermark"]
