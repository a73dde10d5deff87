"""Reads PyTorch files without running anything from them.

mmengine calls plain `torch.load`. From torch 2.6 that refuses mmengine's own checkpoints, and before 2.6 it runs
whatever a file names. This loader admits exactly what those checkpoints hold, on every version.
"""

import os
import pickle
import types
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import safetensors.torch
import torch
from mmengine.logging import HistoryBuffer

from ..errors import InputError

_ALLOWED = {
    "builtins": {
        "bytes",
        "bytearray",
        "complex",
        "dict",
        "float",
        "frozenset",
        "int",
        "list",
        "range",
        "set",
        "slice",
    },
    "_codecs": {"encode"},
    "collections": {"Counter", "OrderedDict", "defaultdict"},
    "mmengine.config.config": {"ConfigDict"},
    "mmengine.logging.history_buffer": {"HistoryBuffer"},
    "numpy": {"ndarray"},
    "torch": {
        "Size",
        "device",
        *(name for name, value in vars(torch).items() if isinstance(value, torch.dtype)),
    },
    "torch._utils": {"_rebuild_parameter", "_rebuild_tensor", "_rebuild_tensor_v2"},
    "torch.torch_version": {"TorchVersion"},
}
# Python 2 and numpy 2 write other names for these modules.
_ALIASES = {"__builtin__": "builtins", "numpy._core.multiarray": "numpy.core.multiarray"}


class _ForeignObjectError(pickle.UnpicklingError):
    pass


def _history_statistic(owner: object, name: str) -> Any:
    """Stands in for `getattr`, through which a `HistoryBuffer` stores its four statistics."""
    if owner is not HistoryBuffer or name not in ("min", "max", "current", "mean"):
        raise _ForeignObjectError(f"attribute {name!r}")
    return getattr(HistoryBuffer, name)


def _plain_dtype(*arguments: Any) -> np.dtype:
    dtype = np.dtype(*arguments)
    if dtype.hasobject:
        raise _ForeignObjectError("a numpy array of objects")
    return dtype


_STAND_INS = {
    ("builtins", "getattr"): _history_statistic,
    ("numpy", "dtype"): _plain_dtype,
    # These are taken from numpy's own pickles, because the module that holds them moved in numpy 2.
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy.core.multiarray", "scalar"): np.float64().__reduce__()[0],
}


class _Unpickler(pickle.Unpickler):
    also_allowed: Mapping[str, Any] = types.MappingProxyType({})

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" in self.also_allowed:
            return self.also_allowed[f"{module}.{name}"]
        module = _ALIASES.get(module, module)
        if (module, name) in _STAND_INS:
            return _STAND_INS[module, name]
        if module == "mmengine.logging.history_buffer" and name.startswith("HistoryBuffer."):
            return _history_statistic(HistoryBuffer, name.removeprefix("HistoryBuffer."))
        if name not in _ALLOWED.get(module, ()):
            raise _ForeignObjectError(f"{module}.{name}")
        return super().find_class(module, name)


def _restricted_pickle(also_allowed: Iterable[Any]) -> Any:
    """What `torch.load` uses of the `pickle` module."""
    pairs = (
        item if isinstance(item, tuple) else (item, f"{item.__module__}.{item.__qualname__}") for item in also_allowed
    )
    unpickler = type("Unpickler", (_Unpickler,), {"also_allowed": {name: value for value, name in pairs}})

    def load(file: IO[bytes], **options: Any) -> Any:
        return unpickler(file, **options).load()

    return types.SimpleNamespace(__name__=__name__, Unpickler=unpickler, load=load)


def load_file(
    file: str | os.PathLike[str], map_location: Any = "cpu", also_allowed: Iterable[Any] = ()
) -> dict[str, Any]:
    """The dictionary in a `.safetensors` file, or in one that `torch.save` wrote.

    `also_allowed` is what the caller trusts besides, in the form of `torch.serialization.get_safe_globals()`.
    """
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        if _is_torchscript(path):  # torch.load would hand it to torch.jit.load, past the unpickler.
            raise _ForeignObjectError("a TorchScript program")
        restricted = _restricted_pickle(also_allowed)
        content = torch.load(path, map_location=map_location, pickle_module=restricted, weights_only=False)
    except _ForeignObjectError as error:
        raise InputError(f"{path} is refused: it holds {error}, and loading that could run code") from None
    except (MemoryError, PermissionError, torch.cuda.OutOfMemoryError):
        raise
    except Exception as error:  # A damaged pickle raises nearly any type.
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{path} is truncated, damaged or no weights file ({reason})") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} holds a {type(content).__name__}, not named weights")
    return content


def _is_torchscript(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(4) != b"PK\x03\x04":  # torch.load tests for a ZIP archive in the same way.
            return False
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith("constants.pkl") for name in archive.namelist())
