"""ImageNet, the robustness benchmarks, sets with object masks, and a user's own folders."""

from .imagenet import ImageNet1k, ImageNetR, ImageNetW
from .imagenet_c import ImageNetC, ImageNetCBar
from .object_masks import CocoObjects, ImageNetS, ImageNetSegmentation
from .own_data import ClassFolderDataset
from .waterbirds import Waterbirds

__all__ = [
    "ClassFolderDataset",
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
