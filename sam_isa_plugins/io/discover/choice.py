"""Gives each folder of images the labels nearest to it in the tree, and asks where there are several."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import InputError
from ..sample import Sample
from .inventory import Inventory
from .known_sets import known_as
from .names import folded, gist, role_of, without_number
from .sources import Candidate, Images, Likelihood, Source, join, look_like_masks
from .stems import shared_tail

_MOST_PICKS = 8


@dataclass(frozen=True)
class Wishes:
    """What the user has said of the labels. `find_layout` explains each."""

    which: str | None = None
    objects: bool = False
    skip_unlabelled: bool = False
    stack: str | None = None
    are_grouped: bool = False
    of_predictions: bool = False


@dataclass(frozen=True)
class Choice:
    """A folder of images with its labels. Where it serves several splits, each has a choice of its own."""

    images: Images
    labels: Candidate
    rivals: list[Candidate]  # all that could have been its labels
    home: tuple[str, ...]  # the folder that holds both

    def sample_of(self, image: Path) -> Sample:
        return self.labels.sample_of(image, self.images.siblings.get(image, ()))


@dataclass
class SeveralMasks(InputError):
    """The question which files are the labels. Each of `picks`, and `as_classes`, is an answer for --masks."""

    images: Path
    picks: list[str] = field(default_factory=list)
    as_classes: str = ""
    may_be_objects: bool = False

    def __str__(self) -> str:
        answers = ["add --objects if each file is an object"] if self.may_be_objects else []
        if self.as_classes:
            answers.append(f"give --masks {shlex.quote(self.as_classes)} if they are classes")
        options = " or ".join(f"--masks {shlex.quote(pick)}" for pick in self.picks[:_MOST_PICKS])
        answers.append(f"{'or else ' if answers else ''}pick one with {options}")
        return f"{self.images}: {len(self.picks)} sets of files could be its masks; {'; '.join(answers)}"


def choose_labels(inventory: Inventory, wishes: Wishes) -> Iterator[Choice]:
    """Works from the deepest folders up, so that a set's own masks are never lent to a set that has none."""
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
                    if labels := _pick(images, rivals, wishes):
                        yield Choice(images, labels, rivals, home)
        claimed |= offered
        waiting = unserved


def _candidates(images: Images, sources: Sequence[Source], depth: int) -> list[Candidate]:
    """From each branch of the tree, the candidates whose path ends most like that of the images."""
    branches: dict[tuple[str, ...], list[Candidate]] = defaultdict(list)
    for source in sources:
        if None in (source.split, images.split) or source.split == images.split:
            branches[(source.format, *source.parts[depth : depth + 1])] += source.candidates(images)
    kept = []
    for branch in filter(None, branches.values()):
        likeness = [_likeness(candidate.source.parts[depth + 1 :], images.parts[depth + 1 :]) for candidate in branch]
        best = max(likeness)
        kept += [candidate for candidate, like in zip(branch, likeness, strict=True) if like == best]
    # A few chance matches don't make a folder of examples a part of the set.
    may_be_examples = images.likelihood == Likelihood.UNNAMED and images.split in (None, "test") and images.parts
    with_masks = {image for candidate in kept if candidate.source.format == "mask" for image in candidate.matches}
    if may_be_examples and 2 * len(with_masks) < len(images.files):
        return [candidate for candidate in kept if candidate.source.format != "mask"]
    return kept


def _likeness(first: Sequence[str], second: Sequence[str]) -> tuple[bool, int]:
    return tuple(first) == tuple(second), shared_tail(first, second)


def _claim(images: Images, candidates: list[Candidate], owners: dict[tuple[Path, Path], tuple[Images, Path]]) -> bool:
    """False if the labels are already those of a likelier folder, as ISTD's are for its shadow-free pictures."""
    claims = [
        ((candidate.source.path, found[0]), image)
        for candidate in candidates
        for image, found in candidate.matches.items()
        if found and not candidate.by_place
    ]
    earlier = {owners[key][0] for key, _ in claims if key in owners}
    if any(owner.likelihood < images.likelihood or images.split == "test" != owner.split for owner in earlier):
        return False
    for key, image in claims:
        rival, first = owners.setdefault(key, (images, image))
        if first != image:
            advice = "" if rival is images else "; name one folder with --images DIR --masks DIR"
            raise InputError(f"{key[1]}: is the mask of two files, {first} and {image}{advice}")
    return True


def _pick(images: Images, rivals: list[Candidate], wishes: Wishes) -> Candidate | None:
    which = wishes.which
    if which and "," in which and not any(rival.answers_to(which) for rival in rivals):
        masks = [rival for rival in rivals if rival.source.format == "mask"]
        classes = {rival: Path(word).name for word in which.split(",") for rival in masks if rival.answers_to(word)}
        return join(classes) if classes else None
    if which is not None:
        rivals = [rival for rival in rivals if rival.answers_to(which)]
    rivals = _in_folders_joined(rivals)
    if rivals and _are_numbered_parts(rivals, wishes):
        return join({rival: "" if role_of(rival.word) == "masks" else rival.word for rival in rivals})
    if len(rivals) > 1:
        rivals = [c for c in rivals if c.source.format != "mask" or look_like_masks(c.files) is not False] or rivals
    if not wishes.objects and any(_is_called_masks(rival) for rival in rivals):
        # Annotation files beside masks are what those were drawn from, or boxes, as in COD10K.
        rivals = [rival for rival in rivals if rival.source.format == "mask" and not _is_by_product(rival)]
    if len(rivals) > 1:
        raise _question(images, rivals)
    return rivals[0] if rivals else None


def _in_folders_joined(rivals: list[Candidate]) -> list[Candidate]:
    """Joins `masks/a/`, `masks/b/` and so on, which each hold the mask files of one image."""
    by_parent = defaultdict(list)
    for rival in rivals:
        by_parent[rival.source.path.parent if rival.classes is not None else None].append(rival)
    plain = by_parent.pop(None, [])
    return [*plain, *(join(dict.fromkeys(folders)) for folders in by_parent.values())]


def _are_numbered_parts(rivals: list[Candidate], wishes: Wishes) -> bool:
    """Whether endings such as `_cat_1` and `_cat_2` are parts of one image's labels, and not versions of them."""
    if len({rival.source for rival in rivals}) > 1 or not any(rival.is_numbered for rival in rivals):
        return False
    words = {rival.word for rival in rivals}
    if wishes.objects:
        return words == {rival.word for rival in rivals if rival.is_numbered}
    # Some sets put an image's first lesion in `_mask`, and any further ones in `_mask_1` and so on.
    is_continued = role_of(rivals[0].word) == "masks" and not all(rival.is_numbered for rival in rivals)
    return len(rivals) > 1 and len(words) == 1 and (is_continued or folded(wishes.which or "/") in map(folded, words))


def _is_called_masks(candidate: Candidate) -> bool:
    folder = next(filter(gist, reversed(candidate.source.parts)), "")
    is_named = role_of(candidate.ending or folder) == "masks"
    return candidate.source.format == "mask" and is_named and not _is_by_product(candidate)


def _is_by_product(candidate: Candidate) -> bool:
    return any(known_as("by-product", name) for name in (*candidate.source.parts[-2:], candidate.ending))


def _question(images: Images, rivals: list[Candidate]) -> SeveralMasks:
    picks = [
        _name(rival, rivals) if number < _MOST_PICKS else rival.written_ending for number, rival in enumerate(rivals)
    ]
    if any(rival.source.format != "mask" for rival in rivals):
        return SeveralMasks(images.path, picks)
    names = [(rival.word or rival.written_ending) if rival.is_numbered else _name(rival, rivals) for rival in rivals]
    are_numbered = any(rival.is_numbered for rival in rivals)
    is_listable = len(set(names)) <= _MOST_PICKS or all(without_number(f"_{name}") for name in names)
    return SeveralMasks(images.path, picks, ",".join(dict.fromkeys(names)) if is_listable else "", are_numbered)


def _name(candidate: Candidate, rivals: list[Candidate]) -> str:
    """The shortest word that picks the candidate alone."""
    source = candidate.source
    words = [*reversed(source.parts), candidate.written_ending, candidate.kind, "/".join(source.parts)]
    alone = (
        word for word in (*words, source.path.name) if word and [c for c in rivals if c.answers_to(word)] == [candidate]
    )
    return next(alone, "")
