"""Guides: the task-specific features from which the adapter makes its prompts.

A guide is a registered module. It is built with `width` (the trunk's), `adapter_width` and `patch_size`, and its
`forward(images, patches)` turns the normalised images (batch, 3, H, W) and their patch embedding
(batch, tokens, width) into (batch, tokens, adapter_width).
"""

import math

import numpy as np
import torch
from mmengine.registry import MODELS
from torch import Tensor, nn

from ...errors import InputError


def small_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.02)
    nn.init.zeros_(layer.bias)
    return layer


@MODELS.register_module()
class PatchEmbeddingGuide(nn.Module):
    """A projection of the frozen patch embedding.

    The authors' code reads that embedding in the wrong order, and their checkpoints have learned to expect it.
    `scrambled` repeats the mistake. It is stored with the weights, so it is on for those checkpoints alone.
    """

    def __init__(self, width: int, adapter_width: int, patch_size: int) -> None:
        super().__init__()
        self.proj = small_linear(width, adapter_width)
        self.scrambled = False

    def forward(self, images: Tensor, patches: Tensor) -> Tensor:
        if self.scrambled:
            if images.shape[-2:] != (1024, 1024):
                size = "×".join(map(str, images.shape[-2:]))
                raise InputError(f"weights from the SAM-Adapter authors' code work at 1024×1024 only, not at {size}")
            batch, tokens, width = patches.shape
            patches = patches.reshape(batch, width, tokens).transpose(1, 2)
        return self.proj(patches)

    def get_extra_state(self) -> Tensor:
        return torch.tensor([self.scrambled], dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        self.scrambled = bool(state)


@MODELS.register_module()
class HighFrequencyGuide(nn.Module):
    """A patch embedding of the image without the lowest `mask_ratio` of its spectrum."""

    def __init__(self, width: int, adapter_width: int, patch_size: int, mask_ratio: float = 0.25) -> None:
        super().__init__()
        if not 0 <= mask_ratio <= 1:
            raise InputError(f"mask_ratio={mask_ratio} is a share of the spectrum, so it must lie in [0, 1]")
        self.mask_ratio = mask_ratio
        self.proj = nn.Conv2d(3, adapter_width, patch_size, stride=patch_size)
        nn.init.normal_(self.proj.weight, std=math.sqrt(2 / (patch_size**2 * adapter_width)))
        nn.init.zeros_(self.proj.get_parameter("bias"))

    def forward(self, images: Tensor, patches: Tensor) -> Tensor:
        return self.proj(high_frequencies(images, self.mask_ratio)).flatten(2).transpose(1, 2)


def high_frequencies(images: Tensor, mask_ratio: float) -> Tensor:
    """|Re IFFT| of the spectrum without its centre, which has the image's proportions."""
    if torch.jit.is_tracing():
        return _by_products(images, mask_ratio)
    height, width = images.shape[-2:]
    rows, columns = (_low_band(side, mask_ratio, images.device) for side in (height, width))
    # The band [-l, l) lacks +l. Taking the real part amounts to averaging the mask with its mirror image,
    # and that symmetric mask lets the real transform do the job in half the time.
    removed = (torch.outer(rows, columns) + torch.outer(rows.flip(0).roll(1), columns.flip(0).roll(1))) / 2
    spectrum = torch.fft.rfft2(images.to(torch.promote_types(images.dtype, torch.float32)))
    kept = spectrum * (1 - removed[:, : width // 2 + 1])
    return torch.fft.irfft2(kept, s=(height, width)).abs().to(images.dtype)


def _by_products(images: Tensor, mask_ratio: float) -> Tensor:
    """For ONNX, whose runtimes lack a fast FFT. Along each axis, keeping the low band is a complex matrix."""
    parts = []
    for side in map(int, images.shape[-2:]):
        response = np.fft.ifft(_low_band(side, mask_ratio, torch.device("cpu")).tolist())
        matrix = response[np.subtract.outer(np.arange(side), np.arange(side))]
        parts.append(
            [torch.tensor(part, dtype=images.dtype, device=images.device) for part in (matrix.real, matrix.imag)]
        )
    real, imaginary = (down @ images @ across.T for down, across in zip(*parts, strict=True))
    return (images - real + imaginary).abs()


def _low_band(side: int, mask_ratio: float, device: torch.device) -> Tensor:
    half = int(side * math.sqrt(mask_ratio) / 2)
    frequencies = torch.fft.ifftshift(torch.arange(side, device=device) - side // 2)
    return ((frequencies >= -half) & (frequencies < half)).float()
