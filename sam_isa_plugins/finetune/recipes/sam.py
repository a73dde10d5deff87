"""SAM-Adapter: SAM's frozen encoder with the adapter, under SAM's own decoder."""

from collections.abc import Sequence
from typing import Any, ClassVar

from mmengine.config import Config

from ...checkpoints.description import Description
from ...models.encoders.sam import EMBEDDING_WIDTH, architecture_of
from .base import Budget, Recipe

# A card trains at the size that SAM was made for, which would take a CPU hours.
_ON_A_CPU, _ON_A_GPU = ((Budget(side, 2, 0, epochs=10), Budget(side, 2, 0, epochs=10)) for side in (256, 1024))


class SamRecipe(Recipe):
    config = "sam-adapter_vit-b_1xb2-10e_own-data-1024x1024"
    budgets: ClassVar = {"cpu": _ON_A_CPU, "fast cpu": _ON_A_CPU, "gpu": _ON_A_GPU, "large gpu": _ON_A_GPU}
    follows_the_data = False
    least_batch = 1
    patch = 1  # The encoder stretches its input to whole patches.

    def features(self, tiled: bool) -> dict[str, Any]:
        return {"in_channels": [EMBEDDING_WIDTH], "decoder": "detail", "widths": (16, 32, 48, 96)}

    def class_head(self, base: str, shares: Sequence[float], tiled: bool) -> dict[str, Any]:
        return {"type": "SAMDecoderHead", "base": base}

    def augmentation(self, description: Description) -> list[dict[str, Any]]:
        if description.tile:
            return super().augmentation(description)
        is_flipped = description.may_be_mirrored and len(description.classes) == 2
        return [{"type": "RandomFlip", "prob": 0.5}] if is_flipped else []

    def training_config(self, description: Description) -> Config:
        cfg = super().training_config(description)
        cfg.sam_base = description.parts["backbone"]["base"]
        if "base" not in description.parts["decode_head"]:  # A head that starts from nothing needs a higher rate.
            cfg.optim_wrapper.paramwise_cfg.custom_keys["decode_head"] = {"lr_mult": 20}
        return cfg

    def blocks(self, backbone: dict[str, Any]) -> list[tuple[int, int]]:
        sam = architecture_of(backbone.get("arch", "base"))
        return [(sam.width, sam.patch_size)] * sam.depth
