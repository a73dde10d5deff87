"""From the folders and options that a user gives to a manifest: first the files, then their values, then the split."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError
from .data_options import DataOptions
from .discover.layout import Layout
from .discover.search import find_layout
from .intensity import Intensity
from .labels.classes import MaskClasses, parse_value, spell_value
from .labels.codes import code_of
from .ledger import Item, Ledger
from .manifest import Manifest
from .sample import Sample
from .splits import divide
from .survey import Survey, survey

Splits = dict[str, list[Sample]]  # train, val, and each test set


@dataclass(frozen=True)
class Inspection:
    manifest: Manifest
    survey: Survey
    validation: str  # where it comes from
    used: list[str]  # which folders are paired
    ledger: Ledger
    # Validation and test samples, each with the training sample that it repeats, or None if a start model has seen it.
    leaks: list[tuple[Sample, Sample | None]]
    remarks: list[str]

    @property
    def left_out(self) -> list[str]:
        return self.ledger.lines()

    @property
    def digests(self) -> dict[Sample, str]:
        """A short hash of each sample's pixels, by which a model remembers what it has seen."""
        return self.survey.digests


def inspect_data(
    options: DataOptions, seen: frozenset[str] = frozenset(), start: MaskClasses | None = None
) -> Inspection:
    """Finds the samples, decodes them all, settles what their values mean and draws a validation split.

    For a run that goes on from a model, `seen` are the digests of what that has trained on, and `start` its classes.
    """
    options = options.with_absolute_paths()
    options.check()
    stored, ledger = _stored_manifest(options), Ledger()
    splits, used = (dict(stored.splits), []) if stored else _find_splits(options, ledger)
    validation = "from the manifest" if stored else "from the set's validation split"
    if place := options.val or options.val_images:
        layout = _search(place, options.val_masks, options)
        ledger.leave_out((item for one in splits["val"] for item in one.items), "of the set's own validation split")
        ledger.add(layout.ledger)
        splits["val"], validation = layout.pairs if options.val_masks else layout.one_set(), f"from {place}"
        used += layout.used
    if not splits["train"]:
        source = options.images or ", ".join(options.data or ())
        raise InputError(f"{source}: holds no training split; to train on another, name its folder")
    _require_apart(splits)
    if not options.skip_unused_labels:
        ledger.require_no_lost_labels("--skip-unused-labels")

    samples = [sample for samples in splits.values() for sample in samples]
    found = _survey(samples, options, stored, start)
    _account_for_contents(ledger, found)

    roots = [stored.root] if stored else [Path(path) for path in options.data or [str(options.images)]]
    division = divide(splits, found, options.group, [*roots, *([Path(place)] if place else [])], seen)
    root = _common_root(roots if options.data else [], samples)
    intensity = found.intensity_of(division.splits["train"])
    manifest = Manifest(root, division.splits, found.classes, found.shares, intensity, found.task)
    remarks = [*division.remarks, *found.remarks]
    return Inspection(manifest, found, division.drawn or validation, used, ledger, division.leaks, remarks)


def _stored_manifest(options: DataOptions) -> Manifest | None:
    if not options.data or not Path(options.data[0]).is_file():
        return None
    if options.data[1:] or options.masks:
        raise InputError(f"{options.data[0]}: a manifest lists its pairs, so it takes no further folder and no --masks")
    return Manifest.read(Path(options.data[0]))


def _find_splits(options: DataOptions, ledger: Ledger) -> tuple[Splits, list[str]]:
    """The splits of all folders joined, and the lines that say what was paired."""
    folders = list(dict.fromkeys(options.data or [str(options.images)]))
    layouts = [_search(folder, options.masks if options.images else None, options) for folder in folders]
    splits = {
        "train": list(dict.fromkeys(sample for layout in layouts for sample in layout.train)),
        "val": list(dict.fromkeys(sample for layout in layouts for sample in layout.val)),
    }
    names = [name for layout in layouts for name in layout.tests]
    for layout in layouts:
        ledger.add(layout.ledger)
        for name, samples in layout.tests.items():
            is_unique = names.count(name) == 1
            splits[name if is_unique else os.path.relpath(layout.root / name, os.path.commonpath(folders))] = samples
    return splits, [line for layout in layouts for line in layout.used]


def _search(folder: str, labels: str | None, options: DataOptions) -> Layout:
    return find_layout(
        folder,
        None if labels or options.images else options.masks,
        labels=labels,
        objects=bool(options.objects),
        skip_unlabelled=bool(options.skip_unlabelled),
        stack=options.stack,
        are_grouped=bool(options.group),
    )


def _survey(samples: list[Sample], options: DataOptions, stored: Manifest | None, start: MaskClasses | None) -> Survey:
    """What a manifest has settled stays so, unless an option says otherwise."""
    intensity, classes, ignore = stored.intensity if stored else Intensity(), None, options.ignore
    if options.channels and tuple(options.channels) != intensity.channels:
        intensity = Intensity(tuple(options.channels))
    if stored and options.classes:
        ignore = ignore or [str(spell_value(value)) for value in stored.classes.ignore]
    elif stored:
        classes, ignore = _ignoring(stored.classes, ignore or ()), None
    objects = bool(options.objects or (stored and stored.task != "classes"))
    found = survey(samples, options.classes, ignore, intensity, classes, objects, start)
    if sum(share > 0 for share in found.shares) < 2 and found.empty_count == found.pair_count:
        raise InputError(f"{samples[0].label_path.parent}: no mask has any foreground")
    return found


def _ignoring(classes: MaskClasses, words: Sequence[str]) -> MaskClasses:
    """A manifest's classes with further values to ignore. A class that has no value left is dropped."""
    if not words:
        return classes
    by_category = {name: value for value, name in enumerate(classes.categories, 1)}
    added = [parse_value(by_category.get(word, word)) for listed in words for word in listed.split(",")]
    codes = set(map(code_of, added))
    values = [[one for one in classes.values_of(label) if code_of(one) not in codes] for label in range(len(classes))]
    kept = [label for label, own in enumerate(values) if own]
    return replace(
        classes,
        names=tuple(classes.names[label] for label in kept),
        values=tuple(values[label][0] for label in kept),
        aliases=tuple(tuple(values[label][1:]) for label in kept),
        palette=classes.palette and tuple(classes.palette[label] for label in kept),
        other=kept.index(classes.other) if classes.other in kept else None,
        ignore=tuple({code_of(value): value for value in (*classes.ignore, *added)}.values()),
    )


def _account_for_contents(ledger: Ledger, found: Survey) -> None:
    """Enters what only reading the files has shown."""
    items = dict.fromkeys(item for sample in found.pixels for item in sample.items)
    series = {sample.image for sample in found.pixels if sample.frame == 0 and sample.image.is_dir()}
    ledger.use(item for item in items if item.entry or item.path not in series)  # A series counts by its files.
    ledger.use(found.read_files)
    ledger.used_shapes += found.shape_count
    for skipped in found.skipped:
        ledger.leave_out([Item(skipped.file, skipped.entry)], f"skipped: {skipped.reason}")
    for sample in found.pixels:
        if not sample.frame and (unread := sample.container.left_out):
            ledger.leave_out([Item(sample.image, unread)], "part unread")


def _require_apart(splits: Splits) -> None:
    trained_on = {(sample.image.resolve(), sample.frame) for sample in splits["train"]}
    if shared := [sample for sample in splits["val"] if (sample.image.resolve(), sample.frame) in trained_on]:
        raise InputError(f"{shared[0]} is both a training and a validation image. Leave --val out to hold some back")


def _common_root(roots: Sequence[Path], samples: Sequence[Sample]) -> Path:
    folders = {*roots, *(path.parent for sample in samples for path in (sample.image, sample.label_path))}
    try:
        return Path(os.path.commonpath(list(folders)))
    except ValueError:  # They are on several of Windows's drives.
        return min(folders)
