"""Writes the predictions for many inputs into one folder, and never over a file that someone has changed."""

import json
import shutil
import threading
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import asdict
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock

from ...errors import InputError
from ...io import MaskClasses
from ...io.atomic import open_atomically
from ...io.containers import Container
from ...io.inputs import DistinctNames
from . import KINDS, TABLES, Selection
from .contents import ALWAYS_GUARDED, CLASSES, INDEX, files_in, read_index, read_sources, stored_classes
from .draft import Draft, Result
from .journal import Journal
from .sources import Source, Sources, Written, digest_of
from .tables import IMAGES_TABLE, OBJECTS_TABLE, add_rows

# Files whose source is unknown may have been edited, so they are moved here instead of being replaced.
SET_ASIDE = "earlier"


class OutputFolder:
    """Use it in a `with` block, at whose end the tables are written. Several processes may have it open at once.

    Args:
        inputs: each input, with the name that it would like for its results.
        classes: None for a classifier, whose only result is a table.
        share: the inputs that this process writes, if not all.
    """

    def __init__(
        self,
        folder: Path,
        inputs: Mapping[Path, str],
        source: Source,
        classes: MaskClasses | None,
        selection: Selection,
        share: Collection[Path] | None = None,
    ) -> None:
        self.folder, self.inputs, self.source, self.classes = folder, inputs, source, classes
        self.selection = selection
        self.set_aside = 0
        self._numbers, self._committing = count(), threading.Lock()
        if not (folder / INDEX).exists():  # Not even a lock file may be left in a folder that is someone else's.
            self._require_only_predictions()
        folder.mkdir(parents=True, exist_ok=True)
        with self._locked():
            for journal in Journal.all_in(folder):
                if journal.claim():  # Its process was killed.
                    self._take_in(journal, stored_classes(folder))
            self._sources = self._require_only_predictions()
            index = read_index(folder)
            self.names = _name_inputs(inputs, index)
            self._require_no_other_classes(index)
            self._require_unedited({self.names[path] for path in (inputs if share is None else share)})
            read_sources(folder, with_journals=False).save(folder)
            self._describe(index)
            self._journal = Journal.begin(folder)

    def __enter__(self) -> "OutputFolder":
        return self

    def __exit__(self, *_: object) -> None:
        """After an interruption too, with the inputs that are done."""
        with self._locked():
            self._take_in(self._journal, self.classes)

    def draft(self, path: Path, container: Container) -> Draft:
        title, scratch = PurePosixPath(self.inputs[path]).parent / path.name, str(next(self._numbers))
        kinds = self.selection.for_input(container)
        return Draft(container, self.names[path], str(title), kinds, self._journal.folder / scratch)

    def write(self, draft: Draft, result: Result) -> None:
        for kind in draft.kinds:
            if write := KINDS[kind].write:
                write(result, draft)
        add_rows(result, draft)

    def commit(self, draft: Draft) -> list[str]:
        """Puts the draft's files in place of the input's earlier ones, and returns their paths below the folder."""
        files = draft.finish()
        digests = {place: digest_of(path) for place, path in files.items()}
        line = {"name": draft.name, "source": asdict(self.source), "files": digests, "entries": draft.entries}
        with self._committing:
            # In this order, a kill leaves no file that its record doesn't describe.
            self._make_room(files, self._sources)
            self._journal.add(line)
            self._sources.add(line)
            for place, path in files.items():
                shutil.move(path, self.folder / place)
        return list(files)

    def _locked(self) -> FileLock:
        return FileLock(self.folder / ".lock")

    def _require_only_predictions(self) -> Sources:
        """Predictions among a set's true masks would later be trained on and scored against."""
        present = list(files_in(self.folder, dict.fromkeys([*ALWAYS_GUARDED, *self.selection.kinds])))
        present += [place for place in (IMAGES_TABLE, OBJECTS_TABLE) if (self.folder / place).exists()]
        sources = read_sources(self.folder)  # Second, because other processes record a file before it appears.
        if foreign := [place for place in present if place not in sources.files]:
            raise InputError(f"{self.folder / foreign[0]} exists and is no earlier prediction: choose another --out")
        return sources

    def _require_no_other_classes(self, index: Mapping[str, str]) -> None:
        others = index.keys() - self.names.values()
        if others and stored_classes(self.folder) != self.classes:
            raise InputError(f"{self.folder} holds predictions of a model with other classes: choose another --out")

    def _require_unedited(self, names: Collection[str]) -> None:
        for place, written in self._sources.files.items():
            is_rewritten = place.partition("/")[0] in (*self.selection.kinds, IMAGES_TABLE, OBJECTS_TABLE)
            if is_rewritten and (written.name is None or written.name in names):
                self._refuse_if_edited(place, self._sources)

    def _refuse_if_edited(self, place: str, sources: Sources) -> None:
        if place not in sources.files:
            raise InputError(f"{self.folder / place} exists and is no earlier prediction: choose another --out")
        if sources.is_edited(self.folder, place):
            raise InputError(f"{self.folder / place} has been edited: move it away, or choose another --out")

    def _describe(self, index: Mapping[str, str]) -> None:
        contents = {INDEX: index} | ({CLASSES: self.classes.to_dict()} if self.classes else {})
        for name, content in contents.items():
            with open_atomically(self.folder / name, "w") as file:
                file.write(json.dumps(content, indent=2))
        if self.classes is None:
            (self.folder / CLASSES).unlink(missing_ok=True)

    def _make_room(self, places: Collection[str], sources: Sources) -> None:
        for place in places:
            (self.folder / place).parent.mkdir(parents=True, exist_ok=True)
        # `stat` raises for a name that is too long, while nothing has been changed yet.
        taken = [place for place in places if _exists(self.folder / place)]
        for place in taken:
            self._refuse_if_edited(place, sources)
        for place in taken:
            if sources.files[place].sha256 is None:
                (self.folder / SET_ASIDE / place).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self.folder / place, self.folder / SET_ASIDE / place)
                self.set_aside += 1
            else:
                (self.folder / place).unlink()

    def _take_in(self, journal: Journal, classes: MaskClasses | None) -> None:
        """Moves a journal's lines into the tables and sources.json. The journal stays if a table has been edited."""
        sources, lines = read_sources(self.folder, with_journals=False), journal.lines()
        entries: dict[str, dict[str, list[Any]]] = defaultdict(dict)
        for line in lines:
            sources.add(line)
            for table, rows in line["entries"].items():
                entries[table][line["name"]] = [row | {"source": sources.latest} for row in rows]
        tables = {table: journal.folder / Path(table).name for table in entries}
        for table, path in tables.items():
            if earlier := self.folder / table if (self.folder / table).exists() else None:
                self._refuse_if_edited(table, sources)
            TABLES[table](path, earlier, entries[table], classes)
            sources.files[table] = Written(None, sources.latest, digest_of(path))
        if lines:
            sources.save(self.folder)
        for table, path in tables.items():
            (self.folder / table).parent.mkdir(exist_ok=True)
            shutil.move(path, self.folder / table)
        journal.remove()


def _name_inputs(inputs: Mapping[Path, str], index: dict[str, str]) -> dict[Path, str]:
    """An input keeps the name that it had. New ones are added to `index`."""
    known, distinct = {source: name for name, source in index.items()}, DistinctNames(index)
    for path, wish in inputs.items():
        if (source := str(path.absolute())) not in known:
            known[source] = distinct.take(wish)
            index[known[source]] = source
    return {path: known[str(path.absolute())] for path in inputs}


def _exists(path: Path) -> bool:
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    return True
