"""Backbones and their weights. Importing this registers them in mmengine's root registry."""

from .feature_pyramid import SimpleFeaturePyramid
from .inhibited import inhibited
from .isa_vit import ISAViT
from .sam_adapter_vit import SAMAdapterViT
from .stock_attention_maps import watch_stock_backbone

__all__ = ["ISAViT", "SAMAdapterViT", "SimpleFeaturePyramid", "inhibited", "watch_stock_backbone"]
