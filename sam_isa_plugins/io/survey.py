"""Checks every pair of a set, and discovers its classes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io.classes import BINARY, IGNORE, MaskClasses, Value
from sam_isa_plugins.io.codes import COLOUR, MANY_VALUES, WHITES, colour_of, count_codes, describe, read_codes
from sam_isa_plugins.io.contents import NOISE, Contents, are_indices, distance, find_contents
from sam_isa_plugins.io.images import read_image
from sam_isa_plugins.io.masks import read_labels
from sam_isa_plugins.io.pairs import Pair, check_shapes
from sam_isa_plugins.io.parallel import map_on_all_cores


class UnclearClassesError(InputError):
    """The masks alone don't say how many classes there are."""


@dataclass(frozen=True)
class Survey:
    classes: MaskClasses
    shares: tuple[float, ...]  # of the labelled pixels, for each class; every mask weighs the same
    pair_count: int
    empty_count: int  # masks with no foreground


@dataclass(frozen=True)
class _Note:
    """What is remembered of one mask."""

    path: Path
    form: str
    indices: dict[int, int]
    contents: Contents


def survey(pairs: Sequence[Pair], names: Sequence[str] | None = None) -> Survey:
    """Decodes every file, so that a damaged one stops a run before it starts."""
    if not pairs:
        raise InputError("there are no pairs of image and mask")
    check_shapes(pairs)
    classes = discover_classes([pair.mask for pair in pairs], names)

    def class_shares(pair: Pair) -> list[float]:
        read_image(pair.image)
        labels = read_labels(pair.mask, classes)
        counts = count_codes(labels)
        return [counts.get(label, 0) / labels.size for label in range(len(classes))]

    shares = np.array(list(map_on_all_cores(class_shares, pairs)))
    empty_count = int(np.count_nonzero(shares[:, 1:].sum(axis=1) == 0))
    return Survey(classes, tuple((shares.sum(axis=0) / shares.sum()).tolist()), len(pairs), empty_count)


def discover_classes(masks: Sequence[Path], names: Sequence[str] | None = None) -> MaskClasses:
    """`names` has one name a class, in the order of their values; a single name is the foreground's."""
    if names is not None and len(names) == 1:
        names = [BINARY.names[0], *names]
    notes, ignore = _without_void(list(map_on_all_cores(_take_note, masks)))
    notes, colours = _by_palette_index(notes)
    sure, unsure = _gather(notes)
    if len(sure) > 2 and len(names or BINARY) == 2 and _differ_in_form_alone(notes):
        return _build([], sure, {}, names, ignore)
    return _build(_choose(sure, unsure, notes, names), sure, colours, names, ignore)


def _take_note(path: Path) -> _Note:
    mask = read_codes(path)
    contents = find_contents(mask)
    return _Note(path, mask.form, {} if contents.soft else mask.indices, contents)


def _keeping(note: _Note, renamed: dict[int, int]) -> _Note:
    sure, unsure = (
        {renamed[code]: count for code, count in counts.items() if code in renamed}
        for counts in (note.contents.sure, note.contents.unsure)
    )
    return replace(note, contents=Contents(sure, unsure, note.contents.soft))


def _codes(note: _Note) -> list[int]:
    return [*note.contents.sure, *note.contents.unsure]


def _without_void(notes: list[_Note]) -> tuple[list[_Note], bool]:
    """Takes 255 out of the classes where it stands beside small indices."""
    if any(note.contents.soft and any(code in WHITES for code in note.contents.sure) for note in notes):
        # White with a soft edge is paint, and dark levels beside it are smudges, like CVC-ClinicDB's frame.
        return [
            _keeping(note, {code: code for code in _codes(note) if not 0 < code < NOISE})
            if 255 in note.contents.sure
            else note
            for note in notes
        ], False
    numbers = [{code: note.indices.get(code, code) for code in _codes(note)} for note in notes]
    others = {number for mask in numbers for number in mask.values()} - set(WHITES)
    has_both = any(
        any(number in WHITES for number in mask.values())
        and any(number not in WHITES and code != 0 for code, number in mask.items())
        for mask in numbers
    )
    has_white = any(number in WHITES for mask in numbers for number in mask.values())
    if not (are_indices(list(others)) and (has_both or (has_white and len(others - {0}) > 1 and _some_mix(notes)))):
        return notes, False
    return [
        _keeping(note, {code: code for code, number in mask.items() if number not in WHITES})
        for note, mask in zip(notes, numbers, strict=True)
    ], True


def _some_mix(notes: list[_Note]) -> bool:
    return any(len(note.contents.sure) > 2 for note in notes)


def _by_palette_index(notes: list[_Note]) -> tuple[list[_Note], dict[int, int]]:
    """Where all palettes agree, their indices are the set's values. Also returns each index's colour."""
    entries = {(code, note.indices[code]) for note in notes for code in _codes(note) if code in note.indices}
    index_of = dict(entries)
    colour_at = {index: code for code, index in entries}
    renamed = {index: index for index in colour_at} | index_of
    agree = len(entries) == len(index_of) == len(colour_at)
    if not agree or any(code not in renamed for note in notes for code in _codes(note)):
        return notes, {}
    return [_keeping(note, renamed) for note in notes], colour_at


def _gather(notes: list[_Note]) -> tuple[Counter[int], Counter[int]]:
    """The pixels of each value that is a class of the set, and of each that may be one."""
    exact = {code for note in notes if not note.contents.soft for code in note.contents.sure}
    anchors = sorted(exact)
    shades: Counter[int] = Counter()
    for note in notes:
        if note.contents.soft:
            shades.update(note.contents.sure | note.contents.unsure)
    anchor_of = {}
    for code, _ in shades.most_common():
        pure = _pure(code)
        anchor_of[code] = min(anchors, key=lambda anchor: distance(anchor, code), default=pure)
        if not anchors or distance(anchor_of[code], code) >= NOISE:
            anchors.append(pure)
            anchor_of[code] = pure

    pixels: Counter[int] = Counter()
    sure_in: Counter[int] = Counter()
    seen_in: Counter[int] = Counter()
    for note in notes:
        rename = anchor_of if note.contents.soft else {}
        for code, count in (note.contents.sure | note.contents.unsure).items():
            pixels[rename.get(code, code)] += count
            seen_in[rename.get(code, code)] += 1
        sure_in.update(rename.get(code, code) for code in note.contents.sure)
    sure: Counter[int] = Counter()
    unsure: Counter[int] = Counter()
    for code, count in pixels.items():
        if code in exact or code in (0, *WHITES) or sure_in[code] >= max(0.02 * len(notes), seen_in[code] / 4):
            sure[code] = count
        elif sure_in[code] or seen_in[code] >= 0.1 * len(notes) or code not in anchors:
            unsure[code] = count
    return sure, unsure


def _pure(code: int) -> int:
    """JPEG returns (255, 0, 0) as (254, 0, 0)."""
    if 255 < code < COLOUR:
        return code
    red, green, blue = (0 if level < 8 else 255 if level > 247 else level for level in colour_of(code))
    return red if red == green == blue else COLOUR + (red << 16 | green << 8 | blue)


def _differ_in_form_alone(notes: list[_Note]) -> bool:
    """Whether this is one foreground, saved as 255 here, as 1 there and in red elsewhere."""
    painted = defaultdict(set)
    for note in notes:
        codes = {_pure(code) if note.contents.soft else code for code in _codes(note)} - {0}
        if len(codes) > 1:
            return False
        painted[note.form] |= {255 if code in (1, *WHITES) else code for code in codes}
    return all(len(codes) <= 1 for codes in painted.values())


def _choose(sure: Counter[int], unsure: Counter[int], notes: list[_Note], names: Sequence[str] | None) -> list[int]:
    found = sorted(sure)
    count = len(names) if names else None
    if len(found) < 2 and len(found) + len(unsure) <= 2:
        found, unsure = sorted(sure + unsure), Counter()
    if unsure or len(found) > MANY_VALUES:
        if count == 2:
            return found if len(found) == 2 else []
        if count is None:
            code = unsure.most_common(1)[0][0] if unsure else found[-1]
            path = next(
                note.path
                for note in notes
                if any(
                    distance(code, c) == 0 or (note.contents.soft and distance(code, c) < NOISE) for c in _codes(note)
                )
            )
            doubt = "a class or a soft edge" if unsure else f"one of {len(found)} classes or a numbered object"
            raise UnclearClassesError(
                f"{path}: can't tell whether the value {describe(code)} is {doubt}; "
                "name the classes with --classes, background first"
            )
        found = sorted(found + [code for code, _ in unsure.most_common(max(count - len(found), 0))])
    if count is None or count == max(len(found), 2):
        return found
    if max(found, default=0) < count:  # Indices may skip a class that these masks don't show.
        return list(range(count))
    raise InputError(
        f"{notes[0].path.parent}: the masks hold {len(found)} classes ({', '.join(map(describe, found))}), "
        f"but --classes names {count}; name them all, background first"
    )


def _build(
    codes: list[int], pixels: Counter[int], colours: dict[int, int], names: Sequence[str] | None, ignore: bool
) -> MaskClasses:
    if len(codes) < 2:
        painted = [code for code in codes if colours.get(code, code) != 0 and code not in colours]
        codes, colours = [0, *(painted or [1 if ignore else IGNORE])], {}
    in_colour = max(codes) >= COLOUR
    # The background is black; failing that it is the lowest index, or the commonest colour.
    black = [code for code in codes if colours.get(code, code) == 0]
    first = black[0] if black else max(codes, key=pixels.__getitem__) if in_colour else codes[0]
    codes = [first, *sorted(set(codes) - {first}, key=colour_of if in_colour else None)]
    values: list[Value] = [colour_of(code) if in_colour else code for code in codes]
    if not names and len(codes) == 2:
        names = BINARY.names
    elif not names:
        names = [BINARY.names[0] if code in black else f"class_{describe(code).lstrip('#')}" for code in codes]
    palette = tuple(colour_of(colours.get(code, code)) for code in codes) if colours else None
    return MaskClasses(tuple(names), tuple(values), palette, ignore)
