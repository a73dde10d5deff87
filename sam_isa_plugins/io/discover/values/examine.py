"""The first step: what one mask shows, in few enough numbers to be kept for a whole set."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ...labels.codes import NOISE, CodedMask, distance
from .paint import Paint, find_flats, find_paint


@dataclass(frozen=True)
class MaskFinding:
    path: Path
    paint: Paint
    indices: dict[int, int]  # the palette index of each code
    flats: list[int]  # the codes that fill whole areas of a mask with soft edges or noise
    border: tuple[int, float]  # the border's commonest code, and the share of the border that is like it

    @classmethod
    def of(cls, mask: CodedMask) -> "MaskFinding":
        paint, outer = find_paint(mask), max(mask.border, key=mask.border.__getitem__)
        alike = sum(count for code, count in mask.border.items() if distance(code, outer) < NOISE)
        flats = find_flats(mask) if paint.soft or mask.lossy else []
        return cls(
            mask.path, paint, {} if paint.soft else mask.indices, flats, (outer, alike / sum(mask.border.values()))
        )

    def recoded(self, new_codes: Mapping[int, int]) -> "MaskFinding":
        """Drops the codes that have no new one."""
        sure, unsure = (
            {new_codes[code]: count for code, count in counts.items() if code in new_codes}
            for counts in (self.paint.sure, self.paint.unsure)
        )
        return replace(self, paint=Paint(sure, unsure, self.paint.soft))

    def without(self, codes: Collection[int]) -> "MaskFinding":
        return self.recoded({code: code for code in self.paint.codes if code not in codes})
