"""What a study's file says, checked for its form. docs/studies.md describes each key."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ..engine.config.loading import SHIPPED_CONFIGS
from ..errors import InputError
from ..precisions import PRECISIONS
from .yaml_file import read_yaml

Options = dict[str, Any]
# The name of the stage that a file describes at its top level.
MAIN = "main"
MAX_RUNS = 10_000
MAX_VARIANTS = 100
MAX_GPUS = 64

_STAGE_KEYS = ("config", "finetune", "options", "tests", "train", "validate", "gpus")
_STUDY_KEYS = ("title", "variants", "baseline", "seeds", "precision", "stages", "tables", "published")


@dataclass(frozen=True)
class Stage:
    """A training and its tests. `options` also holds the stage's `config` or `finetune`, `train` and `validate`."""

    name: str
    options: Options
    tests: dict[str, Options]
    gpus: int | None
    start: str | None  # the stage whose checkpoint it starts from
    into: str  # the setting that receives that checkpoint


@dataclass(frozen=True)
class Study:
    path: Path
    title: str
    options: Options
    command_line: Options
    stages: list[Stage]
    variants: dict[str, Options]
    baseline: str
    seeds: list[int]
    precision: str | None
    tables: dict[str, dict[str, list[str]]]  # Each column is one measure, or the mean of several.
    source: str  # of the published figures
    published: dict[str, dict[str, float]]
    skipped: tuple[str, ...] = ()

    @property
    def step_names(self) -> list[str]:
        return [name for stage in self.stages for name in (stage.name, *stage.tests)]


def read_study(
    path_or_name: str | os.PathLike[str],
    command_line: Mapping[str, Any] | None = None,
    seeds: Sequence[int] | None = None,
    skip: Sequence[str] = (),
) -> Study:
    """`command_line` has the `--cfg-options`. `skip` names variants, stages and tests to leave out."""
    path = find_study(path_or_name)
    content = read_yaml(path)
    try:
        study = _study(path, _mapping(content, "the file"), dict(command_line or {}), seeds)
        _check_names(study)
        return _without(study, skip)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def find_study(path_or_name: str | os.PathLike[str]) -> Path:
    if Path(path_or_name).is_file():
        return Path(path_or_name)
    shipped = {path.stem: path for path in sorted(SHIPPED_CONFIGS.glob("studies/*.yaml"))}
    if (name := os.fspath(path_or_name).removesuffix(".yaml")) not in shipped:
        raise InputError(f"{path_or_name} is neither a file nor a shipped study. Those are {', '.join(shipped)}")
    return shipped[name]


def require_known(name: str, known: Collection[str], what: str) -> None:
    if name not in known:
        similar = get_close_matches(name, list(known), n=1)
        hint = f"Did you mean {similar[0]}?" if similar else f"Choose from {', '.join(known)}"
        raise InputError(f"{name!r} is not {what}. {hint}")


def _study(path: Path, content: Options, command_line: Options, seeds: Sequence[int] | None) -> Study:
    for key in content:
        require_known(key, (*_STAGE_KEYS, *_STUDY_KEYS), "a key of a study")
    variants = {
        name: _options(each, f"variant {name}") for name, each in _mapping(content.get("variants"), "variants").items()
    }
    if not 1 <= len(variants) <= MAX_VARIANTS:
        raise InputError(f"it needs from 1 to {MAX_VARIANTS} `variants`, with a name and the options of each")
    baseline = content.get("baseline", next(iter(variants)))
    require_known(str(baseline), variants, "a variant, as the baseline must be")
    if (precision := content.get("precision")) is not None:
        require_known(str(precision), PRECISIONS, "a precision")
    published = _mapping(content.get("published"), "published")
    return Study(
        path=path,
        title=str(content.get("title", path.stem)),
        options=_options(content.get("options"), "options"),
        command_line=command_line,
        stages=_stages(content),
        variants=variants,
        baseline=baseline,
        seeds=_seeds(content.get("seeds", [0]) if seeds is None else list(seeds), len(variants)),
        precision=precision,
        tables={title: _columns(each, title) for title, each in _mapping(content.get("tables"), "tables").items()},
        source=str(published.get("source", "")),
        published={name: _figures(each, name) for name, each in published.items() if name != "source"},
    )


def _stages(content: Options) -> list[Stage]:
    named = _mapping(content.get("stages"), "stages")
    main = {key: content[key] for key in _STAGE_KEYS if key in content and key != "options"}
    stages = [_stage(MAIN, main)] if main or not named else []
    for name, each in named.items():
        stage = _stage(name, _mapping(each, f"stage {name}"))
        if stage.start is not None and stage.start not in [earlier.name for earlier in stages]:
            before = ", ".join(earlier.name for earlier in stages) or "none"
            raise InputError(f"stage {name} can't start from {stage.start}: the stages before it are {before}")
        stages.append(stage)
    return stages


def _stage(name: str, content: Options) -> Stage:
    for key in content:
        require_known(key, (*_STAGE_KEYS, "from", "into"), f"a key of stage {name}")
    if "into" in content and "from" not in content:
        raise InputError(f"stage {name} has `into`, but no `from` that names the stage whose checkpoint goes there")
    if (gpus := content.get("gpus")) is not None and not (type(gpus) is int and 1 <= gpus <= MAX_GPUS):
        raise InputError(f"gpus must be a whole number from 1 to {MAX_GPUS}, not {gpus!r}")
    own = {key: content[key] for key in ("config", "finetune", "train", "validate") if key in content}
    tests = _mapping(content.get("tests"), "tests")
    return Stage(
        name=name,
        options=own | _options(content.get("options"), f"the options of stage {name}"),
        tests={test: _mapping(options, f"test {test}") for test, options in tests.items()},
        gpus=gpus,
        start=content.get("from"),
        into=str(content.get("into", "load_from")),
    )


def _options(value: Any, what: str) -> Options:
    return options_of_words(value) if isinstance(value, list) else _mapping(value, what)


def options_of_words(words: Sequence[Any]) -> Options:
    """Turns the words of a `finetune` command into options. Those before the first option are its `data`."""
    options: dict[str, list[str]] = {}
    name = "data"
    for word in map(str, words):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            options[name] = [value] if equals else []
        else:
            options.setdefault(name, []).append(word)
    return options


def _mapping(value: Any, what: str) -> Options:
    if value is not None and not isinstance(value, dict):
        raise InputError(f"{what} must have the form {{NAME: VALUE, ...}}, not {value!r:.80}")
    return value or {}


def _seeds(seeds: Any, variants: int) -> list[int]:
    if not (isinstance(seeds, list) and seeds and all(type(seed) is int and 0 <= seed < 2**31 for seed in seeds)):
        raise InputError(f"seeds must be a list of whole numbers from 0, such as [0, 1, 2], not {seeds!r:.80}")
    if len(set(seeds)) < len(seeds):
        raise InputError("a seed is there twice, and would count as two runs")
    if len(seeds) * variants > MAX_RUNS:
        raise InputError(f"it has {len(seeds) * variants} runs, and the limit is {MAX_RUNS}")
    return seeds


def _columns(table: Any, title: str) -> dict[str, list[str]]:
    if isinstance(table, list):
        return {str(measure): [str(measure)] for measure in table}
    return {
        heading: list(map(str, measures)) if isinstance(measures, list) and measures else [str(measures or heading)]
        for heading, measures in _mapping(table, f"table {title}").items()
    }


def _figures(row: Any, name: str) -> dict[str, float]:
    figures = _mapping(row, f"the published figures of {name}")
    for measure, value in figures.items():
        if type(value) not in (int, float):
            raise InputError(f"the published {measure} of {name} must be a number, not {value!r:.80}")
    return figures


def _check_names(study: Study) -> None:
    names = study.step_names
    for name in names:
        if not re.fullmatch(r"\w[\w.-]{0,59}", name):
            raise InputError(f"{name!r}: a stage or test is named with up to 60 letters, digits, '.', '-' and '_'")
        if names.count(name) > 1:
            raise InputError(f"two stages or tests are called {name}")
    for options in (study.options, study.command_line, *study.variants.values()):
        for step in (key.partition(":")[0] for key in options if ":" in key):
            require_known(step, names, "a stage or a test")


def _without(study: Study, skip: Sequence[str]) -> Study:
    for name in skip:
        require_known(name, [*study.variants, *study.step_names], "a variant, stage or test that --skip can leave out")
    if study.baseline in skip:
        raise InputError(f"--skip {study.baseline}: the baseline can't be left out")
    stages = [
        replace(stage, tests={name: test for name, test in stage.tests.items() if name not in skip})
        for stage in study.stages
        if stage.name not in skip
    ]
    if not stages:
        raise InputError("--skip leaves no stage to run")
    variants = {name: options for name, options in study.variants.items() if name not in skip}
    kept = replace(study, stages=stages, variants=variants)
    return replace(kept, skipped=tuple(name for name in study.step_names if name not in kept.step_names))
