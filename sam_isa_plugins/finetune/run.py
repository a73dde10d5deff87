"""A fine-tuning run: prepare, train, finish."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmengine.registry import DefaultScope
from torch import nn

from ..checkpoints.adapter_file import write_adapter_file
from ..checkpoints.safe_loading import load_file
from ..engine.config.registered_types import only_registered_types
from ..engine.machine.choice import Machine
from ..inference.scoring import Scored
from ..io.text import read_json
from ..report.data import describe_data
from ..report.sheet import write_sheet
from .config import write_config
from .finish import finish
from .folds import fold_runs
from .prepare import Prepared, prepare
from .processes import run_epochs_on
from .settings import Settings
from .start import carry_over
from .train import Curves, as_trained_model, build_model, run_epochs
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
        run = prepare(settings, work_dir, machine, continuing)
        say(describe_data(run.data))
        for name, fact in {**run.facts(), "Work directory": folder}.items():
            say(f"{name}: {fact}")

        fold_plans = list(fold_runs(run, work_dir)) if run.plan.settings.folds else []

        # The model is built before anything is written, so that a wrong --base leaves the folder free for the next try.
        module = _first_model(run)
        work_dir.lock()
        if not continuing:  # Another run may have come and gone meanwhile.
            work_dir.require_empty(settings)
        _write_plan(run, module, work_dir)
        folds = [_held_out_scores(*fold, say) for fold in fold_plans]
        if folds:
            say("The model of all images:")
        return finish(run, module, _train(run, module, work_dir), work_dir, say, folds)


def _held_out_scores(fold: Prepared, work_dir: WorkDir, say: Callable[[str], Any]) -> list[Scored]:
    if not work_dir.scored.is_file():
        say(f"Validating on {len(fold.data.manifest.splits['val'])} pairs {fold.data.validation}:")
        work_dir.path.mkdir(parents=True, exist_ok=True)
        _write_plan(fold, module := _first_model(fold), work_dir)
        finish(fold, module, _train(fold, module, work_dir), work_dir, say)
    return read_json(work_dir.scored)


def _write_plan(run: Prepared, module: nn.Module, work_dir: WorkDir) -> None:
    work_dir.record(run.plan.settings, run.data.manifest)
    if run.start:
        work_dir.training.mkdir(exist_ok=True)
        first_weights = replace(run.plan.description, seen=run.start.description.seen)
        write_adapter_file(work_dir.start, as_trained_model(first_weights, module))
    write_config(run.cfg, work_dir.config)
    write_sheet(work_dir.sheet, run.data)


def _first_model(run: Prepared) -> nn.Module:
    if run.start is None:
        return build_model(run.cfg)
    source = str(run.plan.settings.start)
    with DefaultScope.overwrite_default_scope("mmseg"), only_registered_types({"model": run.cfg.model}, source):
        module = build_model(run.cfg)
    carry_over(run.start, module, run.data.manifest.classes, source)
    return module


def _train(run: Prepared, module: nn.Module, work_dir: WorkDir) -> Curves:
    """Leaves the trained weights in `module`."""
    plan = run.plan
    arguments = work_dir.training, plan.task.headline, plan.schedule.epochs, run.machine
    if (processes := plan.settings.gpus or 1) == 1:
        return run_epochs(run.cfg, module, *arguments)
    curves = run_epochs_on(processes, work_dir.config, *arguments)
    module.load_state_dict(load_file(work_dir.training / f"epoch_{plan.schedule.rounds}.pth")["state_dict"])
    run.machine.place(module)
    return curves
