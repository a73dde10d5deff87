"""A fine-tuning run: prepare, train, finish."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from mmengine.registry import DefaultScope
from torch import nn

from ..checkpoints.adapter_file import write_adapter_file
from ..checkpoints.safe_loading import load_file
from ..engine.config.registered_types import only_registered_types
from ..engine.machine.choice import Machine
from ..report.sheet import write_sheet
from ..report.text import describe_data
from .finish import finish
from .prepare import Plan, prepare
from .processes import run_epochs_on
from .recipe import write_config
from .settings import Settings
from .start import carry_over
from .train import Training, as_trained_model, build_model, run_epochs
from .work_dir import WorkDir


def finetune(
    settings: Settings,
    folder: Path,
    *,
    machine: Machine | None = None,
    resume: bool = False,
    say: Callable[[str], Any] = print,
) -> dict[str, Any]:
    """Returns what it writes to `metrics.json`."""
    settings = settings.with_absolute_paths()
    machine = machine or Machine.choose()
    with machine.in_use(), WorkDir(folder) as work_dir:
        if continuing := resume and work_dir.settings.is_file():
            work_dir.lock()
            settings = work_dir.continued(settings)
        else:
            work_dir.require_empty(settings)
        plan = prepare(settings, work_dir, machine, continuing)
        say(describe_data(plan.data))
        for name, fact in {**plan.facts(), "Work directory": folder}.items():
            say(f"{name}: {fact}")

        # Before anything is written, so that a wrong --base leaves the folder free for the next try.
        module = _first_model(plan)
        work_dir.lock()
        if not continuing:  # Another run may have come and gone meanwhile.
            work_dir.require_empty(settings)
        work_dir.record(plan.settings, plan.data.manifest)
        if plan.start:
            work_dir.training.mkdir(exist_ok=True)
            write_adapter_file(work_dir.start, as_trained_model(plan, module))
        write_config(plan.cfg, work_dir.config)
        write_sheet(work_dir.sheet, plan.data)
        return finish(plan, _train(plan, module, work_dir), work_dir, say)


def _first_model(plan: Plan) -> nn.Module:
    if plan.start is None:
        return build_model(plan.cfg)
    source = str(plan.settings.start)
    with DefaultScope.overwrite_default_scope("mmseg"), only_registered_types({"model": plan.cfg.model}, source):
        module = build_model(plan.cfg)
    carry_over(plan.start, module, plan.data.manifest.classes, source)
    return module


def _train(plan: Plan, module: nn.Module, work_dir: WorkDir) -> Training:
    if (processes := plan.settings.gpus or 1) == 1:
        curves = run_epochs(plan.cfg, module, work_dir.training, plan.headline, plan.machine)
    else:
        curves = run_epochs_on(processes, work_dir.config, work_dir.training, plan.headline, plan.machine)
        module.load_state_dict(load_file(work_dir.training / f"epoch_{plan.settings.epochs}.pth")["state_dict"])
        plan.machine.place(module)
    return Training(module, as_trained_model(plan, module), curves)
