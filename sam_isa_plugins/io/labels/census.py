"""The earlier names of `discover.values`, until their last callers have moved."""

from dataclasses import replace
from pathlib import Path

from ..discover.values import MaskFinding
from ..discover.values.paint import Paint
from .codes import read_codes

Note = MaskFinding
Note.contents = property(lambda note: note.paint)  # type: ignore[attr-defined]


def take_note(path: Path, exact: bool = False) -> Note:
    note = MaskFinding.of(mask := read_codes(path))
    return replace(note, paint=Paint(mask.counts), indices=mask.indices, flats=[]) if exact and not mask.lossy else note
