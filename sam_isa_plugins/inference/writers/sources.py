"""sources.json: which model and options made each file of an output folder, and what that file then held."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...io.atomic import open_atomically
from ...io.text import read_json

SOURCES_FILE = "sources.json"
# The source of files that were written before folders kept this record.
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Source:
    """A model, by its file's name and SHA-256, and the options that change what it predicts."""

    model: str
    sha256: str | None = None
    task: str = "classes"
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Path, task: str, **options: Any) -> "Source":
        """Options that are unset don't count."""
        digest = digest_of(model) if model.is_file() else None
        return cls(model.name, digest, task, {name: value for name, value in options.items() if value})

    @property
    def key(self) -> str:
        """A renamed model is still the same one. The letter keeps a spreadsheet from taking the key for a number."""
        identity = json.dumps([self.sha256 or self.model, self.options], sort_keys=True)
        return "m" + hashlib.sha256(identity.encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Written:
    """A table has no `name`, because it belongs to no single input. `sha256` is None for a file of UNKNOWN source."""

    name: str | None
    source: str
    sha256: str | None


@dataclass
class Sources:
    """`files` has each file by its path below the folder. `latest` is the key of the source that wrote last."""

    latest: str = UNKNOWN
    models: dict[str, Source] = field(default_factory=dict)
    files: dict[str, Written] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Sources | None":
        if not (path := folder / SOURCES_FILE).exists():
            return None
        stored = read_json(path)
        try:
            models = {key: Source(**fields) for key, fields in stored["models"].items()}
            files = {place: Written(**fields) for place, fields in stored["files"].items()}
            return cls(stored["latest"], models, files)
        except (KeyError, TypeError, AttributeError):
            raise InputError(f"{path} exists and is no record of earlier predictions: choose another --out") from None

    def save(self, folder: Path) -> None:
        used = {written.source for written in self.files.values()}
        content = {
            "latest": self.latest,
            "models": {key: asdict(source) for key, source in self.models.items() if key in used},
            "files": {place: vars(written) for place, written in sorted(self.files.items())},
        }
        with open_atomically(folder / SOURCES_FILE, "w") as file:
            file.write(json.dumps(content, indent=1))

    def add(self, line: Mapping[str, Any]) -> None:
        """Takes in one line of a journal, which tells of one input's files."""
        source = Source(**line["source"])
        self.latest, self.models[source.key] = source.key, source
        self.files |= {place: Written(line["name"], source.key, digest) for place, digest in line["files"].items()}

    def is_edited(self, folder: Path, place: str) -> bool:
        digest = self.files[place].sha256
        return digest is not None and (folder / place).exists() and digest_of(folder / place) != digest


def digest_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
    return digest.hexdigest()
