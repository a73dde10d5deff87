"""Writes each class's probability as a `.npy` file, while the blocks of an image pass by."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...io.containers import Plane
from ..blocks import Block, Maps
from ..prediction import softmax
from ..tasks import Task
from .draft import Draft

_TYPE = np.dtype("<f2")


def saving_probabilities(draft: Draft, plane: Plane, task: Task, maps: Maps) -> Maps:
    """The same maps, which write the file as they are decoded. So they are never whole in memory."""
    path = draft.new_file(f"probabilities/{draft.stem_of(plane)}.npy")
    return replace(maps, blocks=lambda shape: _saving(maps.blocks(shape), path, (task.channels, *shape)))


def _saving(blocks: Iterable[Block], path: Path, shape: tuple[int, int, int]) -> Iterator[Block]:
    """The file holds float16 of that `shape`, (classes, H, W). Mapped into memory, a full disk would crash us."""
    _, height, width = shape
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": _TYPE.str, "fortran_order": False, "shape": shape})
        start = file.tell()
        for block in blocks:
            rows, columns = block.place
            for label, plane in enumerate(softmax(block.logits).astype(_TYPE)):
                for row, values in enumerate(plane.reshape(1, -1) if plane.shape[1] == width else plane, rows.start):
                    file.seek(start + ((label * height + row) * width + columns.start) * _TYPE.itemsize)
                    file.write(values.tobytes())
            yield block
