"""Checks every step of a study, and gives each the folder that is named after what its result depends on."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError, TrainingError
from ..io.atomic import open_atomically
from ..io.text import read_json
from . import configs, finetunes
from .config_checks import ConfigChecks
from .definition import Study
from .fingerprints import fingerprint
from .processes import describe_error, run_apart
from .steps import Launch, Step, steps_of


@dataclass(frozen=True)
class Task:
    """A step in its folder. Its `result.json` marks it as finished, and its `failure.json` as failed."""

    step: Step
    folder: Path
    start: "Task | None"  # the task whose checkpoint it takes
    costs: dict[str, float]

    @property
    def result(self) -> dict[str, Any] | None:
        return self._read("result")

    @property
    def failure(self) -> str | None:
        return None if self.result is not None else (self._read("failure") or {}).get("cause")

    def record(self, name: str, content: dict[str, Any]) -> None:
        with open_atomically(self.folder / f"{name}.json", "w") as file:
            json.dump(content, file, indent=2)

    def _read(self, name: str) -> dict[str, Any] | None:
        path = self.folder / f"{name}.json"
        return read_json(path) if path.is_file() else None


@dataclass(frozen=True)
class Run:
    """One variant with one seed."""

    number: int
    variant: str
    seed: int
    tasks: list[Task]

    @property
    def status(self) -> str:
        if all(task.result is not None for task in self.tasks):
            return "finished"
        return "failed" if any(task.failure for task in self.tasks) else "waiting"


def plan_runs(study: Study, launch: Launch, work_dir: Path) -> list[Run]:
    """All variants of a seed come before the next seed, so that an unfinished study has pairs. It writes nothing."""
    configs.forget_configs()
    steps = {}
    for seed in study.seeds:
        for variant in study.variants:
            with _naming(f"{study.path}: variant {variant}"):
                steps[variant, seed] = steps_of(study, variant, seed, launch)
            for step in steps[variant, seed]:
                with _naming(f"{study.path}: variant {variant}, {step.title}"):
                    # This also imports the step's toolbox, which its process then needn't do.
                    (finetunes.settings_of if step.kind == "finetune" else configs.config_of)(step)
    try:
        return run_apart(partial(_check_and_place, steps, work_dir), Path(os.devnull))
    except TrainingError as error:
        raise InputError(f"{study.path}: {error}") from None


def _check_and_place(steps: dict[tuple[str, int], list[Step]], work_dir: Path) -> list[Run]:
    checks: dict[str, ConfigChecks | finetunes.FinetuneChecks] = dict.fromkeys(("train", "test"), ConfigChecks())
    checks["finetune"] = finetunes.FinetuneChecks()
    identities = {}
    for (variant, seed), of_run in steps.items():  # The data of all steps comes first, as listing it is the quickest.
        for index, step in enumerate(of_run):
            with _naming(f"variant {variant}, {step.title}"):
                identities[variant, seed, index] = fingerprint(step.kind, checks[step.kind].identify(step))

    # A step that an earlier start or another variant has already is found by its fingerprint.
    folders = {_fingerprint_of(folder): folder for folder in sorted(work_dir.glob("runs/*/seed-*/*-*"))}
    costs: dict[tuple[str, int], dict[str, float]] = {}
    runs: list[Run] = []
    for (variant, seed), of_run in steps.items():
        tasks: list[Task] = []
        for index, step in enumerate(of_run):
            start = next((task for task in tasks if task.step.kind != "test" and task.step.name == step.start), None)
            key = fingerprint(identities[variant, seed, index], start and _fingerprint_of(start.folder))
            name = f"{step.name}-{step.kind}-{key}"
            folder = folders.setdefault(key, work_dir / "runs" / _folder_name(variant) / f"seed-{seed}" / name)
            if (variant, index) not in costs and not (folder / "result.json").is_file():
                with _naming(f"variant {variant}, {step.title}"):
                    costs[variant, index] = checks[step.kind].build(step)
            tasks.append(Task(step, folder, start, costs.get((variant, index), {})))
        runs.append(Run(len(runs), variant, seed, tasks))
    return runs


def _fingerprint_of(folder: Path) -> str:
    return folder.name.rpartition("-")[2]


def _folder_name(variant: str) -> str:
    return re.sub(r"[^\w.-]+", "-", variant)[:60].strip(".-") or "variant"


@contextmanager
def _naming(place: str) -> Iterator[None]:
    """A toolbox raises errors of any type for a wrong setting."""
    try:
        yield
    except Exception as error:
        raise InputError(f"{place}: {describe_error(error)}") from None
