"""Scores a predictor on samples, and summarises the records. `finetune`, its folds and `score` share it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from ..io import IGNORE, Sample
from ..io.folders import stem_without_suffix
from ..io.progress import progress_bar
from ..measures.by_volume import units_of
from ..measures.intervals import interval_by_groups
from ..report.summary import Summary
from .batch import Batch
from .prediction import Prediction
from .predictor import ImagePredictor
from .tasks import Record, Task
from .writers import Selection
from .writers.folder import OutputFolder
from .writers.sources import Source

# One scored image or volume, as JSON. It has the `image`, its `group`, the task's `record`, the `frame` that shows it
# best and, if its prediction was saved, the output `folder` and its `files` there.
Scored = Mapping[str, Any]


class Scorer:
    """Scores the samples of one input as their predictions come. A volume is scored whole, once it has all slices."""

    def __init__(self, task: Task, samples: Sequence[Sample], by_volume: bool) -> None:
        self._task, self._by_volume = task, by_volume and task.scores_volumes
        self._samples: dict[int | None, list[Sample]] = defaultdict(list)
        for sample in samples:
            self._samples[sample.frame].append(sample)
        self._scored: list[Scored] = []
        # An input may have the labels of several people.
        self._slices: dict[object, list[tuple[Sample, np.ndarray]]] = defaultdict(list)

    def add(self, frame: int | None, prediction: Prediction) -> None:
        for sample in self._samples.get(frame, ()):
            if self._by_volume:
                self._slices[sample.mask, sample.entry].append((sample, prediction.labels))
            else:
                self._scored.append(_entry(sample, self._task.score(prediction, sample)))

    def finish(self) -> list[Scored]:
        for slices in self._slices.values():
            samples, predicted = zip(*slices, strict=True)
            truth = np.stack([sample.labels(self._task.classes) for sample in samples])
            fullest = samples[int(np.count_nonzero((truth > 0) & (truth != IGNORE), axis=(1, 2)).argmax())]
            record = self._task.score_volume(np.stack(predicted), truth, fullest.container.spacing)
            self._scored.append(_entry(fullest, record))
        return self._scored


def score_samples(
    predictor: ImagePredictor, samples: Sequence[Sample], title: str, out: Path | None = None, model: Path | None = None
) -> list[Scored]:
    """Given `out`, it also writes there what `predict` would, with the file `model` as the source."""
    task, inputs, folder = predictor.task, by_input(samples), None
    by_volume = any(sample.frame is not None for sample in samples)
    scorers = {path: Scorer(task, own, by_volume) for path, own in inputs.items()}
    scored: list[Scored] = []
    with ExitStack() as stack:
        if out is not None:
            source = Source.of(model or Path("finetune"), task.description.task)
            names = {path: stem_without_suffix(path) for path in inputs}
            folder = stack.enter_context(OutputFolder(out, names, source, task.classes, Selection.of(task.description)))
        bar = stack.enter_context(progress_bar(len(samples), f"scoring {title}", "image"))
        batch = Batch(
            predictor,
            lambda path: inputs[path][0].container,
            folder,
            lambda path, result: scorers[path].add(result.plane.frame, result.prediction),
        )
        for path, done in batch.run(list(inputs)):
            saved = {"folder": out and str(out), "files": done.result().files}
            scored += [{**entry, **saved} for entry in scorers.pop(path).finish()]
            bar.update(len(inputs[path]))
    return scored


def summarise_scored(task: Task, scored: Sequence[Scored], headline: str | None = None) -> Summary:
    """The set's scores, with an interval for the `headline` measure, which is the task's own by default."""
    records, groups = [entry["record"] for entry in scored], [entry["group"] for entry in scored]
    scores = task.summarise(records)
    headline = headline if headline in scores else task.headline
    volumes = [
        {"image": PurePath(entry["image"]).name, "classes": entry["record"]["of_volume"]}
        for entry in scored
        if "of_volume" in entry["record"]
    ]
    most = 100 if headline == "BER" else 1
    return Summary(
        scores,
        headline,
        interval_by_groups(task.measure_by_weights(records, headline), groups, most) if headline in scores else None,
        count=len(records),
        groups=len(set(groups)),
        names=task.classes.names,
        meanings=task.meanings,
        lower_is_better=task.lower_is_better,
        measured_in=units_of(records) if volumes else {},
        volumes=volumes,
    )


def by_input(samples: Sequence[Sample]) -> dict[Path, list[Sample]]:
    grouped = defaultdict(list)
    for sample in samples:
        grouped[sample.image].append(sample)
    return dict(grouped)


def _entry(sample: Sample, record: Record) -> Scored:
    image = str(sample.image)
    return {"image": image, "frame": sample.frame, "group": sample.group or image, "record": record}
