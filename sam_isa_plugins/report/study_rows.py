"""A study's results as rows of plain text, which each format then escapes in its own way."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Results = dict[str, Any]

# These follow from a model's shape, so they have no spread.
COUNTS = ("parameters", "trained_parameters", "FLOPs")
_MOST_COLUMNS = 7
_NOTHING = "–"


@dataclass(frozen=True)
class Table:
    title: str
    heading: list[str]
    groups: list[list[list[str]]]  # the rows of the variants, of their differences, and of published figures


def is_count(measure: str) -> bool:
    return measure.rpartition("/")[2] in COUNTS


def tables_of(results: Results) -> Iterator[Table]:
    """A table that is too wide for a page is continued in the next."""
    for title, columns in (results["tables"] or {"": {}}).items():
        items = list(columns.items())
        width = math.ceil(len(items) / math.ceil(len(items) / _MOST_COLUMNS)) if items else 1
        for start in range(0, max(len(items), 1), width):
            yield _table(results, "" if start else title, dict(items[start : start + width]))


def notes_of(results: Results) -> list[str]:
    seeds, published = len(results["seeds"]), results["published"]
    notes = [f"Mean ± standard deviation over {seeds} seeds." if seeds > 1 else "One seed, so there are no intervals."]
    if seeds > 1 and len(results["variants"]) > 1:
        notes.append("Differences are paired by seed, with 95 % intervals that are not corrected for their number.")
    if published["figures"]:
        source = f" of {published['source']}" if published["source"] else ""
        notes.append(f"Rows marked as published are the figures{source}, and were not measured here.")
    for run in results["runs"]:
        notes += [
            f"{run['variant']}, seed {run['seed']}: the {step} failed: {cause}"
            for step, cause in run["failures"].items()
        ]
    measured = results["variants"][results["baseline"]]
    named = [*(measure for table in results["tables"].values() for measure in table.values())]
    named += [measure for figures in published["figures"].values() for measure in figures if not results["skipped"]]
    is_finished = all(run["status"] == "finished" for run in results["runs"])
    if is_finished and (unknown := [measure for measure in dict.fromkeys(named) if measure not in measured]):
        notes.append(f"No run gave {', '.join(unknown)}. results.csv lists the measures that there are.")
    return notes


def _table(results: Results, title: str, columns: dict[str, str]) -> Table:
    variants, baseline, measures = results["variants"], results["baseline"], list(columns.values())
    decimals = {
        measure: _decimals([of.get(measure, {}).get("mean") for of in variants.values()]) for measure in measures
    }
    means, differences = [], []
    for name, of in variants.items():
        statuses = [run["status"] for run in results["runs"] if run["variant"] == name]
        absent = "failed" if "failed" in statuses else _NOTHING
        cells = [_mean(of.get(measure), decimals[measure], is_count(measure)) or absent for measure in measures]
        means.append([name, _count_of_runs(statuses), *cells])
        if name != baseline and measures:
            cells = [_difference(of.get(measure), decimals[measure], is_count(measure)) for measure in measures]
            differences.append([f"{name} − {baseline}", "", *cells])
    figures = results["published"]["figures"]
    in_table = [of[measure] for of in figures.values() for measure in measures if measure in of]
    published = [
        [f"{name} (published)", "", *(_published(of, measure, in_table) for measure in measures)]
        for name, of in figures.items()
        if of.keys() & measures
    ]
    return Table(title, ["", "runs", *columns], [group for group in (means, differences, published) if group])


def _count_of_runs(statuses: list[str]) -> str:
    finished, failed = statuses.count("finished"), statuses.count("failed")
    if finished == len(statuses):
        return str(finished)
    return f"{finished} of {len(statuses)}{f', {failed} failed' if failed else ''}"


def _decimals(means: list[float | None]) -> int:
    """Four significant digits for the column's largest mean."""
    largest = max((abs(mean) for mean in means if mean), default=1)
    return max(3 - math.floor(math.log10(largest)), 0) if largest >= 1 else max(2 - math.floor(math.log10(largest)), 4)


def _mean(score: dict[str, Any] | None, decimals: int, is_a_count: bool) -> str | None:
    if not score or score["mean"] is None:
        return None
    if is_a_count:
        return with_unit(score["mean"])
    spread = "" if score["sd"] is None else f" ± {score['sd']:.{decimals}f}"
    known = sum(value is not None for value in score["values"])
    return _signed(f"{score['mean']:.{decimals}f}{spread}") + (
        f" (n = {known})" if known < len(score["values"]) else ""
    )


def _difference(score: dict[str, Any] | None, decimals: int, is_a_count: bool) -> str:
    if not score or score["difference"] is None:
        return _NOTHING
    if is_a_count:
        return _signed(f"{'+' if score['difference'] > 0 else ''}{with_unit(score['difference'])}")
    interval = " [{:+.{n}f}, {:+.{n}f}]".format(*score["interval"], n=decimals) if score["interval"] else ""
    pairs = f" (n = {score['pairs']})" if score["pairs"] < len(score["values"]) else ""
    return _signed(f"{score['difference']:+.{decimals}f}{interval}") + pairs


def _published(row: dict[str, float], measure: str, in_table: list[float]) -> str:
    """YAML drops final zeros, so a figure gets as many decimals as the longest of its size in the table."""
    if measure not in row:
        return _NOTHING
    if is_count(measure):
        return with_unit(row[measure])
    alike = [f"{value:.8f}".rstrip("0") for value in in_table if (abs(value) < 1) == (abs(row[measure]) < 1)]
    return _signed(f"{row[measure]:.{max(len(text.partition('.')[2]) for text in alike)}f}")


def with_unit(count: float) -> str:
    for unit, size in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if abs(count) >= size:
            return f"{count / size:.4g} {unit}"
    return f"{count:.0f}"


def _signed(number: str) -> str:
    return number.replace("-", "−")
