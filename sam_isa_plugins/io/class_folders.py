"""Reads a set with a folder of images for each class, perhaps below a folder for each split."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError
from .discover.names import folded
from .folders import IMAGE_SUFFIXES, walk
from .groups import find_groups
from .intensity import Intensity
from .labels.classes import BINARY, IGNORE
from .ledger import Ledger
from .parallel import map_on_all_cores
from .sample import Sample
from .splits import draw_validation, find_leaks
from .survey import Survey, look_at_image

# Only these whole names are splits. A class may well be called "test tube", and one that is called "train" has no
# folders of classes inside it.
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")
_PREFIXED_SPLIT = re.compile(rf"(?:.*[ _-])?({'|'.join(_SPLITS)})(?:[ _-]?(?:set|data|images))?")


@dataclass(frozen=True)
class ClassFolders:
    """What a set holds.

    Attributes:
        splits: "train", "val" and "test". Each sample has its group.
        classes: the name of each sample's class.
        is_drawn: whether the validation split was held out of the training images.
        leaks: validation and test samples, each with the training sample that it repeats, or with None if the start
            model was trained on it.
    """

    splits: dict[str, list[Sample]]
    classes: dict[Sample, str]
    digests: dict[Sample, str]
    intensity: Intensity
    is_drawn: bool
    leaks: list[tuple[Sample, Sample | None]]
    ledger: Ledger


def read_class_folders(
    root: Path, group: str | None = None, channels: Sequence[int] | None = None, seen: Collection[str] = frozenset()
) -> ClassFolders:
    """Decodes every image and, where the set has no validation split, draws one that divides no group.

    `group` and `channels` are as the options of those names take them. `seen` has the digests of a start model's
    training images.
    """
    ledger = Ledger()
    files = [file for _, files in walk(root) for file in files]
    ledger.give(files)
    splits, classes = _sort_images(root, [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES], ledger)
    trained = {classes[sample] for sample in splits["train"]}
    if stray := next((sample for sample, name in classes.items() if trained and name not in trained), None):
        raise InputError(f"{stray.image.parent}: no training image is of the class {classes[stray]}; is it misspelt?")
    found = _survey(classes, Intensity(tuple(channels)) if channels else Intensity())
    _require_one_class_each(classes, found)
    is_drawn, known = bool(splits["train"] and not splits["val"]), found.seen_among(seen)
    # A set of test images alone needs no groups of training images, and `find_groups` needs some.
    groups = find_groups({**splits, "train": splits["train"] or list(classes)}, found, group, [root], by_folder=False)
    splits = {name: [replace(one, group=groups.names[one]) for one in split] for name, split in splits.items()}
    if is_drawn:
        held = draw_validation(splits["train"], found.pixels, known)
        splits["val"] = [sample for sample in splits["train"] if sample in held]
        splits["train"] = [sample for sample in splits["train"] if sample not in held]
    leaks = find_leaks(splits, groups.copies, known)
    return ClassFolders(splits, classes, found.digests, found.intensity_of(splits["train"]), is_drawn, leaks, ledger)


def _sort_images(root: Path, images: list[Path], ledger: Ledger) -> tuple[dict[str, list[Sample]], dict[Sample, str]]:
    """The samples of each split, and the name of each sample's class."""
    places = {image: image.relative_to(root).parts[:-1] for image in images}
    tops = {parts[0] for parts in places.values() if parts[1:]}
    split_of = {top: _SPLITS[match[1]] for top in tops if (match := _PREFIXED_SPLIT.fullmatch(folded(top)))}
    if not split_of and len(tops) == 1 and tops == {parts[0] for parts in places.values() if parts}:
        return _sort_images(root / tops.pop(), _leaving_out_loose(root, images, ledger), ledger)  # An archive's folder.
    splits: dict[str, list[Sample]] = {"train": [], "val": [], "test": []}
    labelled = {}
    for image, parts in places.items():
        if split_of and parts and parts[0] not in split_of:
            ledger.leave_out([image], "beside the folders of the splits")
        elif below_split := _below_split(parts) if split_of else parts:
            labelled[image] = below_split
        else:
            ledger.leave_out([image], "in no class's folder")
    ledger.use(labelled)
    groups, spellings, classes = _groups_of_subfolders(labelled.values()), dict[str, str](), {}
    for image in sorted(labelled, key=lambda image: split_of.get(places[image][0]) != "train"):
        name, *subfolders = labelled[image]
        sample = Sample(image, group=subfolders[0] if subfolders and name in groups else "")
        splits[split_of.get(places[image][0], "train")].append(sample)
        classes[sample] = spellings.setdefault(folded(name), name)
    if not classes:
        raise InputError(f"{root}: holds no folders of images; put each class's images in a folder of its name")
    return splits, classes


def _below_split(folders: tuple[str, ...]) -> tuple[str, ...]:
    """Unpacking an archive often doubles a split's folder, as in train/train/CLASS."""
    return folders[2:] if folders[2:] and folders[0] == folders[1] else folders[1:]


def _leaving_out_loose(root: Path, images: list[Path], ledger: Ledger) -> list[Path]:
    ledger.leave_out((image for image in images if image.parent == root), "in no class's folder")
    return [image for image in images if image.parent != root]


def _groups_of_subfolders(places: Collection[tuple[str, ...]]) -> set[str]:
    """The classes whose subfolders are patients or clips: numbered ones are, and so are three or more others."""
    subfolders = defaultdict(set)
    for name, *below in places:
        subfolders[name].update(below[:1])
    return {name for name, own in subfolders.items() if len(own) > 2 or any(re.search(r"\d", one) for one in own)}


def _survey(classes: Mapping[Sample, str], intensity: Intensity) -> Survey:
    """To the code that draws splits, an image of a class is like a mask with one pixel of it."""
    samples = list(classes)
    looks = map_on_all_cores(lambda sample: look_at_image(sample, intensity), samples)
    brightness, digests, thumbnails = (dict(zip(samples, column, strict=True)) for column in zip(*looks, strict=True))
    labels = {name: IGNORE + 1 + index for index, name in enumerate(sorted(set(classes.values())))}
    pixels = {sample: Counter([labels[name]]) for sample, name in classes.items()}
    return Survey(BINARY, "classes", pixels, {}, digests, thumbnails, brightness, intensity)


def _require_one_class_each(classes: Mapping[Sample, str], found: Survey) -> None:
    firsts: dict[str, Sample] = {}
    for sample, name in classes.items():
        if (
            not found.thumbnails[sample].is_blank
            and classes[first := firsts.setdefault(found.digests[sample], sample)] != name
        ):
            raise InputError(f"{first} and {sample} are the same image in two classes: remove one")
