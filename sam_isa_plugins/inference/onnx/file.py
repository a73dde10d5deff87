"""Writes a graph as one file, which takes its name only once it has passed its check."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
_LEAST_HALVED_VALUES = 2**10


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


def describe_check(check: Mapping[str, float]) -> str:
    """`check` has the outputs' relative `error`, and the share of `changed` labels where there are any."""
    labels = f", and {check['changed']:.3%} of the labels differ" if "changed" in check else ""
    return f"the outputs are {check['error']:.3%} off{labels}"


def set_entries(field: Any, entries: Sequence[Any]) -> None:
    """Assigns to a repeated field of a graph. The entries may be the field's own, so they are copied first."""
    count = len(field)
    field.extend(entries)
    del field[:count]


def store_in_half(graph: onnx.GraphProto, weights: Iterable[onnx.TensorProto]) -> None:
    """Stores those of the weights that are large in float16, with nodes that widen them when the model loads."""
    casts = []
    for weight in filter(_can_be_halved, weights):
        name = weight.name
        weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight).astype(np.float16), f"{name}.half"))
        casts.append(helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT))
    set_entries(graph.node, [*casts, *graph.node])


def _can_be_halved(weight: onnx.TensorProto) -> bool:
    return weight.data_type == onnx.TensorProto.FLOAT and math.prod(weight.dims) >= _LEAST_HALVED_VALUES


def _fit_into_one_file(graph: onnx.GraphProto) -> None:
    """Halves as few weights as need be, the largest first."""
    excess, halved = sum(len(weight.raw_data) for weight in graph.initializer) - _MOST_WEIGHT_BYTES, []
    for weight in sorted(filter(_can_be_halved, graph.initializer), key=lambda weight: -math.prod(weight.dims)):
        if excess > 0:
            halved.append(weight)
            excess -= 2 * math.prod(weight.dims)
    if excess > 0:
        raise InputError("the model's weights pass the 2 GiB of an ONNX file, even in float16")
    store_in_half(graph, halved)
