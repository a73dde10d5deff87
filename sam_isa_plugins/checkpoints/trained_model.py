"""All that prediction needs, except for the encoder's frozen weights."""

from dataclasses import dataclass

from torch import Tensor

from .description import Description


@dataclass(frozen=True)
class TrainedModel:
    description: Description
    state: dict[str, Tensor]
