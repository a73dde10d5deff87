"""The classes of a set, and the values that stand for them in its mask files."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...errors import InputError
from .codes import WHITES, Colour, Value, code_of, describe

IGNORE = 255
BACKGROUND_NAMES = ("background", "_background_", "__background__", "bg")


@dataclass(frozen=True)
class MaskClasses:
    """Class i is called `names[i]`, and is written as `values[i]`: a grey level, an index or a colour.

    Args:
        palette: each class's colour, where the values are a palette's indices.
        ignore: the values of unlabelled pixels.
        aliases: for each class, further values that are read as it.
        other: the class of every value that is not listed, as for numbered cells.
        categories: for annotation files, the labels that have the values 1, 2 and so on.
    """

    names: tuple[str, ...]
    values: tuple[Value, ...]
    palette: tuple[Colour, ...] | None = None
    ignore: tuple[Value, ...] = ()
    aliases: tuple[tuple[Value, ...], ...] = ()
    other: int | None = None
    categories: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        count = len(self.names)
        # JSON and config files hand over lists.
        for name, value in {
            "names": tuple(self.names),
            "values": tuple(map(parse_value, self.values)),
            "palette": None if self.palette is None else tuple(map(parse_value, self.palette)),
            "ignore": tuple(map(parse_value, self.ignore)),
            "aliases": tuple(tuple(map(parse_value, values)) for values in self.aliases or [()] * count),
            "categories": tuple(self.categories),
        }.items():
            object.__setattr__(self, name, value)
        if not 2 <= count <= IGNORE:
            raise InputError(f"a set has 2 to {IGNORE} classes, not {count}")
        if not all(isinstance(name, str) and name for name in self.names) or len(set(self.names)) < count:
            raise InputError(f"class names must be distinct and not empty: {list(self.names)}")
        if len(self.values) != count or len(self.aliases) != count or self.other not in (None, *range(count)):
            raise InputError(f"{count} classes need {count} mask values, not {list(self.values)}")
        codes = [code_of(value) for values in (self.values, self.ignore, *self.aliases) for value in values]
        if len(set(codes)) < len(codes):
            raise InputError(f"the value {describe(max(codes, key=codes.count))} is given twice")
        if self.palette is not None and (
            [type(colour) for colour in self.palette] != [tuple] * count
            or not all(isinstance(value, int) and value <= 255 for value in self.values)
        ):
            raise InputError("a palette has one colour a class, and goes with indices up to 255")

    def __len__(self) -> int:
        return len(self.names)

    @property
    def has_background(self) -> bool:
        """Otherwise the first class is a thing like the others, as the sky is in a street scene."""
        return len(self) == 2 or is_background(self.names[0])

    def with_background_first(self) -> "MaskClasses":
        """Losses and measures take the first class for the background, wherever a user has listed it."""
        order = sorted(range(len(self)), key=lambda label: not is_background(self.names[label]))
        lists = {name: getattr(self, name) for name in ("names", "values", "aliases", "palette")}
        moved: dict[str, Any] = {
            name: items and tuple(items[label] for label in order) for name, items in lists.items()
        }
        return replace(self, **moved, other=None if self.other is None else order.index(self.other))

    def values_of(self, label: int) -> tuple[Value, ...]:
        return self.values[label], *self.aliases[label]

    @cached_property
    def label_of_code(self) -> dict[int, int]:
        listed = {code_of(value): label for label in range(len(self)) for value in self.values_of(label)}
        return listed | dict.fromkeys(map(code_of, self.ignore), IGNORE)

    def to_dict(self) -> dict[str, Any]:
        return {name: _as_lists(value) for name, value in asdict(self).items()}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "MaskClasses":
        try:
            if isinstance(ignore := fields.get("ignore"), bool):  # Format 1 could ignore white alone.
                fields = {**fields, "ignore": [white for white in WHITES if ignore and white not in fields["values"]]}
            return cls(**fields)
        except (TypeError, KeyError, AttributeError) as error:
            raise InputError(f"not a description of mask classes: {error}") from None


def is_background(name: str) -> bool:
    return not name or name.casefold() in BACKGROUND_NAMES


def parse_value(value: Any) -> Value:
    """From a number, three of them, or text such as 7, #ff8000 or 0xff8000."""
    if isinstance(value, str) and (colour := re.fullmatch(r"(?:#|0x)([0-9a-f]{6})", value.strip().lower())):
        red, green, blue = bytes.fromhex(colour[1])
        return red, green, blue
    array = np.asarray(int(value) if isinstance(value, str) and value.strip().isdecimal() else value)
    if array.dtype.kind in "iu" and (array >= 0).all():
        if array.shape == () and array <= 65535:
            return int(array)
        if array.shape == (3,) and (array <= 255).all():
            return tuple(array.tolist())
    raise InputError(f"a mask value is a number up to 65535, or a colour as #rrggbb or 0xrrggbb, not {value!r}")


def spell_value(value: Value) -> int | str:
    return value if isinstance(value, int) else f"#{bytes(value).hex()}"


def _as_lists(value: Any) -> Any:
    return [_as_lists(item) for item in value] if isinstance(value, tuple) else value


BINARY = MaskClasses(("background", "foreground"), (0, 255))
