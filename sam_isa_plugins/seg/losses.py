"""Registers SAM-Adapter's losses with mmseg too, so that a config can call them `mmseg.NAME`."""

from mmseg.registry import MODELS

from ..models.losses import BalancedBCELoss, SoftIoULoss

MODELS.register_module(module=BalancedBCELoss)
MODELS.register_module(module=SoftIoULoss)

__all__ = ["BalancedBCELoss", "SoftIoULoss"]
