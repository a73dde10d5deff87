"""ISA-DINO and AoDO for mmdet. Importing this registers them, with the backbones, the neck and `inhibited`."""

from .. import compat

compat.apply("mmdet")

from .. import engine, models
from .aodo import AoDOMetric
from .dino import ISADINO

__all__ = ["ISADINO", "AoDOMetric", "engine", "models"]
