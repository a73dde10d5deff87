"""SAM-Adapter for mmseg. A config switches it on with `custom_imports = dict(imports=["sam_isa_plugins.seg"])`."""

from .. import compat

compat.apply("mmseg")

from .. import engine, models  # noqa: F401 (they register the hooks and backbones)
from ..inference.prediction import Prediction
from . import inferencer, trained  # noqa: F401 (they let mmseg's own tools take our configs and files)
from .dataset import MaskDataset
from .head import SAMDecoderHead
from .losses import BalancedBCELoss, SoftIoULoss
from .metric import ForegroundMetric
from .predictor import Predictor
from .transforms import ReadImage, ReadMask, Stretch
from .tta import MeanProbabilityTTAModel

__all__ = [
    "BalancedBCELoss",
    "ForegroundMetric",
    "MaskDataset",
    "MeanProbabilityTTAModel",
    "Prediction",
    "Predictor",
    "ReadImage",
    "ReadMask",
    "SAMDecoderHead",
    "SoftIoULoss",
    "Stretch",
]
