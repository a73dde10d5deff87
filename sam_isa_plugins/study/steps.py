"""Turns a study into the steps of each run: its trainings and tests, each with all of its options settled."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..errors import InputError
from .definition import MAIN, Options, Stage, Study, options_of_words

_SOURCES = ("config", "finetune")
_SET_BY_THE_STUDY = ("randomness.seed", "seed", "work_dir", "work-dir", "resume", "launcher")


@dataclass(frozen=True)
class Launch:
    """How the steps are run."""

    # Turns the words of a `finetune` command into its settings, its device and its precision.
    parse_finetune: Callable[[list[str]], tuple[Any, str, str]]
    gpus: int = 1
    device: str = "auto"
    precision: str | None = None


@dataclass(frozen=True)
class Step:
    kind: Literal["train", "test", "finetune"]
    name: str  # of its stage, or of a further test
    stage: str
    config: str  # empty for `finetune`
    options: Options
    seed: int
    launch: Launch
    start: str | None = None  # the stage whose checkpoint it takes
    into: str = "load_from"
    validate: bool = True

    @property
    def title(self) -> str:
        action = {"train": "training", "test": "test", "finetune": "finetune"}[self.kind]
        return action if self.name == MAIN else f"{self.name} {action}"


def steps_of(study: Study, variant: str, seed: int, launch: Launch) -> list[Step]:
    launch = replace(launch, precision=launch.precision or study.precision)
    steps: list[Step] = []
    for stage in study.stages:
        is_trained = any(step.kind != "test" and step.name == stage.start for step in steps)
        if stage.start and not is_trained and stage.start not in study.skipped:
            raise InputError(f"stage {stage.name} starts from {stage.start}, which trains nothing")
        steps += _steps_of_stage(study, stage, variant, seed, replace(launch, gpus=stage.gpus or launch.gpus))
    return steps


def _steps_of_stage(study: Study, stage: Stage, variant: str, seed: int, launch: Launch) -> Iterator[Step]:
    options = _with_placeholders_filled(_options_of(study, stage, variant), seed)
    config, words = (options.pop(key, None) for key in _SOURCES)
    trains, validate = (_switch(options, key) for key in ("train", "validate"))
    # After a stage that --skip left out, this one starts as its own options say.
    start = None if stage.start in study.skipped else stage.start
    if (config is None) == (words is None):
        raise InputError(f"stage {stage.name} needs either `config` or `finetune`")
    if words is not None:
        if stage.tests or not (trains and validate):
            raise InputError(
                "`tests`, `train` and `validate` are for configs. finetune scores its data's own test sets"
            )
        given = options_of_words(words if isinstance(words, list) else [words])
        options = {key.lstrip("-").replace("_", "-"): value for key, value in (given | options).items()}
        yield Step("finetune", stage.name, stage.name, "", _checked(options), seed, launch, start)
        return

    config = _located(config, study)
    training = Step(
        "train", stage.name, stage.name, config, _checked(options), seed, launch, start, stage.into, validate
    )
    if trains:
        yield training
    test = (
        replace(training, kind="test", start=stage.name, into="load_from") if trains else replace(training, kind="test")
    )
    yield test
    for name, own in stage.tests.items():
        layers = (own, *(_addressed_to(name, layer) for layer in _layers_with_addresses(study, variant)))
        extra = _with_placeholders_filled(_merged(*layers), seed)
        own_config = _located(extra.pop("config", config), study)
        yield replace(test, name=name, config=own_config, options=_checked(_merged(options, extra)))


def _located(config: Any, study: Study) -> str:
    beside_the_study = study.path.parent / str(config)
    return str(beside_the_study if beside_the_study.is_file() else config)


def _options_of(study: Study, stage: Stage, variant: str) -> Options:
    """Later layers win, so that nothing for all variants can erase what sets one of them apart."""
    first = study.stages[0]
    general = [
        _unaddressed(layer) for layer in (study.options, stage.options, study.command_line, study.variants[variant])
    ]
    if stage is not first:
        # A config that is given without a stage's name is the first stage's. A later stage without its own takes it.
        inherited = {key: value for key, value in _options_of(study, first, variant).items() if key in _SOURCES}
        general = [inherited, *(layer if index == 1 else _without_source(layer) for index, layer in enumerate(general))]
    return _merged(*general, *(_addressed_to(stage.name, layer) for layer in _layers_with_addresses(study, variant)))


def _layers_with_addresses(study: Study, variant: str) -> tuple[Options, ...]:
    return study.options, study.command_line, study.variants[variant]


def _merged(*layers: Options) -> Options:
    merged: Options = {}
    for layer in layers:
        if any(key in layer for key in _SOURCES):
            merged = _without_source(merged)
        # A key that is set again moves to the end, because options are applied in their order.
        merged = {key: value for key, value in merged.items() if key not in layer} | layer
    return merged


def _without_source(options: Options) -> Options:
    return {key: value for key, value in options.items() if key not in _SOURCES}


def _unaddressed(options: Options) -> Options:
    return {key: value for key, value in options.items() if ":" not in key}


def _addressed_to(name: str, options: Options) -> Options:
    return {key.partition(":")[2]: value for key, value in options.items() if key.startswith(f"{name}:")}


def _switch(options: Options, key: str) -> bool:
    if not isinstance(value := options.pop(key, True), bool):
        raise InputError(f"{key} must be true or false, not {value!r}")
    return value


def _checked(options: Options) -> Options:
    for key in _SET_BY_THE_STUDY:
        if key in options:
            raise InputError(f"{key} can't be an option, because the study sets it for each run")
    return options


def _with_placeholders_filled(value: Any, seed: int) -> Any:
    def fill(found: re.Match[str]) -> str:
        known = {"seed": str(seed), "DATA_ROOT": os.environ.get("DATA_ROOT", "data")}
        if found[1] not in known:
            raise InputError(f"{found[0]} is unknown. A value may hold ${{seed}} and ${{DATA_ROOT}}")
        return known[found[1]]

    if isinstance(value, dict):
        return {key: _with_placeholders_filled(item, seed) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_with_placeholders_filled(item, seed) for item in value)
    if isinstance(value, str):
        return seed if value == "${seed}" else re.sub(r"\$\{(\w*)\}", fill, value)
    return value
