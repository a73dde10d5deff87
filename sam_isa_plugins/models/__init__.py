"""Backbones and their weights. Importing this registers them in mmengine's root registry."""

from .decoders.feature_pyramid import SimpleFeaturePyramid
from .encoders.isa_vit import ISAViT
from .encoders.sam import SAMAdapterViT
from .isa.conversion import inhibited
from .stock_attention_maps import watch_stock_backbone

__all__ = ["ISAViT", "SAMAdapterViT", "SimpleFeaturePyramid", "inhibited", "watch_stock_backbone"]
