"""Finds and reads weights that are named by a file, a folder, a URL or `hf://OWNER/NAME[@REVISION]`."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from torch import Tensor

from ..errors import InputError
from .downloads import download
from .hub import HUB_FILE, HubFile
from .safe_loading import load_file

Source = str | os.PathLike[str]


def locate_weights(source: Source, on_hub: str = HUB_FILE) -> Path:
    """The local file that `source` names, downloaded into the cache where need be. `on_hub` is the default file."""
    name = os.fspath(source)
    if name.startswith("hf://"):
        return HubFile.named(name, on_hub).fetch()
    if name.startswith(("http://", "https://")):
        return download(name)
    path = Path(name).expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    return _in_folder(path) if path.is_dir() else path


def read_weights(source: Source) -> dict[str, Tensor]:
    """The tensors of `source` by name, out of the wrapper that training code puts around them."""
    content = load_file(locate_weights(source))
    for wrapper in ("state_dict", "model"):
        if isinstance(content.get(wrapper), Mapping):
            content = content[wrapper]
    return {key.removeprefix("module."): value for key, value in content.items() if isinstance(value, Tensor)}


def rename_keys(tensors: Mapping[str, Tensor], rules: Sequence[tuple[str, str]]) -> dict[str, Tensor]:
    """Applies each (pattern, replacement) in turn to every key."""
    renamed = {}
    for key, tensor in tensors.items():
        for pattern, replacement in rules:
            key = re.sub(pattern, replacement, key)
        renamed[key] = tensor
    return renamed


def with_prefix(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The tensors whose names start with `prefix`, without it."""
    return {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}


def require_match(found: Mapping[str, Tensor], expected: Mapping[str, Tensor], *, source: Source, model: str) -> None:
    """Raises unless names and shapes are the same. mmengine would only warn, and go on with random weights."""
    reshaped = [key for key in expected if key in found and found[key].shape != expected[key].shape]
    faults = {
        "of another shape": [f"{key} is {list(found[key].shape)}, not {list(expected[key].shape)}" for key in reshaped],
        # Format 1 has no record of the attention rule, and nor has a plain ViT.
        "missing": [key for key in expected if key not in found and not key.endswith(".rule.rectify")],
        "left over": [key for key in found if key not in expected],
    }
    if any(faults.values()):
        summary = "; ".join(f"{len(keys)} {fault} ({_first(keys)})" for fault, keys in faults.items() if keys)
        raise InputError(f"{source} does not fit {model}. Tensors: {summary}")


def _first(items: Iterable[str]) -> str:
    first, *rest = items
    return f"{first}, ..." if rest else first


def _in_folder(folder: Path) -> Path:
    if (folder / HUB_FILE).is_file():
        return folder / HUB_FILE
    files = sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in (".safetensors", ".pth", ".pt", ".bin") and not path.name.startswith(".")
    )
    if len(files) != 1:
        found = ", ".join(path.name for path in files) or "none"
        raise InputError(f"{folder} must hold one weights file, or one called {HUB_FILE}; found: {found}")
    return files[0]
