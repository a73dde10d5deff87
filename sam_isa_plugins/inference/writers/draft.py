"""What a writer is given: the result for one plane, and the draft that takes its input's files."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from ...io.containers import Container, Plane
from ...io.folders import suffix_of
from ..prediction import Prediction
from ..tasks import Task

Stream = TypeVar("Stream")


@dataclass(frozen=True)
class Result:
    """The prediction for one picture, slice, frame or window. Its labels are IGNORE where the plane has no data."""

    task: Task
    plane: Plane
    prediction: Prediction


class Draft:
    """One input's files and table entries. They reach the output folder together, once all are written.

    Attributes:
        name: the stem of its files, with its subfolders in front.
        title: what the tables call the input. It is no path of this machine, as tables get passed on.
        files: for each path below the output folder, where that file or folder lies meanwhile.
    """

    def __init__(self, container: Container, name: str, title: str, kinds: Collection[str], scratch: Path) -> None:
        self.container, self.name, self.title, self.kinds, self._scratch = container, name, title, kinds, scratch
        self.files: dict[str, Path] = {}
        self.entries: dict[str, list[Any]] = defaultdict(list)
        self._streams: dict[str, Any] = {}
        self._open_streams, self._numbers = ExitStack(), count()

    def stem_of(self, plane: Plane) -> str:
        """Each slice or frame that gets files of its own has them in the input's folder."""
        return self.name if plane.frame is None else f"{self.name}/{plane.frame:06}"

    def new_file(self, place: str) -> Path:
        """Where to write the file that will be `place`, below the output folder. It has the same ending."""
        return self.files.setdefault(place, Path(f"{self._scratch}-{next(self._numbers)}{suffix_of(Path(place))}"))

    def stream(self, key: str, begin: Callable[[], AbstractContextManager[Stream]]) -> Stream:
        """For what is written across planes. It begins at the first call with this `key`, and ends with the input."""
        if key not in self._streams:
            self._streams[key] = self._open_streams.enter_context(begin())
        return self._streams[key]

    def finish(self) -> dict[str, Path]:
        """Ends the streams, the last begun first, and returns every single file."""
        self._open_streams.close()
        single = {place: path for place, path in self.files.items() if not path.is_dir()}
        folders = {place: path for place, path in self.files.items() if place not in single}
        return single | {f"{place}/{file.name}": file for place, path in folders.items() for file in path.iterdir()}

    def discard(self) -> None:
        with suppress(Exception):  # The error that led here is the one to report.
            self._open_streams.__exit__(InterruptedError, InterruptedError(), None)
        for path in self.files.values():
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
