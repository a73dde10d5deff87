"""What `finetune` needs to know of a family of encoders."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from mmengine.config import Config

from ...checkpoints.description import Description
from ...engine import load_config
from ...models.presets import Preset

# Tiles are for fine detail and small things, so some views stay sharp and some seek out objects.
_TILE_VIEWS = {"exact": 0.35, "on_objects": 0.5}
MOST_ENLARGEMENT, _LEAST_SIDE = 2.5, 112


@dataclass(frozen=True)
class Budget:
    side: int  # of a square as large as the network's input
    batch_size: int
    views: int  # the augmented images that a run trains on
    least_passes: int = 2  # over a large set, which then takes longer than `views`
    most_epochs: int = 100  # after which a few images are learnt by heart, however they are augmented
    epochs: int | None = None  # in place of `views`, with a validation after each

    def for_images_of(self, side: float) -> "Budget":
        """Small images gain nothing from being enlarged further, so the time goes into more views of them."""
        if (enlarged := max(round(MOST_ENLARGEMENT * side), _LEAST_SIDE)) >= self.side:
            return self
        cheaper = (self.side / enlarged) ** 2
        batch_size = self.batch_size * (2 if cheaper >= 4 else 1)
        return replace(self, side=enlarged, batch_size=batch_size, views=round(self.views * cheaper))


def random_view(description: Description) -> dict[str, Any]:
    symmetries = {"mirror": description.may_be_mirrored, "upright": description.is_upright}
    return {"type": "RandomView", "size": description.size, **symmetries}


class Recipe(ABC):
    config: ClassVar[str]  # the shipped config that has the family's model and optimiser
    budgets: ClassVar[dict[str, tuple[Budget, Budget]]]  # on each kind of machine, for whole images and for tiles
    follows_the_data: ClassVar[bool] = True  # in the input's shape and size, and in choosing tiles
    has_attention: ClassVar[bool] = True
    least_batch: ClassVar[int] = 2  # on each GPU, for the decoder's batch norms

    def __init__(self, preset: Preset) -> None:
        self.preset = preset

    @property
    @abstractmethod
    def patch(self) -> int:
        """The input's sides are multiples of this."""

    @abstractmethod
    def features(self, tiled: bool) -> dict[str, Any]:
        """The `in_channels`, `decoder` and `widths` for a head on this encoder."""

    @abstractmethod
    def blocks(self, backbone: dict[str, Any]) -> list[tuple[int, int]]:
        """The width and stride of each transformer block, from which memory is estimated."""

    def default_base(self) -> str | None:
        return self.preset.base

    def parts(self, base: str) -> dict[str, Any]:
        """The mmseg model config. Its backbone gives the image and its maps, and a task then replaces its head."""
        parts = load_config(self.config).to_dict()["model"]
        parts["backbone"].update(arch=self.preset.arch, base=base, with_image=True)
        parts["backbone"].pop("with_cp", None)  # That is a choice for each machine, and no part of the model.
        return parts

    def class_head(self, base: str, shares: Sequence[float], tiled: bool) -> dict[str, Any]:
        return {"type": "DetailHead", **self.features(tiled), "shares": [round(share, 6) for share in shares]}

    def augmentation(self, description: Description) -> list[dict[str, Any]]:
        """The steps that make a new view of an image that has been resized for the model."""
        view = random_view(description)
        light: dict[str, Any] = {"type": "Relight"}
        if description.intensity.neighbours:
            view["zoom"] = (0.87, 1.15)  # Organs have about one size, which helps to find them.
            light["tint"] = False  # The channels are slices, so a tint would look like a change of depth.
        return [view | (_TILE_VIEWS if description.tile else {}), light]

    def training_config(self, description: Description) -> Config:
        return load_config(self.config)
