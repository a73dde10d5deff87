"""Chooses the images that a report shows, and draws them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..io import Sample
from ..io.labels.colours import class_colours
from ..measures.outcomes import FALSE_ALARM
from ..report.page import Example, Gallery
from .saved import files_of_plane, read_prediction
from .scoring import Scored
from .tasks import Task

_MOST_IN_A_SECTION = 6


def choose_examples(
    task: Task, scored: Sequence[Scored], samples: Sequence[Sample], headline: str | None = None
) -> Gallery:
    """The best and the worst of the images that have something in them, and false alarms on the others.

    `scored` must come from `score_samples` with an output folder, since the predictions are read back from there.
    """
    headline = headline if headline in task.summarise([entry["record"] for entry in scored]) else task.headline
    sample_of = {(str(sample.image), sample.frame): sample for sample in samples}

    def score_of(entry: Scored) -> float:
        return task.measure_by_weights([entry["record"]], headline)(np.ones(1))

    def draw(entry: Scored) -> Example:
        sample = sample_of[entry["image"], entry["frame"]]
        files = files_of_plane(Path(entry["folder"]), entry["files"], sample.frame)
        prediction = read_prediction(files, task.classes, sample.frame)
        panels = task.compare(sample.pixels(task.description.intensity.for_display), prediction, sample)
        name = sample.image.name + ("" if sample.frame is None else f", slice {sample.frame}")
        return Example(name, score_of(entry), panels)

    ranked = [entry for entry in scored if task.shows_something(entry["record"]) and not np.isnan(score_of(entry))]
    ranked.sort(key=score_of, reverse=headline not in task.lower_is_better)
    half = (len(ranked) + 1) // 2
    sections = {
        "Best images": ranked[:half],
        "Worst images": ranked[half:][::-1],
        "False alarms": [entry for entry in scored if entry["record"].get("outcome") == FALSE_ALARM],
    }
    colours = list(zip(task.classes.names, class_colours(task.classes), strict=True))
    return Gallery(
        {heading: list(map(draw, entries[:_MOST_IN_A_SECTION])) for heading, entries in sections.items()},
        headline,
        dict(colours[task.classes.has_background :]),
        task.error_colours,
    )
