"""Scores a folder of predictions against a folder of labels, an annotation file or a manifest."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..checkpoints.description import Description
from ..errors import InputError
from ..io import Layout, Manifest, MaskClasses, Sample, check_shapes, read_map
from ..io.annotations.coco import open_coco
from ..io.discover.search import find_layout
from ..io.discover.values import find_meaning
from ..io.discover.values.predictions import meaning_beside_model, meaning_of_predictions
from ..io.ledger import some_of
from ..io.parallel import map_on_all_cores
from ..io.survey import examine
from ..report.summary import Summary
from .prediction import Prediction
from .relabelling import Relabelling
from .saved import SavedResults, files_of_plane, read_prediction
from .scoring import Scored, Scorer, by_input, summarise_scored
from .tasks import Task, task_of
from .tasks.classes import ClassesTask
from .writers.objects import prediction_of

_STRETCH = "; if the model saw the images stretched to that shape, add --stretch"
# The kinds whose files have their input's size and place, so that labels can be paired with them.
_PAIRED_KINDS = ("masks", "maps", "objects", "overlays")


@dataclass(frozen=True)
class ScoreOptions:
    protocol: str = "field"
    classes: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    which: str | None = None
    stretch: bool = False
    objects: bool = False
    group: str | None = None
    stack: str | None = None


@dataclass(frozen=True)
class FolderScores:
    summary: Summary
    without_prediction: list[Path]
    notes: list[str]


@dataclass
class _Comparison:
    """The true samples, and how to `read` the prediction for each, in the `model`'s classes."""

    samples: list[Sample]
    without_prediction: list[Path]
    task: str
    truth: MaskClasses
    model: MaskClasses
    read: Callable[[Sample], Prediction]
    notes: list[str] = field(default_factory=list)


def score_folders(predictions: Path, labels: Path, options: ScoreOptions) -> FolderScores:
    """`predictions` is `predict`'s own folder, or holds any model's maps, label masks or numbered objects."""
    manifest = (
        Manifest.read(labels) if labels.is_file() and labels.suffix == ".json" and not open_coco(labels) else None
    )
    if saved := SavedResults.around(predictions):
        found = _compare_saved(saved, predictions, manifest or labels, options)
    elif manifest:
        raise InputError(
            f"{predictions}: is not from `sam-isa predict`, so give the folder of masks and not a manifest"
        )
    else:
        found = _compare_files(predictions, labels, options)
    relabelling = Relabelling.between(found.model, found.truth, as_one=len(options.classes or ()) in (1, 2))
    task = _task_for(Description(relabelling.classes, task=found.task), options.protocol)
    samples = _in_groups(found.samples, options.group) if options.group else found.samples
    by_volume = any(sample.frame is not None for sample in samples)

    def score(own: list[Sample]) -> list[Scored]:
        scorer = Scorer(task, own, by_volume)
        for frame, sample in {sample.frame: sample for sample in own}.items():
            scorer.add(frame, relabelling.apply(found.read(sample)))
        return scorer.finish()

    scored = [entry for entries in map_on_all_cores(score, by_input(samples).values()) for entry in entries]
    return FolderScores(summarise_scored(task, scored), found.without_prediction, found.notes)


def _compare_saved(saved: SavedResults, asked: Path, labels: Manifest | Path, options: ScoreOptions) -> _Comparison:
    needed = ["masks", "maps"][: 1 + (len(saved.classes) == 2)] if saved.task == "classes" else ["candidates"]
    for name, places in saved.files.items():
        if not any(place.partition("/")[0] in needed for place in places):
            raise InputError(f"{saved.folder}: its latest model wrote no {needed[0]} for {name}: add them to --write")
    if isinstance(labels, Manifest):
        samples, spare, name_of = _pair_with_manifest(saved, labels)
    else:
        samples, spare, name_of = _pair_with_folder(saved, labels, options)
    task = "objects" if options.objects and saved.task == "classes" else saved.task
    notes = []
    if isinstance(labels, Manifest) and not (options.classes or options.ignore):
        truth, labelled_as = labels.classes, labels.task
    else:
        findings = list(map_on_all_cores(lambda sample: examine(sample, check_shape=False), samples))
        meaning = meaning_beside_model(findings, options.classes, options.ignore, saved.classes, task != "classes")
        truth, labelled_as, notes = meaning.classes, meaning.task, meaning.notes
    if labelled_as == "boxes" and task == "classes":
        raise InputError(f"{samples[0].mask}: has only boxes; add --objects to score the boxes of connected regions")
    if saved.leftovers:
        notes.append(f"Left out, as another model or other options made them: {_counted(saved.leftovers)}.")
    if saved.edited:
        notes.append(f"Edited since they were predicted, so not the model's own: {_counted(saved.edited)}.")

    def read(sample: Sample) -> Prediction:
        files = files_of_plane(saved.folder, saved.files[name_of[sample.image]], sample.frame)
        if asked.absolute().name == "masks" and "masks" in files:  # Whoever names this folder means the masks alone.
            files.pop("maps", None)
        prediction = read_prediction(files, saved.classes, sample.frame)
        return prediction if task == saved.task else prediction.with_regions_as_objects()

    return _Comparison(samples, spare, "boxes" if labelled_as == "boxes" else task, truth, saved.classes, read, notes)


def _pair_with_manifest(saved: SavedResults, manifest: Manifest) -> tuple[list[Sample], list[Path], dict[Path, str]]:
    """Returns the predicted samples, the images without a prediction, and the name of each image's results."""
    listed = {path.resolve(): samples for path, samples in by_input(manifest.pairs).items()}
    samples, name_of = [], {}
    for name in saved.files:
        if (own := listed.pop(Path(saved.inputs[name]).resolve(), None)) is None:
            raise InputError(f"{saved.folder}: the image of {name}, {saved.inputs[name]}, is not in the manifest")
        samples += own
        name_of[own[0].image] = name
    return samples, sorted(listed), name_of


def _pair_with_folder(
    saved: SavedResults, labels: Path, options: ScoreOptions
) -> tuple[list[Sample], list[Path], dict[Path, str]]:
    """The same, where a predicted file stands in for each image."""
    files = {name: files_of_plane(saved.folder, places, None) for name, places in saved.files.items()}
    kind = next((kind for kind in _PAIRED_KINDS if all(kind in own for own in files.values())), None)
    if kind is None:
        raise InputError(
            f"{saved.folder}: has no overlays to pair labels with: add them to --write, or give a manifest"
        )
    name_of = {own[kind]: name for name, own in files.items()}
    objects = options.objects or saved.task != "classes"
    layout = _pair(saved.folder / kind, labels, replace(options, objects=objects, stack="depth"), name_of.keys())
    return layout.pairs, layout.spare, name_of


def _compare_files(predictions: Path, labels: Path, options: ScoreOptions) -> _Comparison:
    """Another program's files say nothing of themselves, so their values are interpreted as a data set's are."""
    layout = _pair(predictions, labels, options)
    samples = layout.pairs
    findings = list(map_on_all_cores(lambda sample: examine(sample, check_shape=False), samples))
    if options.objects:
        true = find_meaning(findings, options.classes, options.ignore, objects=True)
        predicted = list(map_on_all_cores(lambda sample: examine(_as_mask(sample), check_shape=False), samples))
        model = find_meaning(predicted, objects=True).classes

        def read_objects(sample: Sample) -> Prediction:
            return prediction_of(_as_mask(sample).objects(model))

        return _Comparison(samples, layout.spare, true.task, true.classes, model, read_objects)
    meaning = meaning_of_predictions(list(map(_as_mask, samples)), findings, options.classes, options.ignore)

    def read(sample: Sample) -> Prediction:
        if meaning.of_predictions is None:
            levels = read_map(sample.image, meaning.white)
            return Prediction((levels >= 128).view(np.uint8), levels / np.float32(255))
        found = _as_mask(sample).labels(meaning.of_predictions)
        return Prediction(found, (found == 1).astype(np.float32))

    return _Comparison(samples, layout.spare, "classes", meaning.classes, meaning.classes, read, meaning.notes)


def _pair(predictions: Path, labels: Path, options: ScoreOptions, only: Collection[Path] | None = None) -> Layout:
    layout = find_layout(
        predictions,
        options.which,
        labels=labels,
        objects=options.objects,
        stack=options.stack,
        of_predictions=True,
        only=only,
    )
    if not options.stretch:
        check_shapes(layout.pairs, _STRETCH)
    return layout


def _as_mask(sample: Sample) -> Sample:
    """The prediction that stands in for a sample's image, as a mask to be read."""
    return Sample(sample.image, sample.image, frame=sample.frame)


def _task_for(description: Description, protocol: str) -> Task:
    if protocol == "field":
        return task_of(description)
    if description.task != "classes" or len(description.classes) > 2:
        raise InputError(f"the protocol {protocol!r} is for the probability maps of two classes")
    return ClassesTask(description, protocol)


def _in_groups(samples: Sequence[Sample], pattern: str) -> list[Sample]:
    root = Path(os.path.commonpath([sample.image.absolute().parent for sample in samples])).as_posix() + "/"
    try:
        matches = [re.search(pattern, sample.image.absolute().as_posix().removeprefix(root)) for sample in samples]
    except re.error as error:
        raise InputError(f"--group {pattern}: is no regular expression: {error}") from None
    return [replace(one, group=match[0]) if match else one for one, match in zip(samples, matches, strict=True)]


def _counted(names: Sequence[str]) -> str:
    return f"{len(names)} ({some_of(names)})"
