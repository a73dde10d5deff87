"""What one process has written since it opened an output folder.

A line is added for each input. So several processes can share a folder, and one that is killed loses nothing: the next
to open the folder takes its lines into the tables.
"""

import contextlib
import json
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

_PREFIX = ".unfinished-"


class Journal:
    """A hidden folder with the lines and the process's drafts. It is locked for as long as that process lives."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = FileLock(folder / "lock", timeout=0, thread_local=False)

    @classmethod
    def begin(cls, out: Path) -> "Journal":
        journal = cls(out / f"{_PREFIX}{uuid.uuid4().hex[:12]}")
        journal.folder.mkdir()
        journal.claim()
        return journal

    @classmethod
    def all_in(cls, out: Path) -> list["Journal"]:
        """The oldest comes first."""
        return [cls(folder) for folder in sorted(out.glob(f"{_PREFIX}*"), key=lambda folder: folder.stat().st_mtime)]

    def claim(self) -> bool:
        """False while another process is writing it."""
        try:
            self._lock.acquire()
        except Timeout:
            return False
        return True

    def add(self, line: Mapping[str, Any]) -> None:
        with (self.folder / "lines.jsonl").open("a") as file:
            file.write(json.dumps(line) + "\n")

    def lines(self) -> list[dict[str, Any]]:
        """Without a last one that is still being written, or was cut off."""
        with contextlib.suppress(FileNotFoundError), (self.folder / "lines.jsonl").open() as file:
            return [json.loads(line) for line in file if line.endswith("\n")]
        return []

    def remove(self) -> None:
        self._lock.release()
        shutil.rmtree(self.folder)
