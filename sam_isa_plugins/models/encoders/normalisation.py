"""The input normalisation that pretrained weights expect, and the one that a model gives them."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor, nn

from ...checkpoints.hub import HUB_FILE, HubFile
from ...checkpoints.safe_loading import load_file
from ...checkpoints.sources import Source, locate_weights
from ...checkpoints.stored_config import read_stored_setting
from ...errors import InputError

# Where timm and transformers state it: the file, its section, and the keys of mean and deviation.
_MODEL_CARDS = (
    ("config.json", "pretrained_cfg", "mean", "std"),
    ("preprocessor_config.json", None, "image_mean", "image_std"),
)


class Normalisation(NamedTuple):
    """The mean and deviation of each channel, on the scale of 0 to 255."""

    mean: list[float]
    std: list[float]

    @classmethod
    def of(cls, mean: Any, std: Any, scale: float = 1) -> "Normalisation":
        channels = (np.broadcast_to(np.ravel(values).astype(float), 3) for values in (mean, std))
        return cls(*((values * scale).round(3).tolist() for values in channels))

    def __str__(self) -> str:
        return f"mean={self.mean}, std={self.std}"


def applied_normalisation(preprocessor: nn.Module) -> Normalisation | None:
    """Reads a data preprocessor's normalisation, which all three toolboxes keep in the same two buffers."""
    buffers = dict(preprocessor.named_buffers())
    if "mean" not in buffers or "std" not in buffers or buffers["mean"].numel() not in (1, 3):
        return None
    return Normalisation.of(buffers["mean"].tolist(), buffers["std"].tolist())


def normalised(images: Tensor, preprocessor: Any, takes_rgb: bool) -> Tensor:
    """From RGB bytes (batch, H, W, 3) to what a data preprocessor gives its model, in steps that can be exported."""
    pixels = images.permute(0, 3, 1, 2).float()
    pixels = pixels if takes_rgb else pixels[:, [2, 1, 0]]
    return (pixels - preprocessor.mean) / preprocessor.std if hasattr(preprocessor, "mean") else pixels


def expected_normalisation(source: Source) -> Normalisation | None:
    """Reads the normalisation from the model card beside the weights, or from an OpenMMLab checkpoint's config."""
    weights = locate_weights(source)
    if weights.name in (HUB_FILE, "pytorch_model.bin"):
        for name, section, mean, std in _MODEL_CARDS:
            card = _model_card(source, weights.with_name(name))
            card = card.get(section, {}) if section else card
            if mean in card and std in card:
                return Normalisation.of(card[mean], card[std], scale=255)
    if weights.suffix.lower() == ".safetensors":
        return None
    return _in_config(str(load_file(weights).get("meta", {}).get("cfg", "")), weights)


def require_normalisation(applied: Normalisation, source: Source) -> None:
    expected = expected_normalisation(source)
    # Configs round these figures differently: 124 for 123.675, 128 for 127.5.
    if expected is not None and not np.allclose(applied, expected, rtol=0, atol=1):
        raise InputError(
            f"{source} expects data_preprocessor to have {expected}, but it has {applied}. "
            "If that is meant, add check_normalisation=False to the backbone's init_cfg"
        )


def _model_card(source: Source, path: Path) -> dict:
    name = os.fspath(source)
    if name.startswith("hf://"):
        with contextlib.suppress(InputError):  # A repository has one of the two cards at most.
            path = HubFile.named(name).beside(path.name).fetch()
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error})") from None


def _in_config(text: str, source: Path) -> Normalisation | None:
    """Reads the normalisation in a config. The model's own preprocessor wins, as in the runner."""
    try:
        model = read_stored_setting(text, "model", source) or {}
        options = model.get("data_preprocessor") or read_stored_setting(text, "data_preprocessor", source) or {}
    except InputError:  # The weights are no worse for a config that can't be read.
        return None
    return Normalisation.of(options["mean"], options["std"]) if options.get("mean") and options.get("std") else None
