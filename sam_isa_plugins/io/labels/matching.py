"""Says which classes of two sets or models are the same. A class is its name; values are how one file stores it."""

import re
from collections.abc import Callable, Hashable, Iterable

from .classes import BINARY, MaskClasses, is_background
from .codes import code_of

# What a class is called where nobody has named it.
_MADE_UP = re.compile(rf"class_(\d+|[0-9a-f]{{6}})|{BINARY.names[1]}")


def match_classes(classes: MaskClasses, reference: MaskClasses) -> list[int | None]:
    """For each of `classes`, the index of the same class in `reference`, or None.

    Equal names match first, then names that differ only in case, and backgrounds. Where both sides have two classes
    and no name says otherwise, they match in order. A class that one side never named goes by its value.
    """
    matches: dict[int, int] = {}

    def match_by(keys: Callable[[MaskClasses, int], Iterable[Hashable]], if_unnamed: bool = False) -> None:
        owners = {key: label for label in range(len(reference)) for key in keys(reference, label)}
        for own in range(len(classes)):
            for other in (owners[key] for key in keys(classes, own) if key in owners):
                is_open = own not in matches and other not in matches.values()
                if is_open and (not if_unnamed or _lacks_name(classes, own) or _lacks_name(reference, other)):
                    matches[own] = other

    match_by(lambda side, label: [side.names[label]])
    match_by(lambda side, label: ["" if is_background(side.names[label]) else side.names[label].casefold()])
    if len(classes) == len(reference) == 2 and all(own == other for own, other in matches.items()):
        return [0, 1]
    match_by(lambda side, label: [0] if label == 0 and side.has_background else [])
    match_by(_codes, if_unnamed=True)
    return [matches.get(label) for label in range(len(classes))]


def _lacks_name(classes: MaskClasses, label: int) -> bool:
    """Black is called background too where no class was named, though it may be the sky."""
    is_made_up = [_MADE_UP.fullmatch(name) is not None for name in classes.names]
    return is_made_up[label] or (is_background(classes.names[label]) and all(is_made_up[1:]))


def _codes(classes: MaskClasses, label: int) -> list[int]:
    return [code_of(value) for value in (*classes.values_of(label), *(classes.palette or ())[label : label + 1])]
