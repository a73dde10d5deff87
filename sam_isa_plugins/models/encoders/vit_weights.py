"""Reads ViT and DeiT weights as timm, Hugging Face, mmpretrain, mmseg and this package save them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ...checkpoints.sources import Source, read_weights, rename_keys, with_prefix
from ...errors import InputError
from ..vit.trunk import ViT, resize_positions

_HUGGING_FACE_KEYS = (
    (r"^embeddings\.position_embeddings$", "pos_embed"),
    (r"^embeddings\.patch_embeddings\.projection\.", "patch_embed.proj."),
    (r"^embeddings\.", ""),
    (r"^encoder\.layer\.", "blocks."),
    (r"\.layernorm_before\.", ".norm1."),
    (r"\.layernorm_after\.", ".norm2."),
    (r"\.attention\.attention\.", ".attn."),
    (r"\.attention\.output\.dense\.", ".attn.proj."),
    (r"\.intermediate\.dense\.", ".mlp.fc1."),
    (r"\.output\.dense\.", ".mlp.fc2."),
    (r"^layernorm\.", "norm."),
)
_OPENMMLAB_KEYS = (
    (r"^patch_embed\.projection\.", "patch_embed.proj."),
    (r"^layers\.", "blocks."),
    (r"\.ln([12])\.", r".norm\1."),
    (r"\.attn\.attn\.in_proj_", ".attn.qkv."),
    (r"\.attn\.attn\.out_proj\.", ".attn.proj."),
    (r"\.ffn\.layers\.0\.0\.", ".mlp.fc1."),
    (r"\.ffn\.layers\.1\.", ".mlp.fc2."),
    (r"^ln1\.", "norm."),
    (r"^ln2\.", "fc_norm."),
)
_CLASSIFIER_KEYS = (
    (r"^(head\.layers\.head|head\.fc|head|classifier)\.(?=weight$|bias$)", "head.fc."),
    (r"^pre_logits\.", "head.pre_logits."),
)
_NOT_THE_BACKBONE = ("head.", "classifier.", "pooler.", "mask_token")


@dataclass(frozen=True)
class Pretrained:
    """An `init_cfg` of type 'Pretrained'."""

    checkpoint: Source
    prefix: str | None = None
    map_location: str = "cpu"
    check_normalisation: bool = True

    @classmethod
    def named_by(cls, init_cfg: Any) -> "Pretrained | None":
        for entry in [init_cfg] if isinstance(init_cfg, Mapping) else init_cfg or []:
            if entry["type"] == "Pretrained":
                return cls(**{key: value for key, value in entry.items() if key != "type"})
        return None


def backbone_tensors(pretrained: Pretrained) -> dict[str, Tensor]:
    """The ViT in a file, under the names that `ViT` gives its parameters."""
    tensors = read_weights(pretrained.checkpoint)
    if pretrained.prefix:
        tensors = with_prefix(tensors, pretrained.prefix.removesuffix(".") + ".")
    for prefix in ("backbone.", "vit.", "deit."):
        tensors = with_prefix(tensors, prefix) or tensors
    tensors = rename_keys(tensors, _HUGGING_FACE_KEYS + _OPENMMLAB_KEYS)
    if "patch_embed.proj.weight" in tensors:  # mmseg's has no bias by default.
        tensors.setdefault("patch_embed.proj.bias", torch.zeros(len(tensors["patch_embed.proj.weight"])))
    return _join_projections({key: t for key, t in tensors.items() if not key.startswith(_NOT_THE_BACKBONE)})


def classifier_tensors(pretrained: Pretrained) -> dict[str, Tensor]:
    """The classifier in a file, as `fc.weight` and `fc.bias` if it is one linear layer."""
    return with_prefix(rename_keys(read_weights(pretrained.checkpoint), _CLASSIFIER_KEYS), "head.")


def fit_positions(tensors: dict[str, Tensor], vit: ViT, source: Source) -> dict[str, Tensor]:
    """Resizes the position table to the model's grid, and drops a class token that the model doesn't use."""
    if "dist_token" in tensors or "distillation_token" in tensors:
        raise InputError(f"{source} is a distilled DeiT, with a second class token; take one without")
    fitted = dict(tensors)
    stored_extras = int("cls_token" in tensors)
    if vit.cls_token is None:
        fitted.pop("cls_token", None)
    if ("pos_embed" in tensors) != (vit.positions.absolute == "learned"):
        if "blocks.0.attn.qkv.weight" not in tensors:
            return fitted  # Not a ViT at all, as comparing the keys will say.
        needed = "learned" if "pos_embed" in tensors else "sincos"
        raise InputError(f"{source} needs a backbone with positions={needed!r}")
    if "pos_embed" in tensors:
        extras, table = tensors["pos_embed"].float().tensor_split([stored_extras], dim=1)
        side, grid = math.isqrt(table.shape[1]), vit.positions.grid
        if side**2 == table.shape[1]:
            table = resize_positions(table, (side, side), grid)
        fitted["pos_embed"] = table if vit.cls_token is None else torch.cat([extras, table], dim=1)
    return fitted


def _join_projections(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Joins the query, key and value projections, which Hugging Face keeps apart."""
    for name in [name for name in tensors if ".attn.query." in name]:
        parts = [name.replace(".query.", f".{part}.") for part in ("query", "key", "value")]
        if all(part in tensors for part in parts):
            tensors[name.replace(".query.", ".qkv.")] = torch.cat([tensors.pop(part) for part in parts])
    return tensors
