"""A study's one figure: for each measure, the variants' scores and below them their differences from the baseline."""

import math
import textwrap
import warnings
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from ..io.atomic import open_atomically
from .study_rows import Results, is_count

_ACROSS, _MOST_MEASURES = 4, 24


def write_figure(results: Results, path: Path) -> None:
    # Names are text, whatever dollar signs they hold, and may have letters that the font lacks.
    with rc_context({"text.parse_math": False, "font.size": 9}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        with open_atomically(path, "wb") as file:
            _figure(results).savefig(file, format="png", dpi=110)


def _figure(results: Results) -> Figure:
    variants, baseline = results["variants"], results["baseline"]
    headings = {
        measure: f"{title}: {heading}" if title and len(results["tables"]) > 1 else heading
        for title, table in results["tables"].items()
        for heading, measure in table.items()
        if measure in variants[baseline] and not is_count(measure)
    }
    measures = list(headings)[:_MOST_MEASURES]
    published = {name: of for name, of in results["published"]["figures"].items() if of.keys() & measures}
    others = [name for name in variants if name != baseline]
    labels = [[*variants, *(f"{name} (published)" for name in published)], [f"{name} − {baseline}" for name in others]]
    labels = [names for names in labels if names]
    across, down = max(min(len(measures), _ACROSS), 1), max(math.ceil(len(measures) / _ACROSS), 1)
    heights = [0.3 * len(names) + 0.2 for names in labels] * down
    figure = Figure(figsize=(max(2.7 * across + 2, 7), sum(heights) + 0.55 * len(heights) + 0.6), layout="constrained")
    legend = "Dots are seeds. Black marks are means, with the 95 % interval of a paired difference."
    figure.suptitle(f"{_short(results['title'], 90)}\n{legend if measures else 'No run has given a score.'}")
    grid = figure.add_gridspec(len(heights), across, height_ratios=heights)
    for index, measure in enumerate(measures):
        row, column = divmod(index, across)
        panels = [figure.add_subplot(grid[row * len(labels) + part, column]) for part in range(len(labels))]
        for axes, names in zip(panels, labels, strict=True):
            axes.set_yticks(range(len(names)), ["" if column else _short(name, 40) for name in names])
            axes.set_ylim(len(names) - 0.5, -0.5)
            axes.locator_params("x", nbins=4)
        panels[0].set_title(textwrap.fill(_short(headings[measure], 70), 36), fontsize=9)
        scores = {name: of[measure] for name, of in variants.items()}
        _draw_scores(panels[0], list(scores.values()), [of.get(measure) for of in published.values()])
        if others:
            _draw_differences(panels[1], [scores[name] for name in others], scores[baseline])
    return figure


def _draw_scores(axes: Any, scores: list[dict[str, Any]], published: list[float | None]) -> None:
    for row, score in enumerate(scores):
        _draw_seeds(axes, row, [value for value in score["values"] if value is not None], score["mean"])
    for row, value in enumerate(published, start=len(scores)):
        if value is not None:
            axes.plot(value, row, "D", markerfacecolor="none", color="C1")


def _draw_differences(axes: Any, scores: list[dict[str, Any]], baseline: dict[str, Any]) -> None:
    axes.axvline(0, color="grey", linewidth=1)
    for row, score in enumerate(scores):
        pairs = zip(score["values"], baseline["values"], strict=True)
        _draw_seeds(axes, row, [a - b for a, b in pairs if a is not None and b is not None], score["difference"])
        if score["interval"]:
            axes.plot(score["interval"], [row, row], "|-", color="black")


def _draw_seeds(axes: Any, row: int, values: list[float], mean: float | None) -> None:
    if mean is not None:
        axes.plot(values, [row + 0.25] * len(values), ".", color="C0", alpha=0.6)
        axes.plot(mean, row, "o", color="black", markersize=5)


def _short(text: str, length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length - 1]}…"
