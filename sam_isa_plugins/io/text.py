"""Text and JSON files, with errors that name them."""

import json
from pathlib import Path
from typing import Any

from ..errors import InputError


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: can't be read as JSON: {cause_of(error)}") from None


def read_lines(path: Path) -> list[str]:
    try:
        return path.read_text("utf-8-sig").splitlines()
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: can't be read as UTF-8 text: {cause_of(error)}") from None


def cause_of(error: BaseException) -> str:
    """In one line."""
    return getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
