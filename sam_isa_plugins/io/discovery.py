"""Discovers the classes of a set from what its masks contain."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path

from ..errors import InputError
from .classes import BINARY, IGNORE, MaskClasses, Value
from .codes import COLOUR, MANY_VALUES, WHITES, code_of, colour_of, describe, read_codes
from .contents import NOISE, Contents, are_indices, distance, find_contents, find_flats
from .parallel import map_on_all_cores

# JPEG and noise move the value of a flat area by less than this.
_DRIFT = 8


class UnclearClassesError(InputError):
    """The masks alone don't say how many classes there are."""


@dataclass(frozen=True)
class _Note:
    """What is remembered of one mask."""

    path: Path
    form: str
    indices: dict[int, int]
    contents: Contents
    flats: dict[int, int] | None  # None for a mask with neither soft edges nor noise
    is_bright: bool  # whether it has white, or what blurring has left of white

    def renamed(self, new_codes: Mapping[int, int]) -> "_Note":
        """Drops the codes that have no new one."""
        sure, unsure = (
            {new_codes[code]: count for code, count in counts.items() if code in new_codes}
            for counts in (self.contents.sure, self.contents.unsure)
        )
        return replace(self, contents=Contents(sure, unsure, self.contents.soft))

    def without(self, codes: Sequence[int]) -> "_Note":
        return self.renamed({code: code for code in self.contents.codes if code not in codes})


def discover_classes(
    masks: Sequence[Path], names: Sequence[str] | None = None, predicted: Sequence[Path] = ()
) -> MaskClasses:
    """`names` has one name a class, background first; a single name is the foreground's.

    The `predicted` masks count too, but at face value: a model's speckle is no noise.
    """
    if names and len(names) == 1:
        names = [BINARY.names[0], *names]
    notes = [*map_on_all_cores(_take_note, masks), *map_on_all_cores(partial(_take_note, exact=True), predicted)]
    notes = _by_flats(notes, len(names) if names else None) or _without_smudges(_merge_shades(notes))
    notes, ignore = _without_void(notes)
    notes, colours = _by_palette_index(notes)
    pixels: Counter[int] = Counter()
    for note in notes:
        pixels.update(note.contents.sure | note.contents.unsure)
    is_mixed = len(pixels) > 2 and len(names or BINARY) == 2 and _differ_in_form_alone(notes)
    codes = [] if is_mixed else _choose(notes, pixels, len(names) if names else None)
    if len(codes) < 2:
        painted = [code for code in codes if code != 0 and not colours]
        codes, colours = [0, *(painted or [1 if ignore else 255])], {}
    return _describe_classes(codes, pixels, colours, names, ignore)


def _take_note(path: Path, exact: bool = False) -> _Note:
    mask = read_codes(path)
    contents = Contents(mask.counts) if exact and not mask.lossy else find_contents(mask)
    flats = find_flats(mask) if contents.soft or mask.lossy else None
    return _Note(path, mask.form, {} if contents.soft else mask.indices, contents, flats, max(mask.counts) > 128)


def _by_flats(notes: list[_Note], count: int | None) -> list[_Note] | None:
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
    common = [code for code, masks in seen_in.items() if masks >= enough]
    close = [max(pair) for pair in combinations(common, 2) if _DRIFT <= distance(*pair) < NOISE]
    # Beside white, a dark level is a smudge.
    close = [code for code in close if code >= NOISE or 255 not in seen_in]
    if count == 2 or len(seen_in) <= 2 or not (close or len(indexed) >= enough):
        return None
    if count is None:
        path = next(note.path for note, flats in blurred if close[0] in flats) if close else indexed[0].path
        raise UnclearClassesError(
            f"{path}: can't tell classes from noise, as JPEG or interpolation has blurred values that lie close "
            f"together ({', '.join(map(describe, sorted(seen_in)))}); name the classes with --classes, background first"
        )
    return [note if note.flats is None else replace(note, contents=Contents(note.flats)) for note in notes]


def _merge_shades(notes: list[_Note]) -> list[_Note]:
    """Gives one code to the values that noise has spread: that of a clean mask, or else the commonest."""
    anchors = sorted({code for note in notes if not note.contents.soft for code in note.contents.sure})
    shades: Counter[int] = Counter()
    for note in notes:
        if note.contents.soft:
            shades.update(note.contents.sure | note.contents.unsure)
    merged = {}
    for code, _ in shades.most_common():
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


def _without_smudges(notes: list[_Note]) -> list[_Note]:
    """Where white has soft edges it is paint, and dark levels beside it are no indices: CVC-ClinicDB's frame."""
    if not any(note.contents.soft and 255 in note.contents.codes for note in notes):
        return notes
    return [note.without(range(1, NOISE)) if 255 in note.contents.sure else note for note in notes]


def _without_void(notes: list[_Note]) -> tuple[list[_Note], bool]:
    """Takes 255 out of the classes where it stands beside small indices."""
    voids, others, side_by_side = [], set(), False
    for note in notes:
        numbers = {code: note.indices.get(code, code) for code in note.contents.codes}
        voids.append([code for code, number in numbers.items() if number in WHITES and code != 0])
        painted = [number for code, number in numbers.items() if code not in (0, *voids[-1])]
        others.update(painted)
        # Masks of 0/1 and masks of 0/255 in one set have the same foreground.
        side_by_side |= len(painted) + len(voids[-1]) > 1
    if not (any(voids) and side_by_side and are_indices(list(others))):
        return notes, False
    return [note.without(codes) for note, codes in zip(notes, voids, strict=True)], True


def _by_palette_index(notes: list[_Note]) -> tuple[list[_Note], dict[int, int]]:
    """Where all palettes agree, their indices are the set's values. Also returns each index's colour."""
    entries = {(code, note.indices[code]) for note in notes for code in note.contents.codes if code in note.indices}
    index_of = dict(entries)
    colour_at = {index: code for code, index in entries}
    # Grey files may stand among them, with the same indices.
    new_codes = ({index: index for index in colour_at} if index_of.get(0) == 0 else {}) | index_of
    agree = len(entries) == len(index_of) == len(colour_at)
    if not agree or any(code not in new_codes for note in notes for code in note.contents.codes):
        return notes, {}
    return [note.renamed(new_codes) for note in notes], colour_at


def _differ_in_form_alone(notes: list[_Note]) -> bool:
    """Whether this is one foreground, saved as 255 or 254 here, as 1 there and in red elsewhere."""
    painted: dict[str, set[int]] = defaultdict(set)
    for note in notes:
        codes = {255 if 248 <= code < 255 else code for code in note.contents.codes} - {0}
        if len(codes) > 1:
            return False
        painted[note.form] |= {255 if code in (1, *WHITES) else code for code in codes}
    return all(len(codes) <= 1 for codes in painted.values())


def _choose(notes: list[_Note], pixels: Counter[int], count: int | None) -> list[int]:
    """The codes of the classes, `count` of them if the user has said so. None at all stands for black and white."""
    found, doubtful = _weigh(notes)
    if len(found) + len(doubtful) <= 2:
        found, doubtful = found + doubtful, []
    doubtful.sort(key=lambda code: -pixels[code])
    if doubtful or len(found) > MANY_VALUES:
        if count is None:
            raise _unclear(notes, found, doubtful)
        if count == 2:
            return found if len(found) == 2 else []
        found += doubtful[: max(count - len(found), 0)]
    if count is None or count == max(len(found), 2):
        return found
    if count == 2 and sum(len(set(note.contents.codes) - {0, 255}) > 0 for note in notes) <= 0.05 * len(notes):
        return []  # A few odd masks in a black and white set.
    if max(found, default=0) < count:  # Indices may skip a class that these masks don't show.
        return list(range(count))
    raise InputError(
        f"{notes[0].path.parent}: the masks hold {len(found)} classes ({', '.join(map(describe, sorted(found)))}), "
        f"but --classes names {count}; name them all, background first"
    )


def _weigh(notes: list[_Note]) -> tuple[list[int], list[int]]:
    """Sorts the codes into classes and doubtful ones. A large set of soft masks has a few chance plateaus."""
    seen_in = Counter(code for note in notes for code in note.contents.codes)
    sure_in = Counter(code for note in notes for code in note.contents.sure)
    clean = [note.contents for note in notes if not note.contents.soft]
    certain = {0, *WHITES, *(code for contents in clean for code in contents.sure)}
    exact = {code for contents in clean for code in contents.unsure}
    found, doubtful = [], []
    for code, masks in seen_in.items():
        if code in certain or sure_in[code] >= max(0.02 * len(notes), masks / 4):
            found.append(code)
        elif code in exact or sure_in[code] or masks >= 0.1 * len(notes):
            doubtful.append(code)
    return found, doubtful


def _unclear(notes: list[_Note], found: list[int], doubtful: list[int]) -> UnclearClassesError:
    code = doubtful[0] if doubtful else max(found)
    path = next(note.path for note in notes if code in note.contents.codes)
    doubt = "a class or a soft edge" if doubtful else f"one of {len(found)} classes or an object's number"
    return UnclearClassesError(
        f"{path}: can't tell whether the value {describe(code)} is {doubt}; "
        "name the classes with --classes, background first"
    )


def _describe_classes(
    codes: list[int], pixels: Counter[int], colours: dict[int, int], names: Sequence[str] | None, ignore: bool
) -> MaskClasses:
    if len(codes) > IGNORE:
        raise InputError(f"a set has at most {IGNORE} classes, not {len(codes)}")
    in_colour = max(codes) >= COLOUR
    # The background is black; failing that it is the commonest colour, or the lowest number.
    black = [code for code in codes if colours.get(code, code) == 0]
    first = black[0] if black else max(codes, key=pixels.__getitem__) if in_colour else min(codes)
    codes = [first, *sorted(set(codes) - {first}, key=colour_of if in_colour else None)]
    values: list[Value] = [colour_of(code) if in_colour else code for code in codes]
    if not names and len(codes) == 2:
        names = BINARY.names
    elif not names:
        names = [BINARY.names[0] if code in black else f"class_{describe(code).lstrip('#')}" for code in codes]
    palette = tuple(colour_of(colours.get(code, code)) for code in codes) if colours else None
    return MaskClasses(tuple(names), tuple(values), palette, ignore)
