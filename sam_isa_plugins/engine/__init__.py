"""Configs, runners and hooks for all three toolboxes. Importing this registers the runner and the hooks."""

from .. import compat

compat.apply()

from .config.loading import load_config
from .hooks.checkpoint import SafeCheckpointHook
from .hooks.divergence import DivergenceHook
from .hooks.epoch_seed import EpochSeedHook
from .optim.layer_decay import ViTLayerDecayConstructor
from .patches import patch_runner
from .runner.building import build_runner, evaluate
from .runner.guarded import GuardedRunner

patch_runner()

__all__ = [
    "DivergenceHook",
    "EpochSeedHook",
    "GuardedRunner",
    "SafeCheckpointHook",
    "ViTLayerDecayConstructor",
    "build_runner",
    "evaluate",
    "load_config",
]
