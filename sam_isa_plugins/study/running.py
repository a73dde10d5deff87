"""Runs what is left of a study, and keeps its tables up to date."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..errors import TrainingError
from ..report.study_figure import write_figure
from ..report.study_tables import write_tables
from . import configs, finetunes
from .definition import Study
from .plan import Run, Task
from .processes import run_apart
from .results import summarise
from .steps import Step

Say = Callable[[str], Any]


def run_study(study: Study, runs: Sequence[Run], work_dir: Path, only: int | None = None, say: Say = print) -> dict:
    """Runs all unfinished runs, or the one numbered `only`. Returns what it writes to `results.json`."""
    work_dir.mkdir(parents=True, exist_ok=True)
    for run in runs if only is None else [runs[only]]:
        if run.status != "finished":
            _write_results(study, runs, work_dir, with_figure=False)
            for task in run.tasks:
                _run_task(task, f"[{run.number}] {run.variant}, seed {run.seed}, {task.step.title}", say)
    return _write_results(study, runs, work_dir, with_figure=True)


def _write_results(study: Study, runs: Sequence[Run], work_dir: Path, with_figure: bool) -> dict:
    with FileLock(work_dir / ".results.lock"):  # Each job of an array writes them, from what all have finished.
        results = summarise(study, runs, work_dir)
        write_tables(results, work_dir / "results")
        if with_figure:
            write_figure(results, work_dir / "results.png")
        else:
            (work_dir / "results.png").unlink(missing_ok=True)  # It would show older results than the tables.
    return results


def _run_task(task: Task, title: str, say: Say) -> None:
    if task.result is not None or (task.start and task.start.result is None):
        return
    task.folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(task.folder / ".study.lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        say(f"{title}: waiting for the process that is running it")
        lock.acquire()
    try:
        if task.result is None:
            _run_locked(task, title, say)
    finally:
        lock.release()


def _run_locked(task: Task, title: str, say: Say) -> None:
    step, log, started = task.step, task.folder / "log.txt", time.monotonic()
    say(f"{title}: {log}")
    (task.folder / "failure.json").unlink(missing_ok=True)
    earlier = task.start and task.start.result
    checkpoint = str(task.start.folder / "output" / earlier["checkpoint"]) if task.start and earlier else ""
    # finetune starts its own processes.
    processes = 1 if step.kind == "finetune" else step.launch.gpus
    try:
        result = run_apart(partial(_run_step, step, task.folder / "output", checkpoint), log, processes)
    except TrainingError as error:
        task.record("failure", {"cause": str(error)})
        say(f"{title} failed: {error}")
        return
    task.record("result", {**result, "costs": task.costs, "seconds": round(time.monotonic() - started, 1)})


def _run_step(step: Step, folder: Path, checkpoint: str) -> dict[str, Any]:
    result = (finetunes if step.kind == "finetune" else configs).run(step, folder, checkpoint)
    return {**result, "scores": _numbers_in(result.get("scores", {}))}


def _numbers_in(scores: dict[str, Any]) -> dict[str, float | None]:
    """A metric may also give curves or matrices, and NaN where it has no score."""
    single = {name: value.item() if getattr(value, "ndim", None) == 0 else value for name, value in scores.items()}
    numbers = {name: float(value) for name, value in single.items() if isinstance(value, Real)}
    return {name: value if math.isfinite(value) else None for name, value in numbers.items()}
