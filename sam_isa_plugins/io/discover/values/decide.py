"""The third step: makes classes of the values that a set's masks hold, with what the user has declared."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from ....errors import InputError
from ...annotations.shapes import UNNAMED
from ...labels.classes import BINARY, IGNORE, MaskClasses, spell_value
from ...labels.codes import COLOUR, NOISE, WHITES, Value, code_of, colour_of, distance, listing, value_of
from ...labels.declaration import Declaration
from . import questions
from .denoise import by_index, few_of, palette_of, without_noise
from .examine import MaskFinding
from .numbering import are_numbered, may_be_numbered
from .paint import RARE, are_indices


def decide_classes(masks: Sequence[MaskFinding], declared: Declaration, objects: bool = False) -> MaskClasses:
    masks = without_noise(sorted(masks, key=lambda mask: mask.path), declared)
    palette = palette_of(masks)
    if not declared.has_values:
        _require_dark_background(masks, palette, list(map(code_of, declared.ignore)))
    if _speaks_of_colours(declared, palette):
        declared, palette = declared.translated(lambda value: _as_colour(value, palette)), {}
    elif palette:
        masks = by_index(masks, palette)
    masks = [mask.without(set(map(code_of, declared.ignore))) for mask in masks]
    if void := _void_codes(masks, declared):
        masks, declared = [mask.without(void) for mask in masks], replace(declared, ignore=(*declared.ignore, *void))

    if declared.has_values:
        found, _ = _weigh(masks)
        classes = declared.complete(_in_order(found, masks, palette), lambda code: _first_with(masks, code))
    elif objects and len(declared.names) <= 2 and are_numbered(masks):
        return _numbered_classes(masks, declared, palette)
    else:
        classes = _name_classes(masks, declared, palette)
    indices = [code_of(value) for value in classes.values]
    if palette.keys() & indices and max(indices) <= 255:
        colours = tuple(colour_of(palette.get(index, index)) for index in indices)
        return replace(classes, palette=colours if len(set(colours)) == len(colours) else None)
    return classes


def _numbered_classes(masks: Sequence[MaskFinding], declared: Declaration, palette: Mapping[int, int]) -> MaskClasses:
    """Every value is an object, except for the background and what is ignored. In a palette those go by colour."""
    codes = _in_order(_weigh(masks)[0], masks, palette)
    background = codes[0] if max(codes) >= COLOUR else palette.get(0, 0)
    ignored = [code for value in declared.ignore for code in (code_of(value), palette.get(code_of(value)))]
    ignore = tuple(value_of(code) for code in dict.fromkeys(ignored) if code is not None)
    names = declared.names or (BINARY.names[0], UNNAMED)
    return Declaration(names, ((value_of(background),), ()), ignore, other=1).complete([], str)


def _first_with(masks: Sequence[MaskFinding], code: int) -> Path:
    return next(mask.path for mask in masks if code in mask.paint.codes)


def _speaks_of_colours(declared: Declaration, palette: Mapping[int, int]) -> bool:
    """In a palette of greys, a number may be a level as well as an index."""
    shown = set(palette.values())
    are_levels = max(shown, default=0) < COLOUR and bool(declared.listed) and shown.issuperset(declared.listed)
    return are_levels or any(isinstance(value, tuple) for value in declared.listed)


def _as_colour(value: Value, palette: Mapping[int, int]) -> Value:
    is_index = isinstance(value, int) and value in palette and value not in palette.values()
    return value_of(palette[code_of(value)]) if is_index else value


def _require_dark_background(masks: Sequence[MaskFinding], palette: Mapping[int, int], ignored: Sequence[int]) -> None:
    """Asks where black is what lies within the masks, and something else all round it."""
    found = sorted(set(_weigh(masks)[0]) - set(ignored), key=lambda code: distance(code, 0))
    if len(found) != 2 or distance(found[0], 0) >= NOISE or distance(*found) < NOISE:
        return
    dark, light = found
    both = [mask for mask in masks if dark in mask.paint.codes and light in mask.paint.codes]
    shares = [mask.border[1] if distance(mask.border[0], light) < NOISE else 0 for mask in both]
    # A palette that starts with the light colour says so too.
    if both and fmean(shares) > (0.5 if palette.get(0) == light else 0.9):
        raise questions.ask_for_background(both[0].path, light, dark)


def _void_codes(masks: Sequence[MaskFinding], declared: Declaration) -> tuple[int, ...]:
    """White, where it stands beside small indices and the user has given it no other meaning."""
    whites = [white for white in WHITES if white not in map(code_of, declared.listed)]
    painted = [set(mask.paint.codes) - {0} for mask in masks]
    voids = tuple(white for white in whites if any(white in codes for codes in painted))
    indices = sorted(set().union(*painted) - set(WHITES))
    if not (voids and indices and are_indices(indices) and any(len(codes) > 1 for codes in painted)):
        return ()
    indexed = [mask for mask, codes in zip(masks, painted, strict=True) if codes.intersection(indices)]
    only_white = sum(bool(codes) and codes <= set(voids) for codes in painted)
    pixels: Counter[int] = Counter()
    for mask in masks:
        pixels.update(mask.paint.sure | mask.paint.unsure)
    is_rare = sum(pixels[index] for index in indices) < RARE * sum(pixels[void] for void in voids)
    if only_white < len(indexed) and not is_rare:
        return voids
    if declared.has_values:
        return ()
    raise questions.ask_whether_ignored(indexed[0].path, indices, voids[0])


def _weigh(masks: Sequence[MaskFinding]) -> tuple[list[int], list[int]]:
    """Sorts the codes into classes and doubtful ones. A large set of soft masks has a few chance plateaus."""
    seen_in = Counter(code for mask in masks for code in mask.paint.codes)
    sure_in = Counter(code for mask in masks for code in mask.paint.sure)
    clean = [mask.paint for mask in masks if not mask.paint.soft]
    certain = {0, *WHITES, *(code for paint in clean for code in paint.sure)}
    exact = {code for paint in clean for code in paint.unsure}
    found, doubtful = [], []
    for code, count in sorted(seen_in.items()):
        if code in certain or sure_in[code] >= max(0.02 * len(masks), count / 4):
            found.append(code)
        elif code in exact or sure_in[code] or count >= 0.1 * len(masks):
            doubtful.append(code)
    return (found + doubtful, []) if len(found) + len(doubtful) <= 2 else (found, doubtful)


def _in_order(codes: Sequence[int], masks: Sequence[MaskFinding], palette: Mapping[int, int]) -> list[int]:
    """As --classes takes them: black, then ascending. Of two colours without black, the one at the border is first."""
    in_colour = max(codes, default=0) >= COLOUR
    ordered = sorted(codes, key=lambda code: (palette.get(code, code) != 0, colour_of(code) if in_colour else code))
    if len(ordered) == 2 and ordered[0] != 0 and in_colour:
        return sorted(ordered, key=lambda code: -sum(distance(mask.border[0], code) < NOISE for mask in masks))
    return ordered


def _name_classes(masks: Sequence[MaskFinding], declared: Declaration, palette: Mapping[int, int]) -> MaskClasses:
    """Where no class was given a value."""
    count, ignored = len(declared.names), set(map(code_of, declared.ignore))
    found, doubtful = _weigh(masks)
    codes = _in_order(found, masks, palette)
    two = replace(declared, names=declared.names or BINARY.names, values=((), ()))

    def one_foreground(values: Sequence[int], other: int | None = None) -> MaskClasses:
        given = ((value_of(values[0]),), tuple(map(value_of, dict.fromkeys(values[1:]))))
        return replace(two, values=given, other=other).complete([], str)

    if count <= 2 and len(found) + len(doubtful) <= 2:
        if len(codes) < 2:
            unused = [code for code in (0, 255, 1, 2) if code not in ignored]
            codes = [unused[0], *(code for code in codes if code != unused[0]), unused[1]][:2]
        return one_foreground(codes)
    odd = [mask for mask in masks if set(mask.paint.codes) - {0, 255}]
    if count <= 2 and 255 in found and len(odd) <= few_of(masks):
        if not count:
            raise questions.ask_about_odd_masks(odd[0].path, sorted(set(odd[0].paint.codes) - {0, 255}))
        return one_foreground([0, 255])
    is_mixed = 255 in found or (1 in found and max(found) >= COLOUR)
    if count <= 2 and is_mixed and not doubtful and all(len(set(mask.paint.codes) - {0}) <= 1 for mask in masks):
        if not count and 255 in found:
            raise questions.ask_whether_one_class(odd[0].path, codes)
        return one_foreground([0, 255, *(code for code in codes if code != 0)])
    if count <= 2 and may_be_numbered(masks):
        if not count:
            raise questions.ask_whether_numbered(max(masks, key=lambda mask: len(mask.paint.codes)).path, len(codes))
        return one_foreground([codes[0]], other=1)
    if doubtful:
        if count == 2:
            return one_foreground(codes if len(codes) == 2 else [0, 255])
        candidates = _in_order(found + doubtful, masks, palette)
        if count not in (len(codes), len(candidates)) or not count:
            raise questions.ask_whether_edge(_first_with(masks, doubtful[0]), doubtful[0], candidates)
        codes = candidates if count == len(candidates) else codes
    if declared.foreground_only:
        return one_foreground(codes)
    if count > len(codes) and max(codes, default=0) < count + len(ignored):  # Indices may skip a class.
        codes = [index for index in range(count + len(ignored)) if index not in ignored][:count]
    if (count and count != len(codes)) or not set(codes).issuperset(found):
        held = listing(_in_order(found, masks, palette))
        raise InputError(
            f"{masks[0].path.parent}: the masks hold {len(found)} classes ({held}), "
            f"but --classes names {count}; name them all in that order, give each as NAME=VALUE, or --ignore some"
        )
    if len(codes) > IGNORE:
        raise InputError(f"{masks[0].path.parent}: a set has at most {IGNORE} classes, not {len(codes)}")
    values = tuple(colour_of(code) if max(codes) >= COLOUR else code for code in codes)
    names = declared.names or tuple(
        BINARY.names[0] if palette.get(code, code) == 0 else f"class_{spell_value(value)}".replace("#", "")
        for code, value in zip(codes, values, strict=True)
    )
    return MaskClasses(names, values, ignore=declared.ignore)
