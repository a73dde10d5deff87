"""Builds our runner for a config of any toolbox, and trains or tests with it."""

from typing import Any

from mmengine.config import Config
from mmengine.registry import RUNNERS
from mmengine.runner import Runner
from torch import nn

from ...checkpoints.strict_loading import strict_checkpoint_loading
from ...errors import InputError
from ..config.named_weights import require_weights, unwrapped
from ..hooks.checkpoint import with_safe_checkpoints
from ..machine.choice import Machine
from .guarded import GuardedRunner, with_guards
from .subclassing import class_named, mixed_with
from .work_dir import resume_from, work_dir_of

__all__ = ["build_runner", "evaluate", "require_weights", "resume_from", "work_dir_of"]


def build_runner(cfg: Config, model: nn.Module | None = None, machine: Machine | None = None) -> Runner:
    """Builds our runner, around `model` if the caller has built and seeded `cfg.model` already.

    With `machine`, the backbone runs in its precision. Build and run the runner within `machine.in_use()`.
    """
    cfg.work_dir = str(work_dir_of(cfg))
    named = cfg.get("runner_type", Runner)
    runner_type = mixed_with(class_named(named, RUNNERS, cfg.get("default_scope")), GuardedRunner)
    if runner_type is None:
        raise InputError(f"runner_type={named!r} is not a registered runner")
    if not issubclass(runner_type, GuardedRunner):  # mmengine's FlexibleRunner, for one, is no Runner.
        cfg.default_hooks, cfg.custom_hooks = with_safe_checkpoints(
            with_guards(cfg.get("default_hooks")), cfg.get("custom_hooks")
        )
    if model is not None:
        runner_type = type(runner_type.__name__, (runner_type,), {"build_model": lambda *_: model})
    runner = runner_type.from_cfg(cfg)
    if machine is not None and isinstance(runner.model, nn.Module):  # FlexibleRunner builds its model later.
        machine.place(runner.model)
    return runner


@strict_checkpoint_loading()
def evaluate(cfg: Config, machine: Machine | None = None) -> dict[str, Any]:
    """Tests `cfg.load_from` or, without one, the pretrained weights that the config names for the whole model."""
    require_weights(cfg, cfg.get("load_from"))
    cfg.resume = False
    runner = build_runner(cfg, machine=machine)
    if not cfg.get("load_from"):
        unwrapped(runner.model).init_weights()
    return runner.test()
