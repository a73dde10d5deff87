"""Writes a graph as one file, which takes its name only once it has passed its check."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ... import __version__
from ...errors import InputError
from ...io.atomic import open_atomically

# Protocol Buffers end at 2 GiB, and the graph needs some of that.
_MOST_WEIGHT_BYTES = 2**31 - 2**26
_LEAST_HALVED_BYTES = 2**12


@contextmanager
def candidate_for(out: Path) -> Iterator[Path]:
    """Yields a path to write and check. It replaces `out` in one step, unless the block raises."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=out.parent) as folder:
        yield (path := Path(folder, out.name))
        path.replace(out)


def write_model(model: onnx.ModelProto, metadata: Mapping[str, str], path: Path) -> None:
    _fit_into_one_file(model.graph)
    for node in model.graph.node:
        node.doc_string = ""  # It is a traceback, with the paths of this machine.
    model.producer_name, model.producer_version = "sam-isa-plugins", __version__
    helper.set_model_props(model, dict(metadata))
    with open_atomically(path, "wb") as file:
        file.write(model.SerializeToString())


def set_entries(field: Any, entries: Sequence[Any]) -> None:
    """Assigns to a repeated field of a graph. The entries may be the field's own, so they are copied first."""
    count = len(field)
    field.extend(entries)
    del field[:count]


def _fit_into_one_file(graph: onnx.GraphProto) -> None:
    """Stores as few weights as need be in float16, with nodes that widen them when the model loads."""
    sizes = {weight.name: len(weight.raw_data) for weight in graph.initializer}
    excess, casts = sum(sizes.values()) - _MOST_WEIGHT_BYTES, []
    for weight in sorted(graph.initializer, key=lambda weight: -sizes[weight.name]):
        if excess > 0 and weight.data_type == onnx.TensorProto.FLOAT and sizes[weight.name] >= _LEAST_HALVED_BYTES:
            name = weight.name
            weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight).astype(np.float16), f"{name}.half"))
            casts.append(helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT))
            excess -= sizes[name] // 2
    if excess > 0:
        raise InputError("the model's weights pass the 2 GiB of an ONNX file, even in float16")
    set_entries(graph.node, [*casts, *graph.node])
