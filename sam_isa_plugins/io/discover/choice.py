"""Gives each folder of images the labels nearest to it in the tree, and asks where there are several."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from .inventory import Inventory
from .known_sets import known_as
from .names import folded, role_of
from .sources import Candidate, Images, Likelihood, Source, look_like_masks
from .stems import shared_tail


@dataclass(frozen=True)
class Choice:
    """A folder of images with its labels. Where it serves several splits, each has a choice of its own."""

    images: Images
    labels: Candidate
    rivals: list[Candidate]  # all that could have been its labels
    home: tuple[str, ...]  # the folder that holds both


class SeveralMasks(InputError):
    """Each of `picks` is a value of `which` that settles it."""

    def __init__(self, images: Path, picks: Sequence[str]) -> None:
        super().__init__(images, picks)
        self.images, self.picks = images, picks

    def __str__(self) -> str:
        options = " or ".join(f"--masks {shlex.quote(pick)}" for pick in self.picks)
        return f"{self.images}: {len(self.picks)} sets of files could be its masks; pick one with {options}"


def choose_labels(inventory: Inventory, which: str | None = None) -> Iterator[Choice]:
    """From the deepest folders up, so that a set's own masks are never lent to a set that has none."""
    leaves = {folded(images.parts[-1]) for images in inventory.images if images.parts}
    below: dict[tuple[tuple[str, ...], str | None], list[Source]] = defaultdict(list)
    for source in inventory.sources:
        # Masks in a folder that is called like a folder of images belong to that one.
        leaf = folded(source.parts[-1]) if source.parts and source.entries is None else None
        for depth in range(len(source.parts) + 1):
            below[source.parts[:depth], leaf if leaf in leaves else None].append(source)

    waiting = sorted(inventory.images, key=lambda images: (images.split == "test", images.likelihood))
    claimed: set[Source] = set()
    for depth in range(max((len(images.parts) for images in waiting), default=0), -1, -1):
        offered: set[Source] = set()
        owners: dict[tuple[Path, Path], tuple[Images, Path]] = {}
        unserved = []
        for images in waiting:
            home = images.parts[:depth]
            # What lies in a folder called images has no better claim than what lies beside it.
            if len(images.parts) < depth + (images.likelihood < Likelihood.UNNAMED and depth > 0):
                unserved.append(images)
                continue
            leaf = folded(images.parts[-1]) if images.parts else ""
            sources = [source for key in (leaf, None) for source in below.get((home, key), ()) if source not in claimed]
            candidates = _candidates(images, sources, depth)
            offered.update(candidate.source for candidate in candidates)
            if not candidates:
                unserved.append(images)
            elif _claim(images, candidates, owners):
                by_split = defaultdict(list)
                for candidate in candidates:
                    by_split[images.split or candidate.source.split].append(candidate)
                for rivals in by_split.values():
                    if labels := _pick(images, rivals, which):
                        yield Choice(images, labels, rivals, home)
        claimed |= offered
        waiting = unserved


def _candidates(images: Images, sources: Sequence[Source], depth: int) -> list[Candidate]:
    """Of each branch of the tree, those whose path ends most like that of the images."""
    branches: dict[tuple[str, ...], list[Candidate]] = defaultdict(list)
    for source in sources:
        if None in (source.split, images.split) or source.split == images.split:
            branches[(source.format, *source.parts[depth : depth + 1])] += source.candidates(images)
    kept = []
    for branch in filter(None, branches.values()):
        likeness = [_likeness(candidate.source.parts[depth + 1 :], images.parts[depth + 1 :]) for candidate in branch]
        kept += [candidate for candidate, like in zip(branch, likeness, strict=True) if like == max(likeness)]
    # A few chance matches don't make a folder of examples a part of the set.
    is_chance = images.likelihood == Likelihood.UNNAMED and images.split in (None, "test") and images.parts
    return [c for c in kept if not (is_chance and c.source.format == "mask" and 2 * len(c.matches) < len(images.files))]


def _likeness(first: Sequence[str], second: Sequence[str]) -> tuple[bool, int]:
    return tuple(first) == tuple(second), shared_tail(first, second)


def _claim(images: Images, candidates: list[Candidate], owners: dict[tuple[Path, Path], tuple[Images, Path]]) -> bool:
    """False if the labels are already those of a likelier folder, as ISTD's are for its shadow-free pictures."""
    claims = [((c.source.path, found[0]), image) for c in candidates for image, found in c.matches.items()]
    earlier = {owners[key][0] for key, _ in claims if key in owners}
    if any(owner.likelihood < images.likelihood or images.split == "test" != owner.split for owner in earlier):
        return False
    for key, image in claims:
        rival, first = owners.setdefault(key, (images, image))
        if first != image:
            advice = "" if rival is images else "; name one folder with --images DIR --masks DIR"
            raise InputError(f"{key[1]}: is the mask of two files, {first} and {image}{advice}")
    return True


def _pick(images: Images, rivals: list[Candidate], which: str | None) -> Candidate | None:
    if which is not None:
        rivals = [candidate for candidate in rivals if candidate.answers_to(which)]
    if len(rivals) > 1:
        most = max(len(candidate.matches) for candidate in rivals)
        rivals = [c for c in rivals if 2 * len(c.matches) > most or _is_named(c)]
        rivals = [c for c in rivals if not _is_by_product(c)] or rivals
    if len(rivals) > 1:
        rivals = [c for c in rivals if c.source.format != "mask" or look_like_masks(c.files) is not False] or rivals
    if any(c.source.format == "mask" and _is_named(c) for c in rivals):
        # Annotation files beside a folder of masks are what those were drawn from, or boxes, as in COD10K.
        rivals = [c for c in rivals if c.source.format == "mask"]
    if len(rivals) > 1:
        raise SeveralMasks(images.path, [_name(candidate, rivals) for candidate in rivals])
    return rivals[0] if rivals else None


def _is_named(candidate: Candidate) -> bool:
    return not candidate.ending and "masks" in map(role_of, candidate.source.parts[-1:])


def _is_by_product(candidate: Candidate) -> bool:
    names = (*candidate.source.parts[-2:], candidate.ending)
    return candidate.source.format == "mask" and any(known_as("by-product", name) for name in names)


def _name(candidate: Candidate, rivals: list[Candidate]) -> str:
    """The shortest word that picks it alone."""
    source = candidate.source
    words = [*reversed(source.parts), candidate.written_ending, source.format, "/".join(source.parts), source.path.name]
    alone = (word for word in words if word and [c for c in rivals if c.answers_to(word)] == [candidate])
    return next(alone, "")
