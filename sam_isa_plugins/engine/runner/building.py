"""Builds our runner for a config of any toolbox, and trains or tests with it."""

from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.model import is_model_wrapper
from mmengine.registry import RUNNERS
from mmengine.runner import Runner, find_latest_checkpoint
from torch import nn

from ...checkpoints.strict_loading import strict_checkpoint_loading
from ...errors import InputError
from ..hooks.checkpoint import with_safe_checkpoints
from ..machine.choice import Machine
from .guarded import GuardedRunner, with_guards
from .subclassing import class_named, mixed_with


def build_runner(cfg: Config, model: nn.Module | None = None, machine: Machine | None = None) -> Runner:
    """`model`, if given, is `cfg.model` built already. Seeding its first weights is then up to the caller.

    With `machine`, the backbone runs in its precision. Build and run the runner within `machine.in_use()`.
    """
    cfg.work_dir = str(work_dir_of(cfg))
    named = cfg.get("runner_type", Runner)
    runner_type = mixed_with(class_named(named, RUNNERS, cfg.get("default_scope")), GuardedRunner)
    if runner_type is None:
        raise InputError(f"runner_type={named!r} is not a registered runner")
    if not issubclass(runner_type, GuardedRunner):  # Such as mmengine's FlexibleRunner, which is no Runner.
        cfg.default_hooks, cfg.custom_hooks = with_safe_checkpoints(
            with_guards(cfg.get("default_hooks")), cfg.get("custom_hooks")
        )
    if model is not None:
        runner_type = type(runner_type.__name__, (runner_type,), {"build_model": lambda *_: model})
    runner = runner_type.from_cfg(cfg)
    if machine is not None and isinstance(runner.model, nn.Module):  # FlexibleRunner builds its model later.
        machine.place(runner.model)
    return runner


def work_dir_of(cfg: Config) -> Path:
    return Path(cfg.get("work_dir") or Path("work_dirs") / Path(cfg.filename).stem)


def resume_from(cfg: Config, checkpoint: str | None = None) -> None:
    """Continues from `checkpoint` or the work directory's latest. Without either, the run starts as configured."""
    if checkpoint is None and (latest := find_latest_checkpoint(str(work_dir_of(cfg)))):
        # The pointer is an absolute path, which is stale once the folder has been moved or copied.
        beside_pointer = work_dir_of(cfg) / Path(latest).name
        checkpoint = str(beside_pointer) if beside_pointer.is_file() else latest
    cfg.resume = checkpoint is not None
    if cfg.resume:
        cfg.load_from = checkpoint


@strict_checkpoint_loading()
def evaluate(cfg: Config, machine: Machine | None = None) -> dict[str, Any]:
    """Tests `cfg.load_from` or, without one, the pretrained weights that the config names for the whole model."""
    require_weights(cfg, cfg.get("load_from"))
    cfg.resume = False
    runner = build_runner(cfg, machine=machine)
    if not cfg.get("load_from"):
        (runner.model.module if is_model_wrapper(runner.model) else runner.model).init_weights()
    return runner.test()


def require_weights(cfg: Config, checkpoint: str | None) -> None:
    model = cfg.model.get("module", cfg.model)  # The model inside test-time augmentation.
    has_pretrained_parts = all(_starts_pretrained(model.get(part)) for part in ("backbone", "head"))
    if not (checkpoint or _starts_pretrained(model) or has_pretrained_parts):
        raise InputError(f"{cfg.filename} names no pretrained weights for the whole model: give a checkpoint")


def _starts_pretrained(part: dict[str, Any] | None) -> bool:
    init_cfg = (part or {}).get("init_cfg") or []
    return any(entry.get("type") == "Pretrained" for entry in (init_cfg if isinstance(init_cfg, list) else [init_cfg]))
