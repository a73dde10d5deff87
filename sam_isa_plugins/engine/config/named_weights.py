"""The weights that a config names, for tools that were given no checkpoint and would otherwise run random ones."""

import logging
import warnings
from typing import Any

from mmengine.config import Config
from mmengine.logging import MMLogger
from mmengine.model import BaseTTAModel, is_model_wrapper
from mmengine.registry import MODELS
from torch import nn

from ...errors import InputError
from ..runner.subclassing import class_named


def unwrapped(model: Any) -> Any:
    """The model inside DDP and test-time augmentation."""
    return unwrapped(model.module) if is_model_wrapper(model) or isinstance(model, BaseTTAModel) else model


def require_weights(cfg: Config, checkpoint: str | None) -> None:
    if not (checkpoint or is_wholly_pretrained(cfg)):
        raise InputError(f"{cfg.filename} names no pretrained weights for the whole model: give a checkpoint")


def is_wholly_pretrained(cfg: Config) -> bool:
    """Whether the model has all of its weights once it is initialised.

    A class that loads them in its constructor says so with `is_pretrained = True`.
    """
    model = cfg.model.get("module", cfg.model)  # Test-time augmentation has wrapped the model.
    kind = class_named(model.get("type"), MODELS, cfg.get("default_scope"))
    has_pretrained_parts = all(_starts_pretrained(model.get(part)) for part in ("backbone", "head"))
    return getattr(kind, "is_pretrained", False) or _starts_pretrained(model) or has_pretrained_parts


def load_pretrained_parts(model: nn.Module, cfg: Config) -> None:
    """Initialises `model` as training would. Where that leaves a part random, it warns as the toolboxes do."""
    if is_wholly_pretrained(cfg):
        _initialise_quietly(model)
        return
    warnings.warn("The config names no weights for the whole model, so its predictions are random", stacklevel=2)
    try:
        _initialise_quietly(model)
    except InputError as error:  # Counting such a model's FLOPs, for one, needs no weights at all.
        warnings.warn(f"Its backbone is random too: {error}", stacklevel=2)


def _initialise_quietly(model: Any) -> None:
    """Outside a runner, mmengine would print three lines for every tensor."""
    logger = MMLogger.get_current_instance()
    level = logger.level
    logger.setLevel(max(level, logging.WARNING))
    try:
        model.init_weights()
    finally:
        logger.setLevel(level)


def _starts_pretrained(part: dict[str, Any] | None) -> bool:
    part = part or {}
    init_cfg = part.get("init_cfg") or []
    if any(entry.get("type") == "Pretrained" for entry in (init_cfg if isinstance(init_cfg, list) else [init_cfg])):
        return True
    return part.get("type") == "inhibited" and "model_type" not in part and _starts_pretrained(part.get("backbone"))
