"""The result of a search: a data set's samples by split, and the account of its files."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from ..folders import IMAGE_SUFFIXES, suffix_of
from ..ledger import Ledger
from ..sample import Sample
from .accounts import WITHOUT_IMAGE
from .choice import Choice
from .names import SPLITS, folded, role_of, split_of, stem_of


@dataclass(frozen=True)
class Portion:
    """The samples that one folder of images gives to one split."""

    choice: Choice
    split: str | None
    samples: list[Sample]

    @property
    def set_parts(self) -> tuple[str, ...]:
        """The folder of its set, or of its split if that lies deeper."""
        parts = self.choice.images.parts
        named = next((depth for depth, name in enumerate(parts, 1) if split_of(name)), 0)
        return max(self.choice.home, parts[:named], key=len)

    def __str__(self) -> str:
        split = f" for {self.split}" if self.split else ""
        without = sum(sample.image not in self.choice.labels.matches for sample in self.samples)
        empty = f"; {without} have no file there, and are taken to show no object" if without else ""
        count = len({sample.image for sample in self.samples})
        slices = f" volumes of {len(self.samples)} slices" if self.samples[0].frame is not None else ""
        return f"{count}{slices}{split} from {self.choice.images.path} with {self.choice.labels}{empty}"


@dataclass(frozen=True)
class Layout:
    root: Path
    portions: list[Portion]
    ledger: Ledger

    @property
    def train(self) -> list[Sample]:
        """The training split, and the samples of folders that have no splits."""
        return _samples_of([portion for portion in self.portions if portion.split in ("train", None)])

    @property
    def val(self) -> list[Sample]:
        return _samples_of([portion for portion in self.portions if portion.split == "val"])

    @property
    def tests(self) -> dict[str, list[Sample]]:
        """Each test set, under its folder's name, or under its path where names repeat."""
        by_set: dict[tuple[str, ...], list[Sample]] = defaultdict(list)
        for portion in self.portions:
            if portion.split == "test":
                by_set[portion.set_parts] += portion.samples
        names = [parts[-1] if any(map(split_of, parts)) else "test" for parts in by_set]
        return {
            name if names.count(name) == 1 and name not in ("train", "val") else "/".join(parts): samples
            for name, (parts, samples) in zip(names, by_set.items(), strict=True)
        }

    @property
    def pairs(self) -> list[Sample]:
        """The samples of all splits."""
        return [*self.train, *self.val, *(sample for samples in self.tests.values() for sample in samples)]

    @property
    def used(self) -> list[str]:
        """For a person: which folders are paired."""
        return list(map(str, self.portions))

    @property
    def left_out(self) -> list[str]:
        return self.ledger.lines()

    @property
    def spare(self) -> list[Path]:
        """Labels of the kind in use that have no image."""
        left_out = self.ledger.left_out.items()
        return sorted(Path(item.entry or item.path) for item, reason in left_out if reason.text in WITHOUT_IMAGE)

    def one_set(self, split: str | None = None) -> list[Sample]:
        """The samples of one split of one set. A folder without splits serves for whichever is asked."""
        if split is not None and split not in SPLITS:
            raise InputError(f"a split is one of {', '.join(SPLITS)}, not {split!r}")
        portions = self.portions
        chosen = [one for one in portions if one.split == split] or [one for one in portions if not one.split]
        if split is None and len({one.split for one in portions}) == 1:
            chosen = portions
        if not chosen:
            wanted = f"has no {split} split" if split else "has several splits, so name one"
            raise InputError(
                f"{self.root}: {wanted}; it holds {', '.join(str(p.choice.images.path) for p in portions)}"
            )
        if split != "train" or chosen[0].split is None:
            require_one_set(self.root, chosen)
        return _samples_of(chosen)


def require_one_set(root: Path, portions: Sequence[Portion]) -> None:
    """Folders that differ only in a number, such as `Tile 1` and `Tile 2`, are one set."""
    homes = dict.fromkeys(one.choice.home[: -1 if _is_a_case(one.choice) else None] for one in portions)
    if len({re.sub(r"\d+", "", "/".join(home)) for home in homes}) > 1:
        folders = [shlex.quote(str(root.joinpath(*home))) for home in homes]
        listed = " ".join(folders[:8]) + (f" ..., or all as {shlex.quote(str(root))}/*" if folders[8:] else "")
        raise InputError(f"{root}: holds several sets, so name each one that is meant: {listed}")


def _is_a_case(choice: Choice) -> bool:
    """Whether its folder holds one image, which is called after the folder or has no name of its own."""
    (image, *others), folder = choice.images.files, folded("".join(choice.home[-1:]))
    is_unnamed = role_of(stem_of(image)) == "images" or suffix_of(image) not in IMAGE_SUFFIXES
    return not others and (is_unnamed or stem_of(image).startswith(folder))


def _samples_of(portions: Sequence[Portion]) -> list[Sample]:
    return [sample for portion in portions for sample in portion.samples]
