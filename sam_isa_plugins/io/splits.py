"""Divides a set for validation or cross-validation, without dividing a group.

No seed takes part: a split follows from the files' names, so it is the same in every run and on every machine.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Literal

from ..errors import InputError
from .groups import find_groups, is_variant, order_of, photo_of
from .labels.classes import IGNORE
from .sample import Sample
from .survey import Survey

VALIDATION_SHARE = 0.15
_NUMBERED_PLANE = r"[_-](?:[Ss]lice|[Ff]rame)"

Pixels = Mapping[Sample, Counter[int]]  # of each class
Group = tuple[Sample, ...]


@dataclass(frozen=True)
class Division:
    """A set's splits, in which each sample has its group.

    Attributes:
        drawn: how the validation split was drawn. None where it was given.
        leaks: validation and test samples, each with a training sample of which it is a near copy or whose group it
            shares, or with None if the start model was trained on it.
        remarks: lines for a person, on what makes the split less telling.
    """

    splits: dict[str, list[Sample]]
    drawn: str | None
    leaks: list[tuple[Sample, Sample | None]]
    remarks: list[str]


def divide(
    splits: Mapping[str, Sequence[Sample]],
    found: Survey,
    pattern: str | None = None,
    roots: Sequence[Path] = (),
    seen: Collection[str] = frozenset(),
) -> Division:
    """Finds the groups and, if "val" is empty, draws it from "train".

    `pattern` and `roots` are as `find_groups` takes them. `seen` has the digests of a start model's training images.
    """
    groups = find_groups(splits, found, pattern, roots)
    divided = {name: [replace(one, group=groups.names[one]) for one in split] for name, split in splits.items()}
    known = found.seen_among(seen)
    drawn = None
    if not divided.get("val"):
        held = draw_validation(divided["train"], found.pixels, known)
        kinds = [*groups.kinds, *["what the start model was trained on"] * bool(known and known.isdisjoint(held))]
        drawn = "held out of the training images" + (f", without dividing {' or '.join(kinds)}" if kinds else "")
        divided["val"] = [sample for sample in divided["train"] if sample in held]
        divided["train"] = [sample for sample in divided["train"] if sample not in held]

    remarks, shown = [], _labels(found.pixels, found.pixels)
    for name, side in (("train", "training"), ("val", "validation")):
        labels = _labels(divided[name], found.pixels)
        if not any(labels):
            cause = "; the foreground is all in one group, so label more, or give --val" if drawn and any(shown) else ""
            raise InputError(f"{divided[name][0].label_path.parent}: no {side} image has any foreground{cause}")
        if lacking := [found.classes.names[label] for label in sorted(shown - labels) if label]:
            remarks.append(f"No {side} image shows {', '.join(lacking)}.")
    if drawn and not pattern and (series := _series_on_both_sides(divided["train"], divided["val"])):
        remarks.append(
            f"Slices or frames of {series} are on both sides, which flatters the scores. "
            f"--group '^.+(?={_NUMBERED_PLANE})' keeps them together."
        )
    return Division(divided, drawn, find_leaks(divided, groups.copies, known), remarks)


def draw_validation(samples: Sequence[Sample], pixels: Pixels, seen: Collection[Sample] = frozenset()) -> set[Sample]:
    """About 15 % of the samples, in whole groups, with every class on both sides where that is possible.

    Groups with a `seen` sample stay out of it, unless the others have no foreground.
    """
    groups = _ranked(samples)
    wanted = max(round(VALIDATION_SHARE * len(samples)), 1)
    held = _take(groups, wanted, len(samples))
    unseen = [group for group in groups if not any(sample in seen for sample in group)]
    if len(unseen) < len(groups) and any(_labels(_joined(unseen), pixels)):
        # Most of the new images are there to be trained on, even if that leaves validation fewer than it would get.
        usual = len(_joined(set(held) & set(unseen)))
        wanted = max(usual, round(VALIDATION_SHARE * len(_joined(unseen))), 1)
        held = _take(unseen, wanted, len(samples))
    else:
        unseen = groups
    return _joined(_Balance(groups, unseen, held, pixels).improved(wanted))


def make_folds(
    samples: Sequence[Sample], count: int, pixels: Pixels, seen: Collection[Sample] = frozenset()
) -> list[list[Sample]]:
    """The held-out parts for cross-validation: whole groups, with each class spread over them as evenly as it can be.

    Groups with a `seen` sample, which a start model was trained on, are in none of them.
    """
    groups = [group for group in _ranked(samples) if not any(sample in seen for sample in group)]
    labels = {group: _labels(group, pixels) - {0} for group in groups}
    if not 2 <= count <= (most := sum(map(bool, labels.values()))):
        new = " that the start model has not seen" if seen else ""
        raise InputError(
            f"--folds {count}: it takes 2 or more, and a group with foreground for each; there are {most}{new}"
        )
    spread = Counter(label for own in labels.values() for label in own)
    rarest = {group: min(own, key=lambda label: (spread[label], label), default=None) for group, own in labels.items()}
    folds: list[set[Sample]] = [set() for _ in range(count)]
    holding: list[Counter[int | None]] = [Counter() for _ in range(count)]
    for group in sorted(groups, key=lambda group: (spread.get(rarest[group] or 0, len(groups) + 1), -len(group))):
        best = min(range(count), key=lambda fold: (bool(folds[fold]), holding[fold][rarest[group]], len(folds[fold])))
        folds[best].update(group)
        holding[best].update(dict.fromkeys(labels[group], len(group)))
    return [[sample for sample in samples if sample in fold] for fold in folds]


def hold_out(pairs: Sequence[Sample], part: Literal["train", "val"], share: float, seed: int = 0) -> list[Sample]:
    """For configs: validation gets the `share` of pairs with the lowest SHA-256 of "SEED:STEM". No file is read."""
    if part not in ("train", "val") or not 0 < share < 1:
        raise InputError(f"holdout needs part 'train' or 'val' and a share between 0 and 1, not {part!r} and {share}")
    held = _joined(_take(_ranked(pairs, seed), max(round(share * len(pairs)), 1), len(pairs)))
    return [pair for pair in pairs if (pair in held) == (part == "val")]


def _series_on_both_sides(train: Sequence[Sample], val: Sequence[Sample]) -> str | None:
    """What precedes the slice's or frame's number in the names of files that a drawn split has divided."""
    trained, validated = (
        {found[1] for sample in side if (found := re.match(rf"(.+){_NUMBERED_PLANE}[_-]?\d", sample.image.stem))}
        for side in (train, val)
    )
    return min(trained & validated, default=None)


def _ranked(samples: Sequence[Sample], seed: int = 0) -> list[Group]:
    """The groups, in an order that looks random and that a further file doesn't change."""
    members = defaultdict(list)
    for sample in sorted(samples, key=order_of):
        members[sample.group or (photo_of(sample.image) if is_variant(sample.image) else sample.image)].append(sample)
    if len(members) < 2:
        what = f"all images are of the group {samples[0].group}, which" if samples[0].group else "one photograph"
        raise InputError(f"{samples[0].image.parent}: {what} can't be divided into training and validation; give --val")

    def digest(text: str) -> bytes:
        return hashlib.sha256(f"{seed}:{text}".encode(errors="surrogateescape")).digest()

    return sorted(map(tuple, members.values()), key=lambda one: (digest(photo_of(one[0].image)), digest(one[0].group)))


def _take(groups: Sequence[Group], wanted: int, total: int) -> list[Group]:
    """Takes each group in turn if that brings the count closer to the one wanted, and leaves something over."""
    taken, size = [], 0
    for group in groups:
        if len(group) < 2 * (wanted - size) and size + len(group) < total:
            taken.append(group)
            size += len(group)
    return taken or [min(groups, key=len)]


def _joined(groups: Iterable[Group]) -> set[Sample]:
    return {sample for group in groups for sample in group}


def _labels(samples: Iterable[Sample], pixels: Pixels) -> frozenset[int]:
    return frozenset(label for sample in samples for label, count in pixels[sample].items() if count) - {IGNORE}


class _Balance:
    """Moves groups between the two sides for as long as that puts more classes on both."""

    _MOST_SWAPS = 40  # kinds of group on each side

    def __init__(self, groups: list[Group], movable: list[Group], held: list[Group], pixels: Pixels) -> None:
        self.groups, index_of = groups, {group[0]: index for index, group in enumerate(groups)}
        self.movable, self.held = [index_of[group[0]] for group in movable], {index_of[group[0]] for group in held}
        self.labels = [_labels(group, pixels) for group in groups]
        self.everywhere = Counter(label for labels in self.labels for label in labels)
        self.in_held = Counter(label for index in self.held for label in self.labels[index])

    def improved(self, wanted: int) -> list[Group]:
        first = set(self.held)
        while move := self._better_move():
            self.in_held = self._after(move)
            self.held ^= set(move)
        # The moves may have changed the size, so groups that no class needs make up for that.
        excess = sum(len(self.groups[index]) for index in self.held) - wanted
        for index in () if self.held == first else self.movable[:: -1 if excess > 0 else 1]:
            change = len(self.groups[index]) * (-1 if index in self.held else 1)
            if abs(excess + change) < abs(excess) and self._lack(after := self._after([index])) <= self._lack(
                self.in_held
            ):
                self.in_held, excess = after, excess + change
                self.held ^= {index}
        return [self.groups[index] for index in self.held]

    def _after(self, move: Sequence[int]) -> Counter[int]:
        counts = self.in_held.copy()
        for index in move:
            (counts.subtract if index in self.held else counts.update)(self.labels[index])
        return counts

    def _lack(self, in_held: Counter[int]) -> tuple[int, int, int]:
        """The sides without foreground, the classes that are not trained on, and those that are not validated."""
        trained, validated = ([label for label in side if label] for side in (self.everywhere - in_held, +in_held))
        count = len(self.everywhere.keys() - {0})
        return (not trained) + (not validated), count - len(trained), count - len(validated)

    def _better_move(self) -> Sequence[int] | None:
        """One group, or two if none helps. Of a side's groups with the same classes, only the smallest is tried."""
        if not any(lack := self._lack(self.in_held)):
            return None
        by_size = sorted(self.movable, key=lambda index: len(self.groups[index]))
        kinds = list({(self.labels[index], index in self.held): index for index in reversed(by_size)}.values())
        kinds.sort(key=lambda index: (len(self.groups[index]), index))
        inside, outside = ([i for i in kinds if (i in self.held) == side][: self._MOST_SWAPS] for side in (True, False))
        for moves in ([(index,) for index in kinds], list(product(inside, outside))):
            allowed = (move for move in moves if 0 < len(self.held ^ set(move)) < len(self.groups))
            best = min(allowed, key=lambda move: self._lack(self._after(move)), default=())
            if self._lack(self._after(best)) < lack:
                return best
        return None


def find_leaks(
    splits: Mapping[str, Sequence[Sample]], copies: Sequence[tuple[Sample, Sample]], seen: Collection[Sample]
) -> list[tuple[Sample, Sample | None]]:
    """As `Division` has them, for samples that have their groups."""
    trained = set(splits["train"])
    in_group = {sample.group: sample for sample in reversed(splits["train"]) if sample.group}
    copy_of = {one: other for pair in reversed(copies) for one, other in (pair, pair[::-1]) if other in trained}
    scored = [sample for name, split in splits.items() if name != "train" for sample in split]
    originals = [(sample, copy_of.get(sample) or in_group.get(sample.group)) for sample in scored]
    return [(sample, original) for sample, original in originals if original or sample in seen]
