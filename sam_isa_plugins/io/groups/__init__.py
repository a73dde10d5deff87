"""Says which samples belong together, so that no split divides a patient, a clip or the copies of a photograph."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import InputError
from ..labels.classes import IGNORE
from ..sample import Sample
from .copies import find_copies

if TYPE_CHECKING:  # The survey makes this package's thumbnails.
    from ..survey import Survey

# Roboflow exports the augmented variants of a photograph as NAME.rf.HASH.
_VARIANT = re.compile(r"\.rf\.[0-9a-z]+$", re.IGNORECASE)
# A group that holds more of the training images than this leaves too few to validate on. That happens where a camera
# stands still. Such a chain of near copies is cut, at its weakest links, into pieces of the second share.
_TOO_LARGE, _PIECE = 0.9, 0.15

Pair = tuple[Sample, Sample]


@dataclass(frozen=True)
class Groups:
    """The groups of a set.

    Attributes:
        names: each sample's group. It is empty for a sample that stands alone.
        copies: pairs of near copies. A few may be in different groups.
        kinds: what has joined samples, in words.
    """

    names: dict[Sample, str]
    copies: list[Pair]
    kinds: list[str]


def find_groups(
    splits: Mapping[str, Sequence[Sample]],
    found: "Survey",
    pattern: str | None = None,
    roots: Sequence[Path] = (),
    by_folder: bool = True,
) -> Groups:
    """Joins the samples that have a group already, the same match of `pattern` or else the same folder, and copies.

    `pattern` is a regular expression, which is searched in each image's path below the first of `roots` that holds it.
    """
    samples = sorted({sample for split in splits.values() for sample in split}, key=order_of)
    top = _common_folder(sample.image.parent for sample in samples)
    # A volume's group is its path, which a manifest must not keep whole, as the set may move.
    given = {
        sample: _below(Path(sample.group), top)
        for sample in samples
        if sample.group and not (pattern and sample.frame is None)
    }
    kinds = ["a volume" if all(one.frame is not None for one in given) else "a given group"] * bool(given)
    equal, near = _copies(samples, found)
    variants = _sharing({sample: photo_of(sample.image) for sample in samples if is_variant(sample.image)})

    def join(named: Mapping[Sample, str], largest: float = len(samples), firm: Sequence[Pair] = equal) -> _Sets:
        sets = _Sets(samples)
        for pair in (*_sharing(given), *_sharing(named), *variants, *firm):
            sets.join(*pair)
        for pair in _telling(near, sets, named.keys() | given.keys()):
            sets.join(*pair, largest)
        return sets

    def collapses(sets: _Sets) -> bool:
        return max(Counter(map(sets.first, splits["train"])).values()) > _TOO_LARGE * len(splits["train"])

    named: dict[Sample, str] = {}
    if pattern:
        named, kind = {sample: _match(pattern, sample.image, roots) for sample in samples}, "a match of --group"
    elif by_folder and all(sample.frame is not None for sample in given):
        in_folders = [split for split in splits.values() if _folders_are_groups(split, found, roots)]
        named, kind = {one: _below(one.image.parent, top) for split in in_folders for one in split}, "a folder"
    sets = join(named)
    # Folders whose images are copies of each other's hold exposures or versions, not patients.
    if named and not pattern and collapses(sets) and not collapses(join(named, largest=0, firm=())):
        named, sets = (named, sets) if collapses(without := join({})) else ({}, without)
    if collapses(sets):
        sets = join(named, _PIECE * len(splits["train"]))
    if collapses(sets):  # Where all images are equal, only their names are left to divide them by.
        sets = join(named, largest=0, firm=())
    copies = [*equal, *variants, *near]
    if any(_sharing(named)):
        kinds.append(kind)
    if any(sets.first(first) == sets.first(second) for first, second in copies):
        kinds.append("near copies")

    names: dict[Sample, str] = {}
    for members in sets.members():
        own = [name for one in members if (name := named.get(one) or given.get(one))]
        name = min(own, default=_below(members[0].image, top)) if len(members) > 1 else given.get(members[0], "")
        names |= dict.fromkeys(members, name)
    return Groups(names, copies, kinds)


def photo_of(image: Path) -> str:
    """The stem that Roboflow's variants of a photograph share."""
    return _VARIANT.sub("", image.stem)


def is_variant(image: Path) -> bool:
    return photo_of(image) != image.stem


def order_of(sample: Sample) -> tuple[Path, int]:
    return sample.image, sample.frame or 0


class _Sets:
    """Disjoint sets of samples, each known by its first member."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples, self._index = samples, {sample: index for index, sample in enumerate(samples)}
        self._above, self._sizes = list(range(len(samples))), [1] * len(samples)

    def first(self, sample: Sample) -> int:
        index = self._index[sample]
        while self._above[index] != index:
            self._above[index] = self._above[self._above[index]]
            index = self._above[index]
        return index

    def size(self, sample: Sample) -> int:
        return self._sizes[self.first(sample)]

    def join(self, one: Sample, other: Sample, largest: float = float("inf")) -> None:
        low, high = sorted((self.first(one), self.first(other)))
        if low != high and self._sizes[low] + self._sizes[high] <= largest:
            self._above[high] = low
            self._sizes[low] += self._sizes[high]

    def members(self) -> Iterable[list[Sample]]:
        members = defaultdict(list)
        for sample in self._samples:
            members[self.first(sample)].append(sample)
        return members.values()


def _sharing(keys: Mapping[Sample, str]) -> list[Pair]:
    """Each sample with the first one that has the same key."""
    firsts: dict[str, Sample] = {}
    return [(first, sample) for sample, key in keys.items() if (first := firsts.setdefault(key, sample)) is not sample]


def _copies(samples: Sequence[Sample], found: "Survey") -> tuple[list[Pair], list[Pair]]:
    """The equal images, and the near copies with the closest first."""
    shown = [sample for sample in samples if not found.thumbnails[sample].is_blank]
    equal = _sharing({sample: found.digests[sample] for sample in shown})
    repeated = {sample for _, sample in equal}
    # A volume is one group anyway, and its outermost slices look like any other volume's.
    pictures = [sample for sample in shown if sample.frame is None and sample not in repeated]
    links = sorted(find_copies([found.thumbnails[sample] for sample in pictures]), key=lambda link: -link[0])
    return equal, [(pictures[first], pictures[second]) for _, first, second in links]


def _telling(near: list[Pair], sets: _Sets, named: set[Sample]) -> list[Pair]:
    """A few slices of two patients may look alike, so named groups join only where half of one is like the other."""
    alike: dict[tuple[int, int], set[Sample]] = defaultdict(set)
    for pair in near:
        for one, other in (pair, pair[::-1]):
            alike[sets.first(one), sets.first(other)].add(one)

    def is_mostly_like(one: Sample, other: Sample) -> bool:
        return one not in named or 2 * len(alike[sets.first(one), sets.first(other)]) >= sets.size(one)

    return [(one, other) for one, other in near if is_mostly_like(one, other) or is_mostly_like(other, one)]


def _match(pattern: str, image: Path, roots: Sequence[Path]) -> str:
    """Where the folders that were given are the groups themselves, their own names are searched too."""
    root = next((root for root in roots if image.is_relative_to(root)), image.parent)
    try:
        found = re.search(pattern, _below(image, root)) or re.search(pattern, _below(image, root.parent))
    except re.error as error:
        raise InputError(f"--group {pattern!r} is no regular expression: {error}") from None
    if not (found and found[0]):
        raise InputError(f"{image}: --group {pattern!r} matches nothing in {_below(image, root)}")
    return found[0]


def _folders_are_groups(samples: Sequence[Sample], found: "Survey", roots: Sequence[Path]) -> bool:
    """Numbered folders are, and so are three or more others, unless each class has a folder of its own.

    Two folders that were given one by one are an earlier and a later batch, both of which are to be trained on.
    """
    classes: dict[Path, set[int]] = defaultdict(set)
    for sample in samples:
        classes[sample.image.parent] |= set(+found.pixels[sample]) - {0, IGNORE}
    are_numbered = len({re.sub(r"\d+", "", str(folder)) for folder in classes}) == 1
    if len(classes) <= 2:
        given = {root for root in roots for folder in classes if folder.is_relative_to(root)}
        return len(classes) == 2 and are_numbered and len(given) < 2
    return (
        are_numbered or max(Counter(label for labels in classes.values() for label in labels).values(), default=0) > 1
    )


def _common_folder(folders: Iterable[Path]) -> Path:
    return Path(*os.path.commonprefix([folder.parts for folder in set(folders)]))  # noqa: RUF071 (It compares parts.)


def _below(path: Path, folder: Path) -> str:
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
