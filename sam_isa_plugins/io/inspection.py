"""From the folders and options that a user gives to a manifest: first the files, then their values, then the split."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError
from .discover.search import find_layout
from .intensity import Intensity
from .ledger import Ledger
from .manifest import Manifest, absolute
from .sample import Sample
from .splits import find_families, hold_out
from .survey import Survey, survey

VALIDATION_SHARE = 0.15

Splits = dict[str, list[Sample]]  # train, val, and each test set


@dataclass(frozen=True)
class DataOptions:
    """The options as the command line has them. `data` is folders, or one manifest."""

    data: list[str] | None = None
    images: str | None = None
    masks: str | None = None
    val: str | None = None
    val_images: str | None = None
    val_masks: str | None = None
    channels: list[int] | None = None
    classes: list[str] | None = None
    ignore: list[str] | None = None
    group: str | None = None
    objects: bool | None = None

    def with_absolute_paths(self) -> "DataOptions":
        def whole(path: str | None) -> str | None:
            return path and str(absolute(path))

        return replace(
            self,
            data=[str(absolute(path)) for path in self.data] if self.data else None,
            images=whole(self.images),
            masks=whole(self.masks) if self.images else self.masks,
            val=whole(self.val),
            val_images=whole(self.val_images),
            val_masks=whole(self.val_masks),
        )

    def check(self) -> None:
        if bool(self.data) == bool(self.images) or (self.images and not self.masks):
            raise InputError("give a folder or a manifest, or both --images and --masks")
        if bool(self.val_images) != bool(self.val_masks) or (self.val and self.val_images):
            raise InputError("give --val, or both --val-images and --val-masks")


@dataclass(frozen=True)
class Inspection:
    manifest: Manifest
    survey: Survey
    validation: str  # where it comes from
    used: list[str]  # which folders are paired
    ledger: Ledger
    leaks: list[tuple[Path, Path]]  # validation and test images, each with the training image that it repeats

    @property
    def left_out(self) -> list[str]:
        return self.ledger.lines()

    @property
    def digests(self) -> dict[Sample, str]:
        """A short hash of each sample's pixels, by which a model remembers what it has seen."""
        prints = self.survey.fingerprints
        return {one: hashlib.sha256(prints[one.image].tobytes()).hexdigest()[:16] for one in self.manifest.pairs}


def inspect_data(options: DataOptions, seen: frozenset[str] = frozenset()) -> Inspection:
    """Finds the samples, decodes them all, settles what their values mean and draws a validation split."""
    options = options.with_absolute_paths()
    options.check()
    stored, ledger = _stored_manifest(options), Ledger()
    splits, used = (dict(stored.splits), []) if stored else _find_splits(options, ledger)
    validation = "from the manifest" if stored else "from the set's validation split"
    if place := options.val or options.val_images:
        layout = find_layout(place, None if options.images else options.masks, labels=options.val_masks)
        ledger.leave_out((item for one in splits["val"] for item in one.items), "of the set's own validation split")
        ledger.add(layout.ledger)
        splits["val"], validation = layout.pairs if options.val_masks else layout.one_set(), f"from {place}"
        used += layout.used
    if not splits["train"]:
        source = options.images or ", ".join(options.data or ())
        raise InputError(f"{source}: holds no training split; to train on another, name its folder")
    _require_apart(splits)

    samples = [sample for samples in splits.values() for sample in samples]
    intensity = Intensity(tuple(options.channels)) if options.channels else stored.intensity if stored else Intensity()
    classes = stored.classes if stored and not (options.classes or options.ignore) else None
    found = survey(samples, options.classes, options.ignore, intensity, classes)
    if sum(share > 0 for share in found.shares) < 2 and found.empty_count == found.pair_count:
        raise InputError(f"{samples[0].label_path.parent}: no mask has any foreground")

    families = find_families(found.fingerprints, found.fingerprints)
    if not splits["val"]:
        # Where all images are alike, as in a drawn set, only their names can keep them apart.
        apart = families if len({families[pair.image] for pair in splits["train"]}) > 1 else None
        splits |= {part: hold_out(splits["train"], part, VALIDATION_SHARE, 0, apart) for part in ("train", "val")}
        validation = "held out of the training images"
    trained_on = {families[pair.image]: pair.image for pair in reversed(splits["train"])}
    scored = [pair for name, pairs in splits.items() if name != "train" for pair in pairs]
    leaks = [(pair.image, trained_on[families[pair.image]]) for pair in scored if families[pair.image] in trained_on]

    roots = [stored.root] if stored else [Path(path) for path in options.data or ()]
    manifest = Manifest(_common_root(roots, samples), splits, found.classes, found.shares, found.intensity)
    return Inspection(manifest, found, validation, used, ledger, leaks)


def _stored_manifest(options: DataOptions) -> Manifest | None:
    if not options.data or not Path(options.data[0]).is_file():
        return None
    if options.data[1:] or options.masks:
        raise InputError(f"{options.data[0]}: a manifest lists its pairs, so it takes no further folder and no --masks")
    return Manifest.read(Path(options.data[0]))


def _find_splits(options: DataOptions, ledger: Ledger) -> tuple[Splits, list[str]]:
    """The splits of all folders joined, and the lines that say what was paired."""
    folders = list(dict.fromkeys(options.data or [str(options.images)]))
    which, labels = (None, options.masks) if options.images else (options.masks, None)
    layouts = [find_layout(folder, which, labels=labels) for folder in folders]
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
