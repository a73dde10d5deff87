"""A frozen ViT or Hiera from timm, with LoRA in the later half of its blocks."""

from typing import Any, ClassVar

from ...models.encoders.timm_trunks import shape_of
from .base import Budget, Recipe


class LoraRecipe(Recipe):
    config = "lora_dinov2-b_1xb8-20e_own-data-448x448"
    budgets: ClassVar = {
        "cpu": (Budget(280, 4, 1200), Budget(224, 4, 2400)),
        "fast cpu": (Budget(280, 4, 1200), Budget(224, 4, 3800)),
        "gpu": (Budget(448, 8, 8000, 10), Budget(336, 8, 16000, 10)),
        "large gpu": (Budget(518, 8, 12000, 10), Budget(448, 8, 16000, 10)),
    }

    @property
    def patch(self) -> int:
        return shape_of(self.preset.arch).strides[-1]

    def default_base(self) -> str | None:
        on_hub = shape_of(self.preset.arch).hub_name
        return self.preset.base or (on_hub and f"hf://{on_hub}")

    def parts(self, base: str) -> dict[str, Any]:
        parts, trunk = super().parts(base), shape_of(self.preset.arch)
        parts["data_preprocessor"].update(mean=list(trunk.mean), std=list(trunk.std))
        parts["backbone"]["first_tuned_block"] = trunk.depth // 2
        return parts

    def features(self, tiled: bool) -> dict[str, Any]:
        """Tiles are for fine detail, so their decoder is wider."""
        widths = (32, 48, 64, 96) if tiled else (16, 32, 48, 96)
        return {"in_channels": shape_of(self.preset.arch).out_widths, "decoder": "detail", "widths": widths}

    def blocks(self, backbone: dict[str, Any]) -> list[tuple[int, int]]:
        trunk = shape_of(backbone["arch"])
        return list(zip(trunk.widths[1:], trunk.strides[1:], strict=True))
