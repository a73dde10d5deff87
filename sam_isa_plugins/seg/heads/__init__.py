"""Our decoders as mmseg heads."""

from .base import Head, head_type
from .detail import DetailHead
from .sam import SAMDecoderHead

__all__ = ["DetailHead", "Head", "SAMDecoderHead", "head_type"]
