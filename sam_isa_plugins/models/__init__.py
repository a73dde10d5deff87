"""Backbones and their weights. Importing this registers them in mmengine's root registry."""

from .isa_vit import ISAViT

__all__ = ["ISAViT"]
