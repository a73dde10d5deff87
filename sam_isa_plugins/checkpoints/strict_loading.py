"""Sends mmengine's checkpoint loading through the safe loader, while one of our commands or runners is at work."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmengine.fileio import get_local_path
from mmengine.runner import checkpoint as mm_checkpoint

from ..patching import replaced
from .downloads import download
from .safe_loading import load_file

# mmengine's patterns for the places from which it reads with `torch.load`.
FILE_SCHEMES = ("", r"(\S+\:)?s3://", r"(\S+\:)?petrel://")


@contextmanager
def strict_checkpoint_loading() -> Iterator[None]:
    """Within this, `load_from`, resuming and every 'Pretrained' `init_cfg` run no code. It is also a decorator."""
    loader = mm_checkpoint.CheckpointLoader
    stock_choice = loader._get_checkpoint_loader

    def choose(path: str) -> Any:
        chosen = stock_choice(path)
        return load_from_file if any(chosen is loader._schemes.get(scheme) for scheme in FILE_SCHEMES) else chosen

    with (
        replaced(loader, "_get_checkpoint_loader", staticmethod(choose)),
        replaced(mm_checkpoint, "load_url", _load_url),
    ):
        yield


def load_from_file(filename: str, map_location: Any = None, also_allowed: Any = ()) -> dict[str, Any]:
    with get_local_path(filename) as path:
        checkpoint = load_file(path, map_location, also_allowed)
    if isinstance(checkpoint.get("meta"), dict):
        # Runner.resume would execute this text, only to compare the number of GPUs of an mmcv 1.x run.
        checkpoint["meta"].pop("config", None)
    return checkpoint


def _load_url(
    url: str, model_dir: str | None = None, map_location: Any = None, check_hash: bool = False, **_: Any
) -> dict[str, Any]:
    return load_from_file(str(download(url, model_dir, check_hash=check_hash)), map_location)
