"""Backbones and their weights. Importing this registers them in mmengine's root registry."""

from .feature_pyramid import SimpleFeaturePyramid
from .inhibited import inhibited
from .inhibited_maps import watch_stock_backbone
from .isa_vit import ISAViT
from .sam_adapter_vit import SAMAdapterViT

__all__ = ["ISAViT", "SAMAdapterViT", "SimpleFeaturePyramid", "inhibited", "watch_stock_backbone"]
