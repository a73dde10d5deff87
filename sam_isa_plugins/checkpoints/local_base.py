"""Base weights in a local file. An adapter file is for sharing, so it keeps that file's name, but not its path."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..io.text import read_json
from .description import Description

SETTINGS_FILE = "settings.json"


def without_local_paths(description: Description) -> Description:
    return _with_local_bases(description, lambda base: Path(base).name)


def with_base_found(description: Description, adapter_file: Path) -> Description:
    """A base that is only a name is where the run's settings say, or else beside the adapter file."""
    folder = adapter_file.absolute().parent

    def find(base: str) -> str:
        if Path(base).name != base:
            return base
        settings = read_json(folder / SETTINGS_FILE) if (folder / SETTINGS_FILE).is_file() else None
        of_run = Path(str(settings.get("base"))) if isinstance(settings, dict) else folder
        return next((str(path) for path in (of_run, folder / base) if path.name == base and path.exists()), base)

    return _with_local_bases(description, find)


def _with_local_bases(description: Description, change: Callable[[str], str]) -> Description:
    parts = dict(description.parts)
    for name, part in parts.items():
        if isinstance(part, dict) and isinstance(base := part.get("base"), str) and "://" not in base:
            parts[name] = {**part, "base": change(base)}
    return replace(description, parts=parts)
