"""What a writer is given: one result, and the draft that takes its files."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..prediction import Prediction
from ..tasks import Task


@dataclass(frozen=True)
class Result:
    """One image's prediction, with the RGB `pixels` that the model was given."""

    task: Task
    pixels: np.ndarray
    prediction: Prediction


class Draft:
    """One input's files and table entries. They reach the output folder together, once all are written.

    Attributes:
        name: the stem of its files, with its subfolders in front.
        title: what the tables call the input. It is no path of this machine, as tables get passed on.
    """

    def __init__(self, image: Path, name: str, title: str, scratch: Path) -> None:
        self.image, self.name, self.title, self._scratch = image, name, title, scratch
        self.files: dict[str, Path] = {}
        self.entries: dict[str, list[Any]] = defaultdict(list)

    def new_file(self, place: str) -> Path:
        """Where to write the file that will be `place`, below the output folder. It has the same ending."""
        ending = "".join(Path(place).suffixes[-2:]) if place.endswith(".gz") else Path(place).suffix
        return self.files.setdefault(place, Path(f"{self._scratch}-{len(self.files)}{ending}"))

    def discard(self) -> None:
        for path in self.files.values():
            path.unlink(missing_ok=True)
