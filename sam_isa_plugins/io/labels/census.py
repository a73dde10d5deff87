"""The values that each mask of a set was painted in, with what noise and palettes made of them undone."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from ...errors import InputError
from .codes import COLOUR, NOISE, code_of, colour_of, distance, read_codes
from .contents import Contents, find_contents, find_flats
from .questions import ask_about_blurred

# JPEG and noise move the value of a flat area by less than this.
_DRIFT = 8


@dataclass(frozen=True)
class Note:
    """What is remembered of one mask."""

    path: Path
    form: str
    indices: dict[int, int]
    contents: Contents
    flats: dict[int, int] | None  # None for a mask with neither soft edges nor noise
    is_bright: bool  # whether it has white, or what blurring has left of white
    border: tuple[int, float]  # its commonest code, and the share of it that is like that

    def renamed(self, new_codes: Mapping[int, int]) -> "Note":
        """Drops the codes that have no new one."""
        sure, unsure = (
            {new_codes[code]: count for code, count in counts.items() if code in new_codes}
            for counts in (self.contents.sure, self.contents.unsure)
        )
        return replace(self, contents=Contents(sure, unsure, self.contents.soft))

    def without(self, codes: Collection[int]) -> "Note":
        return self.renamed({code: code for code in self.contents.codes if code not in codes})


def take_note(path: Path, exact: bool = False) -> Note:
    """`exact` takes every value at face value, for a model's prediction: its speckle is no noise."""
    mask = read_codes(path)
    contents = Contents(mask.counts) if exact and not mask.lossy else find_contents(mask)
    flats = find_flats(mask) if contents.soft or mask.lossy else None
    outer = max(mask.border, key=mask.border.__getitem__)
    alike = sum(count for code, count in mask.border.items() if distance(code, outer) < NOISE)
    border = outer, alike / sum(mask.border.values())
    return Note(path, mask.form, {} if contents.soft else mask.indices, contents, flats, max(mask.counts) > 128, border)


def few_of(notes: Sequence[Note]) -> float:
    """How many masks may be odd ones, which must not change what the others mean."""
    return max(0.05 * len(notes), len(notes) > 2)


def without_noise(notes: list[Note], count: int | None, listed: Sequence[int]) -> list[Note]:
    """`count` classes were named, if any, and the `listed` codes declared."""
    return _by_flats(notes, count) or _without_smudges(_merge_shades(notes, listed))


def palette_of(notes: Sequence[Note]) -> dict[int, int]:
    """Each index's colour code, where the set's palettes agree. Grey files of bare indices may stand among them."""
    votes = Counter(
        (code, note.indices[code]) for note in notes for code in note.contents.codes if code in note.indices
    )
    index_of = {code: index for (code, index), _ in sorted(votes.items(), key=lambda vote: (vote[1], vote[0]))}
    colour_at = {index: code for code, index in index_of.items()}
    with_palette = [note for note in notes if note.indices]
    renumbered = sum(any(index_of.get(code, i) != i for code, i in note.indices.items()) for note in with_palette)
    known = index_of.keys() | (colour_at.keys() if index_of.get(0) == 0 else set())
    agree = len(colour_at) == len(index_of) and renumbered <= few_of(with_palette)
    return colour_at if agree and all(known.issuperset(note.contents.codes) for note in notes) else {}


def by_index(notes: list[Note], palette: Mapping[int, int]) -> list[Note]:
    new_codes = {index: index for index in palette} | {code: index for index, code in palette.items()}
    return [note.renamed(new_codes) for note in notes]


def _by_flats(notes: list[Note], count: int | None) -> list[Note] | None:
    """Classes closer together than noise spreads them show only in their flat areas. None where there are none such."""
    blurred = [(note, note.flats) for note in notes if note.flats is not None]
    enough = 0.1 * len(notes)  # A large set of soft masks has a few chance flats.
    indexed = [note for note, flats in blurred if 0 in flats and any(0 < code < _DRIFT for code in flats)]
    if len(voided := [note for note in indexed if note.contents.soft and note.is_bright]) >= enough:
        raise InputError(
            f"{voided[0].path}: JPEG or interpolation has blurred its white into the class indices beside it, "
            "which can't be undone; save the masks as PNG, and resize them by nearest neighbour"
        )
    seen_in = Counter(code for _, flats in blurred for code in flats)
    common = sorted(code for code, masks in seen_in.items() if masks >= enough)
    close = [max(pair) for pair in combinations(common, 2) if _DRIFT <= distance(*pair) < NOISE]
    # Beside white, a dark level is a smudge.
    close = [code for code in close if code >= NOISE or 255 not in seen_in]
    if count == 2 or len(seen_in) <= 2 or not (close or len(indexed) >= enough):
        return None
    if count is None:
        path = next(note.path for note, flats in blurred if close[0] in flats) if close else indexed[0].path
        raise ask_about_blurred(path, sorted(seen_in))
    return [note if note.flats is None else replace(note, contents=Contents(note.flats)) for note in notes]


def _merge_shades(notes: list[Note], listed: Sequence[int]) -> list[Note]:
    """Gives one code to the values that noise has spread: a declared one, a clean mask's, or else the commonest."""
    anchors = [*listed, *sorted({code for note in notes if not note.contents.soft for code in note.contents.sure})]
    shades: Counter[int] = Counter()
    for note in notes:
        if note.contents.soft:
            shades.update(note.contents.sure | note.contents.unsure)
    merged = {}
    for code in sorted(shades, key=lambda code: (-shades[code], code)):
        pure = _pure(code)
        if all(distance(anchor, pure) >= NOISE for anchor in anchors):
            anchors.append(pure)
        merged[code] = min(anchors, key=lambda anchor: distance(anchor, pure))
    return [note.renamed(merged) if note.contents.soft else note for note in notes]


def _pure(code: int) -> int:
    """JPEG returns (255, 0, 0) as (254, 0, 0)."""
    if 255 < code < COLOUR:
        return code
    red, green, blue = (0 if level < _DRIFT else 255 if level > 255 - _DRIFT else level for level in colour_of(code))
    return code_of((red, green, blue))


def _without_smudges(notes: list[Note]) -> list[Note]:
    """Where white has soft edges it is paint, and dark levels beside it are no indices: CVC-ClinicDB's frame."""
    with_white = [note for note in notes if 255 in note.contents.codes]
    if sum(note.contents.soft for note in with_white) <= few_of(with_white):
        return notes
    return [note.without(range(1, NOISE)) if 255 in note.contents.sure else note for note in notes]
