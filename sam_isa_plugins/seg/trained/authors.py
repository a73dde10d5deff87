"""A checkpoint of the SAM-Adapter authors' code: Meta's whole SAM, with the adapter inside its encoder."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...checkpoints.description import Description
from ...checkpoints.sources import rename_keys, with_prefix
from ...checkpoints.trained_model import TrainedModel
from ...engine.config.loading import SHIPPED_CONFIGS, load_config
from ...errors import InputError
from ...io import BINARY
from ...models.encoders.frozen_base import identify
from ...models.encoders.sam import ARCHITECTURES
from ...models.encoders.sam_weights import decoder_of, encoder_of

_ADAPTER = "image_encoder.prompt_generator."
_UP = f"{_ADAPTER}shared_mlp.weight"
_ADAPTER_NAMES = (
    (r"^shared_mlp", "up"),
    (r"^lightweight_mlp_(\d+)\.0", r"tune.\1"),
    (r"^embedding_generator", "guides.0.proj"),
    (r"^prompt_generator\.proj", "guides.1.proj"),
)


def is_from_authors(content: Any) -> bool:
    return _UP in content


def state_from_authors(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    adapter = rename_keys(with_prefix(stored, _ADAPTER), _ADAPTER_NAMES)
    adapter["guides.0._extra_state"] = torch.ones(1, dtype=torch.uint8)  # PatchEmbeddingGuide.scrambled
    return {
        "backbone.base_identity": identify(encoder_of(stored)),
        "backbone.format_version": torch.tensor(1),
        **{f"backbone.adapter.{key}": tensor for key, tensor in adapter.items()},
        **{f"decode_head.decoder.{key}": tensor for key, tensor in decoder_of(stored, masks=1).items()},
    }


def from_authors(stored: dict[str, Tensor], path: Path) -> TrainedModel:
    """The file holds the whole encoder, so it serves as its own base."""
    width = len(stored[_UP])
    arch = next((name for name, architecture in ARCHITECTURES.items() if architecture.width == width), None)
    if arch is None:
        raise InputError(f"{path}: its encoder is {width} wide, which is none of SAM's ViT-B, L and H")
    overrides = {"sam_base": str(path), "model.backbone.arch": arch}
    model = load_config(SHIPPED_CONFIGS / "_base_/models/sam-adapter_vit-b.py", overrides).to_dict()["model"]
    return TrainedModel(Description(BINARY, size=(1024, 1024), parts=model), state_from_authors(stored))
