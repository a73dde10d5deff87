"""A small convolutional encoder from timm, which trains whole."""

from contextlib import nullcontext
from typing import Any

import torch
from mmengine.model import BaseModule
from mmengine.registry import MODELS
from torch import Tensor

from ...checkpoints.sources import Source, read_weights, require_match
from ...errors import InputError
from .frozen_base import RANDOM
from .timm_trunks import timm_with


@MODELS.register_module()
class ConvEncoder(BaseModule):
    """Returns a map at each stride from 2 to 32. Checkpoints hold all of it, so prediction needs no other weights.

    Args:
        arch: timm's name for a convolutional network.
        base: its pretrained weights, as a file, a folder, a URL or hf://OWNER/NAME.
        with_image: put the image in front of the maps, for `DetailHead`.
    """

    stores_its_base = True
    is_thread_safe = True  # It keeps no state between calls, so `predict` may run two images at once.
    trunk_dtype = torch.float32

    def __init__(self, arch: str, *, base: Source, with_image: bool = False, init_cfg: Any = None) -> None:
        if not base or init_cfg:
            raise InputError("ConvEncoder takes pretrained weights as base=..., and trained ones through load_from")
        super().__init__()
        self.with_image, self.trunk = with_image, build_conv_trunk(arch)
        if base != RANDOM:
            own = self.trunk.state_dict()
            stored = {key: tensor for key, tensor in read_weights(base).items() if key in own}
            require_match(stored, own, source=base, model=arch)
            self.trunk.load_state_dict(stored)
        self.to(memory_format=torch.channels_last)

    def init_weights(self) -> None:
        """mmengine would call timm's own, which draws the weights anew."""
        self._is_init = True

    def run_trunk_in(self, dtype: torch.dtype) -> None:
        self.trunk_dtype = dtype

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        with (
            nullcontext() if self.trunk_dtype == torch.float32 else torch.autocast(images.device.type, self.trunk_dtype)
        ):
            maps = self.trunk(images.contiguous(memory_format=torch.channels_last))
        return (*([images] if self.with_image else []), *(map_.float() for map_ in maps))


def build_conv_trunk(arch: str) -> Any:
    return timm_with(arch).create_model(arch, features_only=True)
