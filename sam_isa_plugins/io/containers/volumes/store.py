"""Keeps decoded volumes, since a compressed one can't be read a slice at a time."""

import os
import tempfile
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable
from typing import IO

import numpy as np

_BYTES_IN_MEMORY = 2**29
# Checking a set goes through its volumes twice, in order. A third decoding shows that slices are drawn at random.
_DECODINGS_BEFORE_DISK = 3


class VolumeStore:
    """The latest volumes stay in memory. Those that keep coming back move to a temporary file without a name."""

    def __init__(self, capacity: int = _BYTES_IN_MEMORY) -> None:
        self._capacity = capacity
        self._lock = threading.RLock()
        self._in_memory: OrderedDict[Hashable, np.ndarray] = OrderedDict()
        self._on_disk: dict[Hashable, tuple[IO[bytes], int, np.dtype, tuple[int, ...]]] = {}
        self._files: dict[int, IO[bytes]] = {}  # A forked worker reads its parent's file, and writes to its own.
        self._decodings: Counter[Hashable] = Counter()

    def get(self, key: Hashable, decode: Callable[[], np.ndarray]) -> np.ndarray:
        """The array that `decode` gives, read-only."""
        with self._lock:
            if key in self._on_disk:
                file, offset, dtype, shape = self._on_disk[key]
                return np.asarray(np.memmap(file, dtype, "r", offset, shape))
            if key in self._in_memory:
                self._in_memory.move_to_end(key)
                return self._in_memory[key]
            voxels = np.ascontiguousarray(decode())
            voxels.flags.writeable = False
            self._decodings[key] += 1
            if self._decodings[key] >= _DECODINGS_BEFORE_DISK:
                self._write(key, voxels)
            else:
                self._keep(key, voxels)
            return voxels

    def _keep(self, key: Hashable, voxels: np.ndarray) -> None:
        self._in_memory[key] = voxels
        # An image and its labels are read in turn, so two always stay.
        while len(self._in_memory) > 2 and sum(kept.nbytes for kept in self._in_memory.values()) > self._capacity:
            self._in_memory.popitem(last=False)

    def _write(self, key: Hashable, voxels: np.ndarray) -> None:
        if os.getpid() not in self._files:
            self._files[os.getpid()] = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (It lasts as long as the process.)
        file = self._files[os.getpid()]
        offset = file.seek(0, os.SEEK_END)
        file.write(voxels.data)
        file.flush()
        self._on_disk[key] = file, offset, voxels.dtype, voxels.shape


STORE = VolumeStore()
