"""A config's model with all of its weights, and its test data's settings, for commands that need no runner."""

import copy
from typing import Any

from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS, init_default_scope

from ...checkpoints.fit import load_exactly
from ...checkpoints.sources import read_weights
from ...checkpoints.strict_loading import strict_checkpoint_loading
from ...errors import InputError
from ..machine.choice import Machine
from ..own_data import adopt_classes
from .loading import datasets_in
from .named_weights import require_weights


@strict_checkpoint_loading()
def trained_model(cfg: Config, checkpoint: str | None = None, machine: Machine | None = None) -> Any:
    """The model, ready to predict, with the weights of `checkpoint`, of `load_from`, or else the pretrained ones."""
    checkpoint = checkpoint or cfg.get("load_from")
    require_weights(cfg, checkpoint)
    adopt_classes(cfg, checkpoint)
    init_default_scope(cfg.get("default_scope", "mmengine"))
    model_cfg = copy.deepcopy(cfg.model)
    if "data_preprocessor" in cfg:
        model_cfg.setdefault("data_preprocessor", copy.deepcopy(cfg.data_preprocessor))
    model = MODELS.build(model_cfg)
    if checkpoint:
        load_exactly(model, read_weights(checkpoint), checkpoint, f"the model of {cfg.filename}")
    else:
        model.init_weights()
    model = (machine or Machine.choose(precision="float32")).place(revert_sync_batchnorm(model))
    model.eval()
    return model


def evaluated_dataset(cfg: Config) -> dict:
    if not (datasets := datasets_in(cfg.get("test_dataloader"))):
        raise InputError(f"{cfg.filename} has no test_dataloader with a pipeline")
    return datasets[0]
