"""Configs, runners and hooks for all three toolboxes. Importing this registers the runner and the hooks."""

from .. import compat

compat.apply()

from .config.loading import load_config
from .hooks.checkpoint import SafeCheckpointHook
from .hooks.divergence import DivergenceHook
from .hooks.drawing import DrawingHook
from .hooks.epoch_seed import EpochSeedHook
from .hooks.shared_statistics import SharedStatisticsHook
from .optim.layer_decay import ViTLayerDecayConstructor
from .optim.muon import MuonAdamW
from .patches import patch_inferencers, patch_runner
from .runner.building import build_runner, evaluate
from .runner.guarded import GuardedRunner

patch_runner()
patch_inferencers()

__all__ = [
    "DivergenceHook",
    "DrawingHook",
    "EpochSeedHook",
    "GuardedRunner",
    "MuonAdamW",
    "SafeCheckpointHook",
    "SharedStatisticsHook",
    "ViTLayerDecayConstructor",
    "build_runner",
    "evaluate",
    "load_config",
]
