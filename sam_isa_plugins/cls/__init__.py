"""Inhibited Self-Attention for mmpretrain. Importing this registers the backbones, datasets and metrics."""

from .. import compat

compat.apply("mmpretrain")

from .. import engine, models
from . import datasets, head, metrics, watermark
from .export import ClassifierNetwork
from .patches import patch_mmpretrain
from .predictor import Classifier

patch_mmpretrain()

__all__ = ["Classifier", "ClassifierNetwork", "datasets", "engine", "head", "metrics", "models", "watermark"]
