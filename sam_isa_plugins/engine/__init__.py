"""Configs, runners and hooks for all three toolboxes. Importing this registers the hooks."""

from .. import compat

compat.apply()

from .config import load_config
from .divergence import DivergenceHook
from .epoch_seed import EpochSeedHook
from .runner import build_runner, evaluate

__all__ = ["DivergenceHook", "EpochSeedHook", "build_runner", "evaluate", "load_config"]
