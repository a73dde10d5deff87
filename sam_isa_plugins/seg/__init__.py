"""SAM-Adapter for mmseg. A config switches it on with `custom_imports = dict(imports=["sam_isa_plugins.seg"])`."""

from .. import compat

compat.apply("mmseg")

from .. import engine, models  # noqa: F401 (they register the hooks and backbones)
from ..inference.prediction import Prediction
from ..models.encoders.conv_encoder import ConvEncoder
from . import patches  # noqa: F401 (it lets mmseg's own tools take our configs and files)
from .augmentation import RandomView, Relight
from .dataset import MaskDataset
from .heads import DetailHead, SAMDecoderHead
from .losses import BalancedBCELoss, SoftIoULoss
from .metric import ForegroundMetric
from .objects import ObjectHead, ObjectMetric, PackObjects, ReadObjects
from .predictor import Predictor
from .prompted import PromptedSAM
from .remember import Remember, RememberHook
from .tiled import TiledEncoderDecoder
from .transforms import PackView, ReadImage, ReadMask, Rescale, Stretch
from .tta import MeanProbabilityTTAModel

__all__ = [
    "BalancedBCELoss",
    "ConvEncoder",
    "DetailHead",
    "ForegroundMetric",
    "MaskDataset",
    "MeanProbabilityTTAModel",
    "ObjectHead",
    "ObjectMetric",
    "PackObjects",
    "PackView",
    "Prediction",
    "Predictor",
    "PromptedSAM",
    "RandomView",
    "ReadImage",
    "ReadMask",
    "ReadObjects",
    "Relight",
    "Remember",
    "RememberHook",
    "Rescale",
    "SAMDecoderHead",
    "SoftIoULoss",
    "Stretch",
    "TiledEncoderDecoder",
]
