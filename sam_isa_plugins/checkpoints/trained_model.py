"""All that prediction needs, but for SAM's frozen weights."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from ..io import Intensity, MaskClasses


@dataclass(frozen=True)
class TrainedModel:
    """`model` is an mmseg config, and `preparation` the steps of the test pipeline that change the image."""

    model: dict[str, Any]
    preparation: list[dict[str, Any]]
    classes: MaskClasses
    state: dict[str, Tensor]
    intensity: Intensity = field(default_factory=Intensity)
