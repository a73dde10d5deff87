"""ISA-DINO and AoDO for mmdet. A config switches them on by naming this package in `custom_imports`."""

from .. import compat

compat.apply("mmdet")

from .. import engine, models  # noqa: F401 (they register the hooks and backbones)
from .aodo import AoDOMetric
from .dino import ISADINO
from .metric import BoxMetric
from .network import DetectorNetwork
from .own_data import BoxDataset
from .predictor import Detector
from .tta import MirroredBoxesTTAModel

__all__ = ["ISADINO", "AoDOMetric", "BoxDataset", "BoxMetric", "Detector", "DetectorNetwork", "MirroredBoxesTTAModel"]
