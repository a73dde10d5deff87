"""Scores a predictor on samples, and summarises the records. `finetune`, its folds, `score` and the metric share it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ..checkpoints.description import Description
from ..io import MaskClasses, Sample
from ..io.progress import progress_bar
from ..measures import summarise, summarise_classes
from ..measures.intervals import interval_by_groups
from ..report.summary import Summary
from .prediction import Prediction
from .predictor import ImagePredictor
from .prefetch import is_large, prefetched
from .saved import READABLE
from .tasks import Record, Task, task_of
from .writers import kinds_for
from .writers.draft import Result
from .writers.folder import OutputFolder
from .writers.sources import Source

# One scored image, as JSON: its `image`, its `group`, the task's `record`, and the `files` of its prediction by kind.
Scored = Mapping[str, Any]


def score_samples(
    predictor: ImagePredictor, samples: Sequence[Sample], title: str, out: Path | None = None, model: Path | None = None
) -> list[Scored]:
    """Given `out`, it also writes there what `predict` would, with the file `model` as the source."""
    task, folder = predictor.task, None

    def finish(sample: Sample, pixels: np.ndarray, predicted: Callable[[], Prediction]) -> Scored:
        prediction, files = predicted(), {}
        if folder is not None:
            with folder.committing(folder.draft(sample.image)) as draft:
                folder.write(draft, Result(task, pixels, prediction))
            files = {place.partition("/")[0]: folder.folder / place for place in draft.files}
        return as_scored(sample, task.score(prediction, sample), files)

    with ExitStack() as stack:
        if out is not None:
            inputs = {sample.image: sample.image.stem for sample in samples}
            source = Source.of(model or Path("finetune"), predictor.description.task)
            folder = stack.enter_context(OutputFolder(out, inputs, source, task.classes, kinds_for(task.description)))
        bar, scored = stack.enter_context(progress_bar(len(samples), f"scoring {title}", "image")), []
        for _, outcome in prefetched(
            samples,
            lambda sample: sample.pixels(predictor.intensity),
            lambda _, pixels: predictor.start(pixels),
            finish,
            predictor.images_in_flight,
            lambda sample: is_large(sample.image),
        ):
            scored.append(outcome.result())
            bar.update()
    return scored


def as_scored(sample: Sample, record: Record, files: Mapping[str, Path] | None = None) -> Scored:
    return {
        "image": str(sample.image),
        "group": sample.group or str(sample.image),
        "record": record,
        "files": {kind: str(path) for kind, path in (files or {}).items() if kind in READABLE},
    }


def summarise_scored(task: Task, scored: Sequence[Scored], headline: str | None = None) -> Summary:
    """The set's scores, with an interval for the `headline` measure, which is the task's own by default."""
    records, groups = [entry["record"] for entry in scored], [entry["group"] for entry in scored]
    scores, headline = task.summarise(records), headline or task.headline
    interval = interval_by_groups(task.measure_by_weights(records, headline), groups) if headline in scores else None
    about = task.classes.names, task.meanings, task.lower_is_better
    return Summary(scores, headline, interval, len(records), len(set(groups)), *about)


def score_against_pair(prediction: Prediction, pair: Sample, classes: MaskClasses) -> Record:
    return task_of(Description(classes)).score(prediction, pair)


def summarise_records(records: Sequence[Record], names: Sequence[str], protocol: str = "field") -> dict[str, float]:
    return summarise_classes(records, names) if len(names) > 2 else summarise(records, protocol)
