"""The adapter: before block i it adds Up(GELU(Tune_i(F))) to the tokens, with F = Σ w_j F_j over its guides."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from ...errors import InputError
from ...ops import use_fast_products
from .guides import small_linear

PAPER_GUIDES = ({"type": "PatchEmbeddingGuide"}, {"type": "HighFrequencyGuide"})


class Adapter(nn.Module):
    """Each guide's config may give its `weight`. With `zero_start`, training sets out from SAM's own features.

    `width` is that of F, by default the paper's: a 32nd of the trunk's.
    """

    def __init__(
        self,
        trunk_width: int,
        depth: int,
        patch_size: int,
        *,
        guides: Sequence[Mapping[str, Any]] = PAPER_GUIDES,
        width: int | None = None,
        zero_start: bool = False,
    ) -> None:
        super().__init__()
        if not guides:
            raise InputError("the adapter needs at least one guide")
        adapter_width = width or max(trunk_width // 32, 1)
        sizes = {"width": trunk_width, "adapter_width": adapter_width, "patch_size": patch_size}
        configs = [dict(guide) for guide in guides]
        self.guide_settings = _settings_of(guides)
        self.guide_weights = [float(config.pop("weight", 1.0)) for config in configs]
        self.guides = nn.ModuleList(MODELS.build({**config, **sizes}) for config in configs)
        self.tune = nn.ModuleList(small_linear(adapter_width, adapter_width) for _ in range(depth))
        self.up = small_linear(adapter_width, trunk_width)
        if zero_start:
            nn.init.zeros_(self.up.weight)
        use_fast_products(self)

    def forward(self, images: Tensor, patches: Tensor) -> Tensor:
        """F, as (batch, tokens, adapter width)."""
        first, *others = (
            weight * guide(images, patches) for weight, guide in zip(self.guide_weights, self.guides, strict=True)
        )
        return sum(others, first)

    def settings_that_differ(self, stored_model: Mapping[str, Any]) -> Iterator[str]:
        """Those of the guides, which change what the model computes without changing any tensor's shape."""
        options = (stored_model.get("backbone") or {}).get("adapter") or {}
        stored = _settings_of(options.get("guides", PAPER_GUIDES))
        for old, new in zip(stored, self.guide_settings, strict=False):  # Other numbers of guides show in the tensors.
            for key in sorted(old.keys() | new.keys()):
                if old.get(key) != new.get(key):
                    yield f"the {key} of {new['type']} was {old.get(key)}, and is {new.get(key)}"

    def prompt(self, guidance: Tensor, block_index: int) -> Tensor:
        return self.up(F.gelu(self.tune[block_index](guidance)))


def _settings_of(guides: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Each guide's config with its defaults spelled out, so that two spellings of one guide are equal."""
    settings = []
    for guide in guides:
        kind = MODELS.module_dict.get(guide["type"]) if isinstance(guide["type"], str) else guide["type"]
        parameters = inspect.signature(kind).parameters.values() if kind else ()
        defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
        settings.append({"weight": 1.0, **defaults, **guide, "type": kind.__name__ if kind else guide["type"]})
    return settings
