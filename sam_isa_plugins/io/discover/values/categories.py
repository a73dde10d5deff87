"""Makes classes of the categories that a set's shapes have, with what the user has declared."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path

import numpy as np

from ....errors import InputError
from ...annotations.categories import LABELME_IGNORE, class_of, find_class
from ...annotations.shapes import Drawing, Skipped
from ...labels.classes import BINARY, MaskClasses, is_background
from ...labels.codes import Value, code_of, count_codes
from ...labels.colours import distinct_colours
from ...labels.declaration import Declaration


@dataclass(frozen=True)
class ShapeFinding:
    """What one drawing shows, in few enough numbers to be kept for a whole set."""

    path: Path
    pixels: dict[str, int]  # that show each label, where "" is none
    shapes: list[tuple[str, str, str]]  # each one's label, kind and entry
    skipped: list[Skipped]
    categories: tuple[str, ...]
    predicted_as: MaskClasses | None
    names_file: Path | None

    @classmethod
    def of(cls, drawing: Drawing, path: Path) -> "ShapeFinding":
        labels = ["", *sorted({shape.label for shape in drawing.shapes if shape.kind != "box"})]
        numbers = {label: number for number, label in enumerate(labels)}
        counts = count_codes(drawing.paint(numbers, dtype=np.uint8 if len(labels) <= 256 else np.int32))
        pixels = {label: counts.get(number, 0) for label, number in numbers.items()}
        shapes = [(shape.label, str(shape.kind), shape.entry) for shape in drawing.shapes]
        return cls(path, pixels, shapes, drawing.skipped, drawing.categories, drawing.predicted_as, drawing.names_file)

    def by_class(self, classes: MaskClasses) -> Counter[int]:
        counts: Counter[int] = Counter()
        for label, pixels in self.pixels.items():
            counts[class_of(label, classes, self.path)] += pixels
        return counts


def decide_categories(
    findings: Sequence[ShapeFinding],
    names: Sequence[str] | None,
    ignore: Sequence[str] | None,
    known: MaskClasses | None = None,
    boxes: bool = False,
) -> MaskClasses:
    """The n-th category has the value n, and those that some shape has are classes. A VALUE may be a category.

    Shapes store no values, so the `known` classes keep theirs, as do those of a model that wrote the files.
    """
    first_in = {
        label: finding.path
        for finding in sorted(findings, key=lambda finding: finding.path, reverse=True)
        for label in (*finding.pixels, *(label for label, _, _ in finding.shapes if boxes))
    }
    labels = sorted(label for label in first_in if not is_background(label) and label != LABELME_IGNORE)
    known = known or next(filter(None, (finding.predicted_as for finding in findings)), None)
    if known and not ignore and any(find_class(label, known) is not None for label in labels):
        extended = extended_by(known, labels)
        if not names or set(names) - {extended.names[0]} == set(extended.names[1:]):
            return extended
    listed = [name for categories in sorted({finding.categories for finding in findings}) for name in categories]
    ordered = [name for name in (*(known.names if known else ()), *(names or ())) if name in first_in]
    categories = [name for name in dict.fromkeys([*listed, *ordered, *sorted(first_in)]) if not is_background(name)]
    categories.sort(key=lambda name: name == LABELME_IGNORE)
    values = {"": 0} | {name: number for number, name in enumerate(categories, 1)}
    declared = Declaration.parse(_by_category(names, values), ignore, lambda word: _parse(word, values))
    if LABELME_IGNORE in values and values[LABELME_IGNORE] not in declared.listed:
        declared = replace(declared, ignore=(*declared.ignore, values[LABELME_IGNORE]))
    used = {values.get(label, 0): label for label in sorted(first_in, reverse=True)}
    found = sorted(used.keys() - set(declared.ignore))
    if not any(found):
        raise InputError(f"{min(first_in.values())}: no image has a shape of any class")

    if declared.foreground_only and not declared.has_values:
        declared = replace(declared, values=((0,), tuple(value for value in found if value)))
    elif not declared.names:
        names = tuple(used[value] or BINARY.names[0] for value in found)
        declared = replace(declared, names=names, values=tuple((value,) for value in found))
    elif not declared.has_values and len(declared.names) != len(found):
        shown = ", ".join(used[value] or BINARY.names[0] for value in found)
        raise InputError(f"the labels have {len(found)} classes ({shown}), but --classes names {len(declared.names)}")
    classes = declared.complete(found, lambda value: f"{first_in[used[value]]}: {used[value] or 'where no shape lies'}")
    # So that saved masks can be looked at.
    colours = [(0, 0, 0), (255, 255, 255)] if len(classes) == 2 else [(0, 0, 0), *distinct_colours(len(classes) - 1)]
    palette = tuple(colours) if max(map(code_of, classes.values)) <= 255 else None
    return replace(classes, categories=tuple(categories), palette=palette)


def extended_by(classes: MaskClasses, labels: Sequence[str]) -> MaskClasses:
    """With a further class for each of the labels that they lack."""
    new = tuple(label for label in labels if find_class(label, classes) is None)
    colours = [*map(code_of, classes.palette or ()), *classes.label_of_code]
    free_colours = [colour for colour in distinct_colours(len(colours) + len(new)) if code_of(colour) not in colours]
    free_numbers = (number for number in count(len(classes.categories) + 1) if number not in classes.label_of_code)
    in_colour = any(isinstance(value, tuple) for value in classes.values)
    values: list[Value] = [*free_colours[: len(new)]] if in_colour else [*islice(free_numbers, len(new))]
    return replace(
        classes,
        names=classes.names + new,
        values=(*classes.values, *values),
        aliases=classes.aliases + ((),) * len(new),
        palette=classes.palette and (*classes.palette, *free_colours[: len(new)]),
    )


def _by_category(names: Sequence[str] | None, values: Mapping[str, int]) -> list[str]:
    """A bare name that is a category means that one, wherever it stands."""
    return [f"{name}={values[name]}" if name and name in values and "=" not in name else name for name in names or ()]


def _parse(word: str, values: Mapping[str, int]) -> int:
    if word.isdecimal() and int(word) < len(values):
        return int(word)
    if word not in values and not is_background(word):
        raise InputError(f"{word!r} is neither a category nor the value of one: {', '.join(list(values)[1:])}")
    return values.get(word, 0)
