"""Sends mmengine's checkpoint loading (`load_from`, resume, test, `init_model`) through the safe loader."""

from typing import Any

from mmengine.fileio import get_local_path
from mmengine.runner import checkpoint as mm_checkpoint

from ..checkpoints.downloads import download
from ..checkpoints.safe_loading import load_file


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
