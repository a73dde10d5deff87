"""Backbones and their weights. Importing this registers them in mmengine's root registry."""
