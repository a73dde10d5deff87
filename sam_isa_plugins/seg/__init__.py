"""SAM-Adapter for mmseg. A config switches it on with `custom_imports = dict(imports=["sam_isa_plugins.seg"])`."""

from .. import compat

compat.apply("mmseg")

from .. import engine, models  # noqa: F401 (they register the hooks and backbones)
from ..inference.prediction import Prediction
from . import inferencer, trained  # noqa: F401 (they let mmseg's own tools take our configs and files)
from .augmentation import RandomView, Relight, Remember
from .dataset import MaskDataset
from .detail_head import DetailHead
from .head import SAMDecoderHead
from .losses import BalancedBCELoss, SoftIoULoss
from .metric import ForegroundMetric
from .predictor import Predictor
from .tiled import TiledEncoderDecoder
from .transforms import ReadImage, ReadMask, Rescale, Stretch
from .tta import MeanProbabilityTTAModel

__all__ = [
    "BalancedBCELoss",
    "DetailHead",
    "ForegroundMetric",
    "MaskDataset",
    "MeanProbabilityTTAModel",
    "Prediction",
    "Predictor",
    "RandomView",
    "ReadImage",
    "ReadMask",
    "Relight",
    "Remember",
    "Rescale",
    "SAMDecoderHead",
    "SoftIoULoss",
    "Stretch",
    "TiledEncoderDecoder",
]
