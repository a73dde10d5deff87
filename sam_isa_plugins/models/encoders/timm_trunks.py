"""timm's ViTs and SAM 2's Hieras: building one, its shape, and its weights under timm's names."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor

from ...checkpoints.sources import Source, read_weights, rename_keys, with_prefix
from ...compat.requirements import require
from ...errors import InputError

_HUGGING_FACE_HIERA = (
    (r"^patch_embed\.projection", "patch_embed.proj"),
    (r"\.layer_norm", ".norm"),
    (r"mlp\.proj_in", "mlp.fc1"),
    (r"mlp\.proj_out", "mlp.fc2"),
)
_META_HIERA = ((r"mlp\.layers\.0", "mlp.fc1"), (r"mlp\.layers\.1", "mlp.fc2"))


@dataclass(frozen=True)
class TrunkShape:
    """For each block, the channels and the stride of its input; and those of the trunk's last output after them."""

    widths: tuple[int, ...]
    strides: tuple[int, ...]
    stage_ends: tuple[int, ...]  # the four blocks whose outputs a decoder takes
    mean: tuple[float, ...]  # of the images that it expects, from 0 to 255
    std: tuple[float, ...]
    hub_name: str | None

    @property
    def depth(self) -> int:
        return len(self.widths) - 1

    @property
    def out_widths(self) -> list[int]:
        return [self.widths[index + 1] for index in self.stage_ends]


def is_hiera(arch: str) -> bool:
    return arch.startswith("sam2_hiera")


def timm_with(arch: str) -> Any:
    """The timm module, once it is known to have that model."""
    require("timm")
    import timm

    # timm takes a name with a colon for a place to load from, and this name may come from a stored file.
    if ":" in arch or not timm.is_model(arch):
        raise InputError(f"timm has no model called {arch!r}; `timm.list_models('vit_*')` names its ViTs")
    return timm


def build_trunk(arch: str) -> Any:
    """An untrained trunk without its classifier, for images of any size."""
    timm = timm_with(arch)
    refusal = InputError(f"timm's {arch} is no ViT that takes images of any size, nor one of SAM 2's Hieras")
    options: dict[str, Any] = {} if is_hiera(arch) else {"dynamic_img_size": True}
    try:
        trunk = timm.create_model(arch, num_classes=0, **options)
    except (TypeError, RuntimeError) as error:
        raise refusal from error
    if not is_hiera(arch) and not (hasattr(trunk, "num_prefix_tokens") and hasattr(trunk, "forward_intermediates")):
        raise refusal
    for name in ("head", "head_dist", "attn_pool", "fc_norm"):
        if getattr(trunk, name, None) is not None:
            setattr(trunk, name, torch.nn.Identity())
    return trunk


@cache
def shape_of(arch: str) -> TrunkShape:
    with torch.device("meta"):
        trunk = build_trunk(arch)
    depth, card = len(trunk.blocks), trunk.pretrained_cfg
    if is_hiera(arch):
        widths = (*(block.dim for block in trunk.blocks), trunk.blocks[-1].dim_out)
        strides, ends = tuple(4 * width // widths[0] for width in widths), tuple(trunk.stage_ends)
    else:
        widths, strides = (trunk.embed_dim,) * (depth + 1), (trunk.patch_embed.patch_size[0],) * (depth + 1)
        ends = tuple(-(-depth * quarter // 4) - 1 for quarter in range(1, 5))
    mean, std = (tuple(round(255 * value, 3) for value in card[key]) for key in ("mean", "std"))
    return TrunkShape(widths, strides, ends, mean, std, card.get("hf_hub_id"))


def read_trunk(source: Source, keys: set[str]) -> dict[str, Tensor]:
    """Those of `keys` that `source` has. Meta's and Hugging Face's SAM 2 hold a whole model under other names."""
    tensors = read_weights(source)
    if hiera := with_prefix(tensors, "vision_encoder.backbone."):
        tensors = rename_keys(hiera, _HUGGING_FACE_HIERA)
    elif hiera := with_prefix(tensors, "image_encoder.trunk."):
        tensors = rename_keys(hiera, _META_HIERA)
    # A classifier's layers may be left over, but not further blocks: then these are another model's weights.
    return {key: tensor for key, tensor in tensors.items() if key in keys or key.startswith("blocks.")}
