"""A run's folder, which one process at a time may write to."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..checkpoints.hub import ADAPTER_FILE
from ..checkpoints.local_base import SETTINGS_FILE
from ..errors import InputError
from ..io import Manifest, Sample
from ..io.atomic import open_atomically
from ..io.manifest import absolute
from ..io.text import read_json
from .settings import Settings

_FROM_INSPECT = ("manifest.json", "manifest.previous*.json", "left-out.txt", "sheet.jpg")


class WorkDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings, self.manifest, self.config = path / SETTINGS_FILE, path / "manifest.json", path / "config.py"
        self.adapter, self.metrics, self.report = (
            path / ADAPTER_FILE,
            path / "metrics.json",
            path / "report.html",
        )
        self.sheet, self.training, self.validation = path / "sheet.jpg", path / "training", path / "validation"
        self.card, self.start = path / "README.md", self.training / "start.safetensors"
        self.scored = self.training / "scored.json"  # It is written last, so it marks a finished run.
        # The operating system releases it however the process ends.
        self._lock = FileLock(path / ".lock", timeout=0)

    def __enter__(self) -> "WorkDir":
        return self

    def __exit__(self, *_: Any) -> None:
        self._lock.release(force=True)

    def fold(self, number: int) -> "WorkDir":
        return WorkDir(self.path / "folds" / str(number))

    def lock(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"{self.path} is in use by a run that is still going: choose another --work-dir") from None

    def require_empty(self, settings: Settings) -> None:
        """The folder must be empty, except for the files of `inspect` if the run is on their manifest."""
        allowed = _FROM_INSPECT if settings.data.data == [str(absolute(self.manifest))] else ()
        if self.path.exists() and not (
            self.path.is_dir()
            and all(path.name.startswith(".") or any(map(path.match, allowed)) for path in self.path.iterdir())
        ):
            advice = "add --resume to continue its run, or choose" if self.settings.is_file() else "choose"
            raise InputError(f"{self.path} is not empty: {advice} another --work-dir")

    def record(self, settings: Settings, manifest: Manifest) -> None:
        """The settings go last, since they mark a run that can be resumed."""
        self._keep_data_out_of_uploads()
        manifest.save(self.manifest)
        with open_atomically(self.settings, "w") as file:
            json.dump({**settings.to_dict(), "data_digest": _digest(manifest)}, file, indent=2)

    def _keep_data_out_of_uploads(self) -> None:
        """The hub's client follows .gitignore. The other files show the user's images, or say where they are."""
        path = self.path / ".gitignore"
        rules = f"/*\n!/.gitattributes\n!/{self.card.name}\n!/{self.adapter.name}\n!/*.onnx\n".encode()
        if self.settings.is_file() and path.exists():  # An edit since the run started is its owner's choice.
            return
        earlier = path.read_bytes() + b"\n" if path.exists() else b""
        with open_atomically(path, "wb") as file:
            file.write(earlier + rules)  # Later rules win.

    def continued(self, given: Settings) -> Settings:
        """The stored settings, which those given must not contradict. Those that fit it to a machine may change."""
        fields = read_json(self.settings)
        # Before format 3, a run's epochs were its rounds.
        stored = Settings.from_dict({"rounds": fields.get("epochs"), **fields})
        changed = {
            name: value for name in ("batch_size", "gpus", "workers") if (value := getattr(given, name)) is not None
        }
        stored = replace(stored, **changed)
        for name, value in given.to_dict().items():
            if value is not None and value != (started := stored.to_dict()[name]):
                raise InputError(
                    f"{self.path} was started with {name.replace('_', ' ')} {started}, not {value}: "
                    "resume it unchanged, or choose another --work-dir"
                )
        return stored

    def require_same_data(self, manifest: Manifest) -> None:
        if read_json(self.settings).get("data_digest") not in (None, _digest(manifest)):
            raise InputError(
                f"{self.manifest}: its pairs or classes have changed since the run started, so its schedule no longer "
                "fits: undo that, or give it as the data of a run in another --work-dir"
            )


def _name_of(sample: Sample) -> str:
    return sample.image.name if sample.frame is None else f"{sample.image.name}:{sample.frame}"


def _digest(manifest: Manifest) -> str:
    """Of all but the folders, so that the data may move."""
    names = {split: list(map(_name_of, pairs)) for split, pairs in manifest.splits.items()}
    return hashlib.sha256(
        json.dumps([names, manifest.classes.to_dict(), manifest.intensity.to_dict()]).encode()
    ).hexdigest()
