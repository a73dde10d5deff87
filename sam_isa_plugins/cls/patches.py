"""The patches to mmpretrain. They change nothing for a model that holds no part of ours."""

import functools

from mmengine.runner import load_checkpoint
from mmpretrain.apis import ModelHub
from mmpretrain.models import BaseClassifier

from ..checkpoints.fit import recording_differences
from ..engine.config.loading import SHIPPED_CONFIGS
from ..engine.config.metafiles import METAFILES
from ..engine.config.named_weights import load_pretrained_parts
from ..models.isa.rules import Rule


@functools.cache
def patch_mmpretrain() -> None:
    ModelHub.register_model_index(METAFILES["mmpretrain"], config_prefix=SHIPPED_CONFIGS.parent)
    BaseClassifier.eval = _eval


def _eval(model: BaseClassifier) -> BaseClassifier:
    """Gives a model from `get_model` the weights that its config names, if it was given no checkpoint.

    `get_model` itself can't be patched, because it is already running when a config imports the plugin. Its last
    steps are to set `_config` and to call this.
    """
    rules = [module for module in model.modules() if isinstance(module, Rule)]
    if "_config" in vars(model) and rules and not model.is_init and not any(rule.is_loaded for rule in rules):
        if checkpoint := model._config.get("load_from"):
            with recording_differences(model) as differences:
                load_checkpoint(model, checkpoint, map_location="cpu")
            differences.refuse(checkpoint)
        else:
            load_pretrained_parts(model, model._config)
        model.is_init = True
    return super(BaseClassifier, model).eval()
