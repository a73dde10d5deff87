"""ImageNet, the robustness benchmarks, and sets with object masks."""

from .imagenet import ImageNet1k, ImageNetR, ImageNetW
from .imagenet_c import ImageNetC, ImageNetCBar
from .object_masks import CocoObjects, ImageNetS, ImageNetSegmentation
from .waterbirds import Waterbirds

__all__ = [
    "CocoObjects",
    "ImageNet1k",
    "ImageNetC",
    "ImageNetCBar",
    "ImageNetR",
    "ImageNetS",
    "ImageNetSegmentation",
    "ImageNetW",
    "Waterbirds",
]
