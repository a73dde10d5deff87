"""Backbones, necks, losses and their weights. Importing this registers them in mmengine's root registry.

Without mmengine, it offers `inhibited` alone.
"""

from importlib.util import find_spec

from .isa.conversion import inhibited

if find_spec("mmengine"):
    from mmengine.registry import MODELS

    from .decoders.feature_pyramid import SimpleFeaturePyramid
    from .encoders.isa_vit import ISAViT
    from .encoders.sam import SAMAdapterViT
    from .encoders.timm_encoder import TimmEncoder
    from .losses import BalancedBCELoss, SoftIoULoss
    from .patches import patch_base_model
    from .stock_attention_maps import watch_stock_backbone

    MODELS.register_module(module=inhibited)
    patch_base_model()

__all__ = [
    "BalancedBCELoss",
    "ISAViT",
    "SAMAdapterViT",
    "SimpleFeaturePyramid",
    "SoftIoULoss",
    "TimmEncoder",
    "inhibited",
    "watch_stock_backbone",
]
