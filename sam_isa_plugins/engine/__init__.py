"""Configs, runners and hooks for all three toolboxes. Importing this registers the runner and the hooks."""

from .. import compat

compat.apply()

from .checkpoint_hook import SafeCheckpointHook
from .config import load_config
from .divergence import DivergenceHook
from .epoch_seed import EpochSeedHook
from .guarded_runner import GuardedRunner
from .layer_decay import ViTLayerDecayConstructor
from .runner import build_runner, evaluate
from .stock_runners import serve_our_parts

serve_our_parts()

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
