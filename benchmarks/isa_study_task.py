"""The study's task: one of four shapes on stripes, whose direction mostly agrees with the shape."""

from typing import NamedTuple

import torch
from torch import Tensor

SIDE, CLASSES = 24, 4
RADII = (5.0, 7.0)
STRIPE_CONTRAST, NOISE = 0.4, 0.1


class Pictures(NamedTuple):
    images: Tensor  # (count, 3, SIDE, SIDE), about −1 to 1
    labels: Tensor
    masks: Tensor  # (count, SIDE, SIDE), True on the shape


def draw(count: int, agreement: float, seed: int) -> Pictures:
    """In a share `agreement` of the pictures the stripes are those of the label, and else those of another class."""
    generator = torch.Generator().manual_seed(seed)

    def uniform(low: float, high: float, channels: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(count, channels, 1, 1, generator=generator)

    labels = torch.arange(count) % CLASSES
    misleads = torch.rand(count, generator=generator) >= agreement
    backgrounds = (labels + misleads * torch.randint(1, CLASSES, (count,), generator=generator)) % CLASSES
    y, x = torch.meshgrid(*[torch.arange(SIDE) + 0.5] * 2, indexing="ij")

    angle = (backgrounds * torch.pi / CLASSES).view(-1, 1, 1, 1)
    phase = (x * angle.cos() + y * angle.sin()) * 2 * torch.pi / uniform(4, 8) + uniform(0, 2 * torch.pi)
    stripes = uniform(-0.6, -0.2, channels=3) + STRIPE_CONTRAST * phase.sin()

    radius = uniform(*RADII)
    across, down = (((axis - radius - uniform(0, 1) * (SIDE - 2 * radius)) / radius).abs()[:, 0] for axis in (x, y))
    distance, in_square = torch.hypot(across, down), torch.maximum(across, down) < 1
    disc, ring = distance < 0.8, (distance < 1) & (distance > 0.6)
    upright_cross = in_square & (torch.minimum(across, down) < 0.3)
    diagonal_cross = in_square & ((across - down).abs() < 0.3)
    masks = torch.stack([disc, ring, upright_cross, diagonal_cross])[labels, torch.arange(count)]

    images = torch.where(masks[:, None], uniform(0.2, 1, channels=3), stripes)
    return Pictures(images + NOISE * torch.randn(images.shape, generator=generator), labels, masks)
