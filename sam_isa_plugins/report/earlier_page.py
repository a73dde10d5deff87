"""The report from plain scores and mask files, for callers that have no `Summary` and `Gallery` yet."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..io import Sample, read_image, read_labels
from ..measures import LOWER_IS_BETTER, MEASURES
from . import page
from .panels import compare_labels, error_colours
from .summary import Summary


@dataclass(frozen=True)
class Example:
    name: str
    pair: Sample
    predicted: Path
    score: float


def write_report(
    path: Path, *, scores: Any, best: Any, worst: Any, classes: Any, intensity: Any, ranked_by: str, **rest: Any
) -> None:
    def drawn(example: Example) -> page.Example:
        labels = example.pair.labels(classes), read_labels(example.predicted, classes)
        panels = compare_labels(read_image(example.pair.image, intensity), *labels, classes)
        return page.Example(example.name, example.score, panels)

    about = {"names": classes.names, "meanings": dict.fromkeys(MEASURES, ""), "lower_is_better": LOWER_IS_BETTER}
    sections = {"Best images": list(map(drawn, best)), "Worst images": list(map(drawn, worst))}
    summaries = {name: Summary(row, ranked_by, **about) for name, row in scores.items()}
    page.write_report(
        path, summaries=summaries, gallery=page.Gallery(sections, ranked_by, {}, error_colours(classes)), **rest
    )
