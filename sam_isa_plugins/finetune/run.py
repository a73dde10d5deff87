"""A fine-tuning run: prepare, train, finish."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..engine.machine import Machine
from ..report.sheet import write_sheet
from ..report.text import describe_data
from .finish import finish
from .prepare import prepare
from .recipe import write_config
from .settings import Settings
from .train import build_model, train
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
        module = build_model(plan.cfg)
        work_dir.lock()
        if not continuing:  # Another run may have come and gone meanwhile.
            work_dir.require_empty(settings)
        work_dir.record(plan.settings, plan.data.manifest)
        write_config(plan.cfg, work_dir.config)
        write_sheet(work_dir.sheet, plan.data)
        return finish(plan, train(plan, module, work_dir.training), work_dir, say)
