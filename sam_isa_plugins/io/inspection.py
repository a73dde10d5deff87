"""From the folders and options that a user gives to a manifest."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError
from .discover.search import Layout, find_layout, find_split, layout_of_folders
from .intensity import Intensity
from .manifest import Manifest, absolute
from .sample import Sample
from .splits import find_families, hold_out
from .survey import Survey, survey

VALIDATION_SHARE = 0.15


@dataclass(frozen=True)
class DataOptions:
    """As the command line has them. `data` is folders, or one manifest."""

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


@dataclass(frozen=True)
class Inspection:
    manifest: Manifest
    survey: Survey
    validation: str  # where it comes from
    used: list[str]
    left_out: list[str]
    leaks: list[tuple[Path, Path]]  # validation and test images, each with the training image that it repeats

    @property
    def digests(self) -> dict[Sample, str]:
        """A short hash of each sample's pixels, by which a model remembers what it has seen."""
        prints = self.survey.fingerprints
        return {one: hashlib.sha256(prints[one.image].tobytes()).hexdigest()[:16] for one in self.manifest.pairs}


def inspect_data(options: DataOptions, seen: frozenset[str] = frozenset()) -> Inspection:
    """Finds the pairs, decodes them all, settles what their values mean and draws a validation split."""
    options = options.with_absolute_paths()
    if bool(options.data) == bool(options.images) or (options.images and not options.masks):
        raise InputError("give a folder or a manifest, or both --images and --masks")
    if bool(options.val_images) != bool(options.val_masks) or (options.val and options.val_images):
        raise InputError("give --val, or both --val-images and --val-masks")
    stored = _stored_manifest(options)
    layout = Layout(stored.splits["train"], stored.tests, stored.splits["val"]) if stored else _find(options)
    validation = "from the manifest" if stored else "from the set's validation split"
    if given := _validation(options):
        replaced = [f"{len(layout.val)} pairs of the set's own validation split"] if layout.val else []
        used, left_out = [*layout.used, *given.used], [*layout.left_out, *replaced, *given.left_out]
        layout = replace(layout, val=given.pairs, used=used, left_out=left_out)
        validation = f"from {options.val or options.val_images}"
    if not layout.train:
        source = options.images or ", ".join(options.data or ())
        raise InputError(f"{source}: holds no training split; to train on another, name its folder")
    _require_apart(layout)

    intensity = Intensity(tuple(options.channels)) if options.channels else stored.intensity if stored else Intensity()
    classes = stored.classes if stored and not (options.classes or options.ignore) else None
    found = survey(layout.pairs, options.classes, options.ignore, intensity, classes)
    if sum(share > 0 for share in found.shares) < 2 and found.empty_count == found.pair_count:
        raise InputError(f"{layout.train[0].label_path.parent}: no mask has any foreground")

    families = find_families(found.fingerprints, found.fingerprints)
    train, val = layout.train, layout.val
    if not val:
        # Where all images are alike, as in a drawn set, only their names can keep them apart.
        apart = families if len({families[pair.image] for pair in train}) > 1 else None
        train, val = (hold_out(layout.train, part, VALIDATION_SHARE, 0, apart) for part in ("train", "val"))
        validation = "held out of the training images"
    trained_on = {families[pair.image]: pair.image for pair in reversed(train)}
    scored = [*val, *(pair for pairs in layout.tests.values() for pair in pairs)]
    leaks = [(pair.image, trained_on[families[pair.image]]) for pair in scored if families[pair.image] in trained_on]

    splits = {"train": train, "val": val, **layout.tests}
    roots = [stored.root] if stored else [Path(path) for path in options.data or ()]
    manifest = Manifest(_common_root(roots, layout.pairs), splits, found.classes, found.shares, found.intensity)
    return Inspection(manifest, found, validation, layout.used, layout.left_out, leaks)


def _stored_manifest(options: DataOptions) -> Manifest | None:
    if not options.data or not Path(options.data[0]).is_file():
        return None
    if options.data[1:] or options.masks:
        raise InputError(f"{options.data[0]}: a manifest lists its pairs, so it takes no further folder and no --masks")
    return Manifest.read(Path(options.data[0]))


def _find(options: DataOptions) -> Layout:
    if options.images:
        return layout_of_folders(Path(options.images), Path(str(options.masks)))
    layouts = {folder: find_layout(folder, options.masks) for folder in dict.fromkeys(options.data or ())}
    names = [name for layout in layouts.values() for name in layout.tests]
    return Layout(
        train=list(dict.fromkeys(pair for layout in layouts.values() for pair in layout.train)),
        val=list(dict.fromkeys(pair for layout in layouts.values() for pair in layout.val)),
        tests={
            name
            if names.count(name) == 1
            else os.path.relpath(Path(folder, name), os.path.commonpath(list(layouts))): pairs
            for folder, layout in layouts.items()
            for name, pairs in layout.tests.items()
        },
        used=[line for layout in layouts.values() for line in layout.used],
        left_out=[line for layout in layouts.values() for line in layout.left_out],
    )


def _validation(options: DataOptions) -> Layout | None:
    if options.val_images:
        return layout_of_folders(Path(options.val_images), Path(str(options.val_masks)))
    return find_split(options.val, masks=None if options.images else options.masks) if options.val else None


def _require_apart(layout: Layout) -> None:
    trained_on = {pair.image.resolve() for pair in layout.train}
    if shared := [pair.image for pair in layout.val if pair.image.resolve() in trained_on]:
        raise InputError(f"{shared[0]} is both a training and a validation image. Leave --val out to hold some back")


def _common_root(roots: Sequence[Path], pairs: Sequence[Sample]) -> Path:
    folders = {*roots, *(path.parent for pair in pairs for path in (pair.image, pair.label_path))}
    try:
        return Path(os.path.commonpath(list(folders)))
    except ValueError:  # They are on several of Windows's drives.
        return min(folders)
