"""Configs, runners and hooks for all three toolboxes. Importing this registers the hooks."""

from .. import compat

compat.apply()

from .attention_hook import add_attention_hook_to_runners
from .config import load_config
from .divergence import DivergenceHook
from .epoch_seed import EpochSeedHook
from .layer_decay import ViTLayerDecayConstructor
from .runner import build_runner, evaluate
from .weight_decay import exempt_alpha_in_runners

add_attention_hook_to_runners()
exempt_alpha_in_runners()

__all__ = ["DivergenceHook", "EpochSeedHook", "ViTLayerDecayConstructor", "build_runner", "evaluate", "load_config"]
