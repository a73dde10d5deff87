"""The classes of a set, and the values that stand for them in its mask files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..errors import InputError

IGNORE = 255

Colour = tuple[int, int, int]
Value = int | Colour


@dataclass(frozen=True)
class MaskClasses:
    """Class i is called `names[i]`, and a mask shows it as `values[i]`: a grey level, an index or a colour.

    `palette` has each index's colour where the masks are palette files. `ignore` says that 255 marks
    unlabelled pixels throughout the set, even in a mask that holds nothing else.
    """

    names: tuple[str, ...]
    values: tuple[Value, ...]
    palette: tuple[Colour, ...] | None = None
    ignore: bool = False

    def __post_init__(self) -> None:
        # JSON and config files hand over lists.
        object.__setattr__(self, "names", tuple(self.names))
        object.__setattr__(self, "values", tuple(map(_checked, self.values)))
        if self.palette is not None:
            object.__setattr__(self, "palette", tuple(map(_checked, self.palette)))
        count = len(self.names)
        if not 2 <= count <= IGNORE:
            raise InputError(f"a set has 2 to {IGNORE} classes, not {count}")
        if not all(isinstance(name, str) and name for name in self.names) or len(set(self.names)) < count:
            raise InputError(f"class names must be distinct and not empty: {list(self.names)}")
        if len(self.values) != count or len(set(self.values)) < count:
            raise InputError(f"{count} classes need {count} distinct mask values, not {list(self.values)}")
        if len({type(value) for value in self.values}) > 1:
            raise InputError(f"mask values are all levels or all colours, not {list(self.values)}")
        if self.palette is not None and (
            [type(colour) for colour in self.palette] != [tuple] * count
            or not all(isinstance(value, int) and value <= 255 for value in self.values)
        ):
            raise InputError("a palette has one colour a class, and goes with indices up to 255")

    def __len__(self) -> int:
        return len(self.names)

    def to_dict(self) -> dict[str, Any]:
        return {
            "names": list(self.names),
            "values": [value if isinstance(value, int) else list(value) for value in self.values],
            "palette": None if self.palette is None else [list(colour) for colour in self.palette],
            "ignore": self.ignore,
        }

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "MaskClasses":
        try:
            return cls(**fields)
        except TypeError as error:
            raise InputError(f"not a description of mask classes: {error}") from None


def _checked(value: Any) -> Value:
    array = np.asarray(value)
    if array.dtype.kind in "iu" and (array >= 0).all():
        if array.shape == () and array <= 65535:
            return int(array)
        if array.shape == (3,) and (array <= 255).all():
            return tuple(array.tolist())
    raise InputError(f"a mask value is a level up to 65535 or an RGB colour, not {value!r}")


BINARY = MaskClasses(("background", "foreground"), (0, 255))


def save_labels(path: str | Path, labels: np.ndarray, classes: MaskClasses = BINARY) -> None:
    """Writes class indices as a PNG in the set's own values. IGNORE is 255 where the set has it, else class 0."""
    values = np.array(classes.values)
    table = np.empty((256, *values.shape[1:]), np.uint8 if values.max() <= 255 else np.uint16)
    table[:] = IGNORE if classes.ignore else values[0]
    table[: len(classes)] = values
    image = Image.fromarray(table[np.asarray(labels).astype(np.uint8, copy=False)])
    if classes.palette is not None:
        palette = np.zeros((256, 3), np.uint8)
        palette[IGNORE] = (224, 224, 192)  # as in Pascal VOC
        palette[values] = classes.palette
        image.putpalette(palette.tobytes())
    image.save(path, format="PNG")
