"""Separate objects in mmseg: the head, its targets and its metric."""

from .head import ObjectHead
from .metric import ObjectMetric
from .transforms import PackObjects, ReadObjects

__all__ = ["ObjectHead", "ObjectMetric", "PackObjects", "ReadObjects"]
