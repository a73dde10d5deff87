"""Short hashes of all that a step's result depends on: its settings, its data and the weights that it starts from."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

# They say how a run is carried out and logged, and not what it computes.
_INCIDENTAL = {"num_workers", "persistent_workers", "pin_memory", "prefetch_factor", "workers", "log_level"}
_NAMES_OF_FILES = {"checkpoint", "base", "pretrained", "load_from", "start", "ann_file", "manifest"}


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(_plain(parts), sort_keys=True).encode()).hexdigest()[:12]


def fingerprint_of_samples(samples: Iterable[Any]) -> str:
    """Of plain values, one sample at a time, since a set may have millions."""
    digest = hashlib.sha256()
    for sample in samples:
        digest.update(json.dumps(sample, default=_array_or_nothing, sort_keys=True).encode())
    return digest.hexdigest()


@cache
def content_of(path: Path) -> str:
    """A hash of a file, or of the files in a folder."""
    digest = hashlib.sha256()
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as stream:
                while block := stream.read(2**20):
                    digest.update(block)
    return digest.hexdigest()


def _plain(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {str(name): _plain(item, name) for name, item in value.items() if name not in _INCIDENTAL}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if key in _NAMES_OF_FILES and isinstance(value, str) and value and Path(value).expanduser().exists():
        return content_of(Path(value).expanduser())
    if callable(value):  # A config may name a class or a function, whose `repr` can hold its address.
        return f"{value.__module__}.{getattr(value, '__qualname__', type(value).__qualname__)}"
    return value if isinstance(value, str | int | float | None) else repr(value)


def _array_or_nothing(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else None
