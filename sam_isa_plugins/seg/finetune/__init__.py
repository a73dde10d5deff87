"""From a folder of images and masks to an adapter file and a report, over the same runner as `tools/train.py`."""

from .run import finetune

__all__ = ["finetune"]
