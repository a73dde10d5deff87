"""Sends mmengine's checkpoint loading (`load_from`, resume, test, `init_model`) through the safe loader."""

import hashlib
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import torch
from mmengine.fileio import get_local_path
from mmengine.runner import checkpoint as mm_checkpoint

from ..checkpoints.safe_loading import load_file
from ..errors import InputError


def download(url: str, folder: str | None = None) -> Path:
    """The file at `url`, kept in PyTorch's hub cache. Processes may race: each writes a whole file or none."""
    cache = Path(folder or Path(torch.hub.get_dir()) / "checkpoints")
    name = Path(urlparse(url).path).name
    # PyTorch goes by the name alone, which tells files apart only where it holds a hash, as the model zoos' do.
    if not re.search(r"[-_][0-9a-f]{6,}\.", name):
        name = f"{hashlib.sha256(url.encode()).hexdigest()[:12]}-{name}"
    path = cache / name
    if not path.is_file():
        cache.mkdir(parents=True, exist_ok=True)
        try:
            torch.hub.download_url_to_file(url, str(path))
        except OSError as error:
            raise InputError(
                f"{url} can't be downloaded ({error}). Fetch it elsewhere and save it as {path}"
            ) from error
    return path


def load_from_local(filename: str, map_location: Any = None) -> dict[str, Any]:
    checkpoint = load_file(filename, map_location)
    if isinstance(checkpoint.get("meta"), dict):
        # Runner.resume would execute this text, only to compare the number of GPUs of an mmcv 1.x run.
        checkpoint["meta"].pop("config", None)
    return checkpoint


def load_from_bucket(filename: str, map_location: Any = None) -> dict[str, Any]:
    with get_local_path(filename) as path:
        return load_from_local(str(path), map_location)


def _load_url(url: str, model_dir: str | None = None, map_location: Any = None, **_: Any) -> dict[str, Any]:
    return load_from_local(str(download(url, model_dir)), map_location)


def apply() -> None:
    register = mm_checkpoint.CheckpointLoader.register_scheme
    register("", load_from_local, force=True)
    register([r"(\S+\:)?s3://", r"(\S+\:)?petrel://"], load_from_bucket, force=True)
    mm_checkpoint.load_url = _load_url
