"""Matches files by name, ignoring an ending such as `_mask` that all files of a kind share."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..folders import IMAGE_SUFFIXES, suffix_of
from .names import folded, role_of, stem_of, without_number

Matches = dict[Path, list[Path]]  # the masks of each image that has any

_ENDING_STARTS = re.compile(r"(?<=.)[\s_.(-]|(?<=\d)[^\W\d]")
_FIRST_WORD = re.compile(r"[^\W\d_]+[\s_.-]*")


def match_by_ending(images: Sequence[Path], masks: Sequence[Path]) -> dict[str, Matches]:
    """One way of pairing for each ending that the masks have, such as `_1stho` and `_2ndho`. The fullest is first."""
    image_stems, mask_stems = [stem_of(image) for image in images], [stem_of(mask) for mask in masks]
    ways: list[tuple[str, Matches]] = []
    for keys, stems in _variants(image_stems, mask_stems, suffix_of(images[0]) not in IMAGE_SUFFIXES):
        by_image, by_mask = dict(zip(images, keys, strict=True)), dict(zip(masks, stems, strict=True))
        ways += _ways(by_image, by_mask, are_whole=keys is image_stems).items()
    kept: dict[str, Matches] = {}
    taken: set[Path] = set()
    for ending, matches in sorted(ways, key=lambda way: -len(way[1])):
        files = {mask for found in matches.values() for mask in found}
        if ending not in kept and taken.isdisjoint(files):
            kept[ending] = matches
            taken |= files
    return kept


def match_entries(images: Sequence[Path], listed: Sequence[Path]) -> Matches:
    """Pairs images with the paths in a list. Their folders may be another machine's, or tell equal names apart."""
    by_stem = defaultdict(list)
    for entry in listed:
        by_stem[stem_of(entry)].append(entry)
    matches = {}
    for image in images:
        if entries := by_stem.get(stem_of(image)):
            best = max(shared_tail(entry.parts, image.parts) for entry in entries)
            matches[image] = [entry for entry in entries if shared_tail(entry.parts, image.parts) == best]
    return matches


def shared_tail(first: Sequence[str], second: Sequence[str]) -> int:
    """How many names two paths have in common at their ends."""
    differ = (folded(a) != folded(b) for a, b in zip(reversed(first), reversed(second), strict=False))
    return next((count for count, differs in enumerate(differ) if differs), min(len(first), len(second)))


def any_could_pair(folders: Sequence[Sequence[Path]]) -> bool:
    """Whether the name of any file begins with that of another, less an ending that is common in its folder."""
    keys: Counter[str] = Counter()
    own = []
    for files in folders:
        stems = [(stem, [found.start() for found in _ENDING_STARTS.finditer(stem)]) for stem in map(stem_of, files)]
        endings = Counter(stem[cut:] for stem, cuts in stems for cut in cuts)
        least = max(min(len(files), 2), len(files) / 8)
        for stem, cuts in stems:
            own_keys = {stem, *(stem[:cut] for cut in cuts if endings[stem[cut:]] >= least)}
            keys.update(own_keys)
            own.append(({stem, *(stem[:cut] for cut in cuts)}, own_keys))
    return any(keys[start] > (start in own_keys) for starts, own_keys in own for start in starts)


def last_word(stem: str) -> str:
    return re.split(r"[\s_.-]", stem)[-1]


def leading_role(stem: str) -> str | None:
    word = _FIRST_WORD.match(stem)
    return role_of(word[0]) if word and word.end() < len(stem) else None


def _variants(images: list[str], masks: list[str], are_volumes: bool) -> Iterator[tuple[list[str], list[str]]]:
    """The stems as they are, and then without what only says which kind of file it is."""
    yield images, masks
    shared = len(os.path.commonprefix([stem[::-1] for stem in images]))  # noqa: RUF071 (These are no paths.)
    for start in reversed([found.start() for found in _ENDING_STARTS.finditer(images[0])]):
        if (length := len(images[0]) - start) <= shared and all(len(stem) > length for stem in images):
            yield [stem[:-length] for stem in images], masks
    # Each case has a folder, with image.png and mask.png, or ct.nii.gz and seg.nii.gz.
    if len(images) == 1 and (are_volumes or (images[0].isalpha() and role_of(images[0]) == "images")):
        yield list(images), [f"{images[0]}_{stem}" if _is_only_a_role(stem) else "" for stem in masks]
    if masks and all(leading_role(stem) == "masks" for stem in masks):  # mask_007 for 007 or for image_007
        bare = [_FIRST_WORD.sub("", stem, count=1) for stem in masks]
        yield images, bare
        if masks and all(leading_role(stem) == "images" for stem in images):
            yield [_FIRST_WORD.sub("", stem, count=1) for stem in images], bare


def _is_only_a_role(stem: str) -> bool:
    return role_of(stem) == "masks" and not any(map(str.isdecimal, without_number(stem)))


def _ways(images: dict[Path, str], masks: dict[Path, str], are_whole: bool) -> dict[str, Matches]:
    """The matches for each ending. `are_whole` says that nothing was taken off the images' stems."""
    by_key = defaultdict(list)
    for image, key in images.items():
        by_key[key].append(image)
    ways: dict[str, Matches] = defaultdict(lambda: defaultdict(list))
    for mask, stem in masks.items():
        cut = len(stem)
        if stem not in by_key:
            cuts = reversed([found.start() for found in _ENDING_STARTS.finditer(stem)])
            cut = next((cut for cut in cuts if stem[:cut] in by_key), 0)
        owners = by_key.get(stem[:cut], [])
        if len(owners) > 1:  # Stems that differ only in case may still be different pictures.
            owners = [image for image in owners if mask.stem.startswith(image.stem)] or owners
        for image in owners:
            ways[stem[cut:]][image].append(mask)
    for ending in ("_mask", "-mask"):  # People add it to some of their masks only.
        if ending in ways and "" in ways:
            for image, found in ways.pop(ending).items():
                ways[""][image] += found

    def is_a_kind(ending: str, count: int) -> bool:
        """Otherwise the ending is the rest of a spare mask's longer name."""
        # Where all masks have an ending, a rare one may name a rare class, or number an image's objects.
        is_rare = are_whole and "" not in ways and not any(map(str.isdecimal, without_number(ending)))
        is_shared = count > max(len(images) / 2, 1) and any(map(str.isalpha, ending))
        return not ending or is_rare or is_shared or role_of(ending) == "masks"

    return {ending: dict(matches) for ending, matches in ways.items() if is_a_kind(ending, len(matches))}
