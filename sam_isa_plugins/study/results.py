"""Gathers the runs' scores into means, deviations and paired differences, in the form of `results.json`."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from scipy.special import stdtrit

from .definition import MAIN, Study
from .plan import Run

Values = Sequence[float | None]


def summarise(study: Study, runs: Sequence[Run], work_dir: Path) -> dict[str, Any]:
    scores: dict[tuple[str, int], dict[str, float | None]] = {}
    by_step: dict[str, dict[str, list[str]]] = {name: {} for name in study.step_names}
    for run in runs:
        scores[run.variant, run.seed] = {}
        for task in run.tasks:
            result = task.result or {}
            for name, value in (result.get("scores", {}) | result.get("costs", {})).items():
                measure = _measure_name(task.step.name, name)
                scores[run.variant, run.seed][measure] = value
                by_step[task.step.name][name] = [measure]

    tables = _without_skipped(study) or {"" if name == MAIN else name: columns for name, columns in by_step.items()}
    columns = {
        title: {heading: _column_key(heading, of) for heading, of in table.items()} for title, table in tables.items()
    }
    for of_run in scores.values():
        for table in tables.values():
            for heading, measures in table.items():
                parts = [value for measure in measures if (value := of_run.get(measure)) is not None]
                if len(parts) == len(measures) > 1:
                    of_run[heading] = fmean(parts)

    def values(variant: str, measure: str) -> Values:
        return [scores[variant, seed].get(measure) for seed in study.seeds]

    measures = list(dict.fromkeys(measure for of_run in scores.values() for measure in of_run))
    variants = {variant: {name: describe(values(variant, name)) for name in measures} for variant in study.variants}
    for variant in study.variants.keys() - {study.baseline}:
        for name in measures:
            variants[variant][name] |= paired_difference(values(variant, name), values(study.baseline, name))
    return {
        "title": study.title,
        "baseline": study.baseline,
        "seeds": study.seeds,
        "variants": variants,
        "tables": {title: table for title, table in columns.items() if table},
        "published": {"source": study.source, "figures": study.published},
        "skipped": list(study.skipped),
        "runs": [_describe_run(run, work_dir) for run in runs],
    }


def describe(values: Values) -> dict[str, Any]:
    known = [value for value in values if value is not None]
    return {"values": list(values), "mean": fmean(known) if known else None, "sd": stdev(known) if known[1:] else None}


def paired_difference(values: Values, baseline: Values) -> dict[str, Any]:
    """The mean difference over the seeds that have both values, and its 95 % interval by Student's t."""
    differences = [a - b for a, b in zip(values, baseline, strict=True) if a is not None and b is not None]
    count = len(differences)
    if count < 2:
        return {"difference": differences[0] if differences else None, "interval": None, "pairs": count}
    mean, margin = fmean(differences), float(stdtrit(count - 1, 0.975)) * stdev(differences) / count**0.5
    return {"difference": mean, "interval": [mean - margin, mean + margin], "pairs": count}


def _measure_name(step: str, score: str) -> str:
    return score if step == MAIN or score.startswith(f"{step}/") else f"{step}/{score}"


def _column_key(heading: str, measures: list[str]) -> str:
    """The mean of several measures is a measure of its own, under its column's heading."""
    return measures[0] if len(measures) == 1 else heading


def _without_skipped(study: Study) -> dict[str, dict[str, list[str]]]:
    skipped = tuple(f"{name}/" for name in study.skipped)
    return {
        title: {heading: of for heading, of in table.items() if not any(name.startswith(skipped) for name in of)}
        for title, table in study.tables.items()
    }


def _describe_run(run: Run, work_dir: Path) -> dict[str, Any]:
    return {
        "number": run.number,
        "variant": run.variant,
        "seed": run.seed,
        "status": run.status,
        "failures": {task.step.title: task.failure for task in run.tasks if task.failure},
        "folders": {task.step.title: task.folder.relative_to(work_dir).as_posix() for task in run.tasks},
    }
