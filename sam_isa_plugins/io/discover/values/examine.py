"""The first step: what one mask shows, in few enough numbers to be kept for a whole set."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ...labels.codes import NOISE, CodedMask, distance, read_codes
from .paint import Paint, find_flats, find_paint


@dataclass(frozen=True)
class MaskFinding:
    path: Path
    paint: Paint
    indices: dict[int, int]  # the palette index of each code
    flats: list[int]  # the codes that fill whole areas of a mask with soft edges or noise
    border: tuple[int, float]  # the border's commonest code, and the share of the border that is like it
    read: Callable[[], CodedMask]  # for a second look
    swatch: CodedMask | None  # one pixel of each value, where those are few and all pixels are labelled
    areas: np.ndarray  # of each value

    @classmethod
    def of(cls, mask: CodedMask, read: Callable[[], CodedMask] | None = None, exact: bool = False) -> "MaskFinding":
        """`exact` takes each value as it is, for files that never have soft edges or noise."""
        paint, outer = Paint(mask.counts) if exact else find_paint(mask), max(mask.border, key=mask.border.__getitem__)
        alike = sum(count for code, count in mask.border.items() if distance(code, outer) < NOISE)
        flats = find_flats(mask) if paint.soft or mask.lossy else []
        border, indices = (outer, alike / sum(mask.border.values())), {} if paint.soft else mask.indices
        swatch, areas = None, np.empty(0, int)
        if len(mask.counts) <= 256 and mask.unlabelled is None:
            swatch = replace(mask, codes=np.array([list(mask.counts)], mask.codes.dtype))
            areas = np.array(list(mask.counts.values()))
        return cls(mask.path, paint, indices, flats, border, read or partial(read_codes, mask.path), swatch, areas)

    def recoded(self, new_codes: Mapping[int, int]) -> "MaskFinding":
        """Drops the codes that have no new one."""
        sure, unsure = (
            {new_codes[code]: count for code, count in counts.items() if code in new_codes}
            for counts in (self.paint.sure, self.paint.unsure)
        )
        return replace(self, paint=Paint(sure, unsure, self.paint.soft))

    def without(self, codes: Collection[int]) -> "MaskFinding":
        return self.recoded({code: code for code in self.paint.codes if code not in codes})
