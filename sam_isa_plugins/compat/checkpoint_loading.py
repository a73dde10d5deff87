"""From torch 2.6, `torch.load` refuses mmengine's own checkpoints, for the log buffers and numpy numbers in them.

A file that torch refuses gets a second try with the safe loader. Whatever loaded before loads as it did, and what
neither takes fails with torch's own error.
"""

import pickle
from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from mmengine.runner import CheckpointLoader

from ..checkpoints.strict_loading import FILE_SCHEMES, load_from_file
from ..errors import InputError


def apply() -> None:
    if torch.__version__ < "2.6":
        return
    for scheme in FILE_SCHEMES:
        CheckpointLoader.register_scheme(scheme, _with_second_try(CheckpointLoader._schemes[scheme]), force=True)


def _with_second_try(stock_load: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(stock_load)
    def load(filename: str, map_location: Any = None, **options: Any) -> Any:
        try:
            return stock_load(filename, map_location, **options)
        except pickle.UnpicklingError as refusal:
            try:
                return load_from_file(filename, map_location, torch.serialization.get_safe_globals())
            except InputError:
                raise refusal from None

    return load
