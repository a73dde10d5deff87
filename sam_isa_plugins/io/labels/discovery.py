"""Settles the classes of a set, from what its masks hold and what the user has declared."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from ...errors import InputError
from ..parallel import map_on_all_cores
from .census import Note, by_index, few_of, palette_of, take_note, without_noise
from .classes import BINARY, IGNORE, MaskClasses, spell_value
from .codes import COLOUR, NOISE, WHITES, Value, code_of, colour_of, distance, value_of
from .contents import RARE, are_indices
from .declaration import Declaration
from .numbering import may_be_numbered
from .questions import (
    ask_about_odd_masks,
    ask_for_background,
    ask_whether_edge,
    ask_whether_ignored,
    ask_whether_numbered,
    listing,
)


def discover_classes(
    masks: Sequence[Path], names: Sequence[str] | None = None, ignore: Sequence[str] | None = None
) -> MaskClasses:
    """`names` and `ignore` are as --classes and --ignore take them."""
    return settle_classes(list(map_on_all_cores(take_note, masks)), Declaration.parse(names, ignore))


def settle_classes(notes: Sequence[Note], declared: Declaration) -> MaskClasses:
    listed = [code_of(value) for value in declared.listed]
    notes = without_noise(sorted(notes, key=lambda note: note.path), len(declared.names) or None, listed)
    palette = palette_of(notes)
    if not declared.has_values:
        _require_dark_background(notes, palette, listed)
    if _speaks_of_colours(declared, palette):
        declared, palette = declared.translated(lambda value: _as_colour(value, palette)), {}
    elif palette:
        notes = by_index(notes, palette)
    notes = [note.without(set(map(code_of, declared.ignore))) for note in notes]
    if void := _void_codes(notes, declared):
        notes, declared = [note.without(void) for note in notes], replace(declared, ignore=(*declared.ignore, *void))

    if declared.has_values:
        found, _ = _weigh(notes)
        classes = declared.complete(_in_order(found, notes, palette), lambda code: _first_with(notes, code))
    else:
        classes = _name_classes(notes, declared, palette)
    indices = [code_of(value) for value in classes.values]
    if palette.keys() & indices and max(indices) <= 255:
        colours = tuple(colour_of(palette.get(index, index)) for index in indices)
        return replace(classes, palette=colours if len(set(colours)) == len(colours) else None)
    return classes


def _first_with(notes: Sequence[Note], code: int) -> Path:
    return next(note.path for note in notes if code in note.contents.codes)


def _speaks_of_colours(declared: Declaration, palette: Mapping[int, int]) -> bool:
    """In a palette of greys, a number may be a level as well as an index."""
    shown = set(palette.values())
    are_levels = max(shown, default=0) < COLOUR and bool(declared.listed) and shown.issuperset(declared.listed)
    return are_levels or any(isinstance(value, tuple) for value in declared.listed)


def _as_colour(value: Value, palette: Mapping[int, int]) -> Value:
    is_index = isinstance(value, int) and value in palette and value not in palette.values()
    return value_of(palette[code_of(value)]) if is_index else value


def _require_dark_background(notes: Sequence[Note], palette: Mapping[int, int], ignored: Sequence[int]) -> None:
    """Asks where black is what lies within the masks, and something else all round it."""
    found = sorted(set(_weigh(notes)[0]) - set(ignored), key=lambda code: distance(code, 0))
    if len(found) != 2 or distance(found[0], 0) >= NOISE or distance(*found) < NOISE:
        return
    dark, light = found
    both = [note for note in notes if dark in note.contents.codes and light in note.contents.codes]
    shares = [note.border[1] if distance(note.border[0], light) < NOISE else 0 for note in both]
    # A palette that starts with the light colour says so too.
    if both and fmean(shares) > (0.5 if palette.get(0) == light else 0.9):
        raise ask_for_background(both[0].path, light, dark)


def _void_codes(notes: Sequence[Note], declared: Declaration) -> tuple[int, ...]:
    """White, where it stands beside small indices and the user has given it no other meaning."""
    whites = [white for white in WHITES if white not in map(code_of, declared.listed)]
    painted = [set(note.contents.codes) - {0} for note in notes]
    voids = tuple(white for white in whites if any(white in codes for codes in painted))
    indices = sorted(set().union(*painted) - set(WHITES))
    # Masks of 0/1 and masks of 0/255 in one set have the same foreground.
    if not (voids and indices and are_indices(indices) and any(len(codes) > 1 for codes in painted)):
        return ()
    indexed = [note for note, codes in zip(notes, painted, strict=True) if codes.intersection(indices)]
    only_white = sum(bool(codes) and codes <= set(voids) for codes in painted)
    pixels = _pixels(notes)
    is_rare = sum(pixels[index] for index in indices) < RARE * sum(pixels[void] for void in voids)
    if only_white < len(indexed) and not is_rare:
        return voids
    if declared.has_values or (len(declared.names) == 2 and len(indexed) <= few_of(notes)):
        return ()
    raise ask_whether_ignored(indexed[0].path, indices, voids[0])


def _pixels(notes: Sequence[Note]) -> Counter[int]:
    pixels: Counter[int] = Counter()
    for note in notes:
        pixels.update(note.contents.sure | note.contents.unsure)
    return pixels


def _weigh(notes: Sequence[Note]) -> tuple[list[int], list[int]]:
    """Sorts the codes into classes and doubtful ones. A large set of soft masks has a few chance plateaus."""
    seen_in = Counter(code for note in notes for code in note.contents.codes)
    sure_in = Counter(code for note in notes for code in note.contents.sure)
    clean = [note.contents for note in notes if not note.contents.soft]
    certain = {0, *WHITES, *(code for contents in clean for code in contents.sure)}
    exact = {code for contents in clean for code in contents.unsure}
    found, doubtful = [], []
    for code, masks in sorted(seen_in.items()):
        if code in certain or sure_in[code] >= max(0.02 * len(notes), masks / 4):
            found.append(code)
        elif code in exact or sure_in[code] or masks >= 0.1 * len(notes):
            doubtful.append(code)
    return (found + doubtful, []) if len(found) + len(doubtful) <= 2 else (found, doubtful)


def _in_order(codes: Sequence[int], notes: Sequence[Note], palette: Mapping[int, int]) -> list[int]:
    """As --classes takes them: black, then ascending. Of two colours without black, the one at the border is first."""
    in_colour = max(codes, default=0) >= COLOUR
    ordered = sorted(codes, key=lambda code: (palette.get(code, code) != 0, colour_of(code) if in_colour else code))
    if len(ordered) == 2 and ordered[0] != 0 and in_colour:
        return sorted(ordered, key=lambda code: -sum(distance(note.border[0], code) < NOISE for note in notes))
    return ordered


def _name_classes(notes: Sequence[Note], declared: Declaration, palette: Mapping[int, int]) -> MaskClasses:
    """Where no class was given a value."""
    count, ignored = len(declared.names), set(map(code_of, declared.ignore))
    found, doubtful = _weigh(notes)
    codes = _in_order(found, notes, palette)
    two = replace(declared, names=declared.names or BINARY.names, values=((), ()))

    def one_foreground(values: Sequence[int], other: int | None = None) -> MaskClasses:
        given = ((value_of(values[0]),), tuple(map(value_of, dict.fromkeys(values[1:]))))
        return replace(two, values=given, other=other).complete([], str)

    if count <= 2 and len(found) + len(doubtful) <= 2:
        if len(codes) < 2:
            unused = [code for code in (0, 255, 1, 2) if code not in ignored]
            codes = [unused[0], *(code for code in codes if code != unused[0]), unused[1]][:2]
        return one_foreground(codes)
    if count <= 2 and not ignored and _differ_in_form_alone(notes):
        return one_foreground([0, 255, *(code for code in codes if code != 0)])
    odd = [note for note in notes if set(note.contents.codes) - {0, 255}]
    if count <= 2 and 255 in found and len(odd) <= few_of(notes):
        if not count:
            raise ask_about_odd_masks(odd[0].path, sorted(set(odd[0].contents.codes) - {0, 255}))
        return one_foreground([0, 255])
    if count <= 2 and may_be_numbered(notes):
        if not count:
            raise ask_whether_numbered(max(notes, key=lambda note: len(note.contents.codes)).path, len(codes))
        return one_foreground([codes[0]], other=1)
    if doubtful:
        pixels = _pixels(notes)
        doubtful.sort(key=lambda code: -pixels[code])
        if not count:
            candidates = _in_order(found + doubtful, notes, palette)
            raise ask_whether_edge(_first_with(notes, doubtful[0]), doubtful[0], candidates)
        if count == 2:
            return one_foreground(codes if len(codes) == 2 else [0, 255])
        codes = _in_order(found + doubtful[: max(count - len(found), 0)], notes, palette)
    if declared.foreground_only:
        return one_foreground(codes)
    if count > len(codes) and max(codes, default=0) < count + len(ignored):  # Indices may skip a class.
        codes = [index for index in range(count + len(ignored)) if index not in ignored][:count]
    if (count and count != len(codes)) or not set(codes).issuperset(found):
        held = listing(_in_order(found, notes, palette))
        raise InputError(
            f"{notes[0].path.parent}: the masks hold {len(found)} classes ({held}), "
            f"but --classes names {count}; name them all in that order, give each as NAME=VALUE, or --ignore some"
        )
    if len(codes) > IGNORE:
        raise InputError(f"{notes[0].path.parent}: a set has at most {IGNORE} classes, not {len(codes)}")
    values = tuple(colour_of(code) if max(codes) >= COLOUR else code for code in codes)
    names = declared.names or tuple(
        BINARY.names[0] if palette.get(code, code) == 0 else f"class_{spell_value(value)}".replace("#", "")
        for code, value in zip(codes, values, strict=True)
    )
    return MaskClasses(names, values, ignore=declared.ignore)


def _differ_in_form_alone(notes: Sequence[Note]) -> bool:
    """Whether this is one foreground, saved as 255 or 254 here, as 1 there and in red elsewhere."""
    painted: dict[str, set[int]] = defaultdict(set)
    for note in notes:
        codes = {255 if 248 <= code < 255 else code for code in note.contents.codes} - {0}
        if len(codes) > 1:
            return False
        painted[note.form] |= {255 if code in (1, *WHITES) else code for code in codes}
    return all(len(codes) <= 1 for codes in painted.values())
