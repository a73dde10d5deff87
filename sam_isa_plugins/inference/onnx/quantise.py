"""Turns a graph's linear layers into products of 8-bit integers.

A transformer's activations have a few channels and a few tokens that are far larger than the rest. With one scale for
a whole tensor, the rest would round to nothing. So large channels are scaled down and their weights up, as in
SmoothQuant (Xiao et al., arXiv:2211.10438), and where tokens differ widely, each has a scale of its own.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from ...errors import InputError
from .file import set_entries, store_in_half
from .metadata import INPUT
from .session import session_options

_LEAST_WEIGHTS = 2**12  # in a layer
_LEAST_SHARE = 0.2  # of all weights, in such layers
# Processors without VNNI add pairs of products in 16 bits, which larger weights would overflow.
_GREATEST_WEIGHT = 63
# A layer scales each token by itself if the largest is this many times the median one.
_UNEVEN_TOKENS = 4.0
_TINY = 1e-5


class _Peaks(NamedTuple):
    """What a layer's input reached on the calibration images."""

    channels: np.ndarray
    unevenness: float  # the largest token's peak over the median token's


def quantise(model: onnx.ModelProto, images: Iterable[np.ndarray]) -> None:
    """Changes `model` in place. `images` are a few real inputs, on which the activations are measured."""
    graph, stored = model.graph, _stored_tensors(model.graph)
    layers = [node for node in graph.node if node.op_type == "MatMul" and _is_large_matrix(stored.get(node.input[1]))]
    in_layers = sum(math.prod(stored[node.input[1]].dims) for node in layers)
    if in_layers < _LEAST_SHARE * sum(math.prod(weight.dims) for weight in graph.initializer):
        raise InputError("--int8 is for transformers, and most of this model's weights are in convolutions")
    peaks = _measure(model, list(dict.fromkeys(node.input[0] for node in layers)), images)
    products = {
        node.output[0]: _IntegerProduct(node, numpy_helper.to_array(stored[node.input[1]]), peaks[node.input[0]])
        for node in layers
    }
    nodes = [
        new for node in graph.node for new in (products[node.output[0]].nodes if node.output[0] in products else [node])
    ]
    set_entries(graph.node, nodes)
    _drop_unused(graph)
    store_in_half(graph, [weight for weight in graph.initializer if len(weight.dims) > 1])
    graph.initializer.extend(constant for product in products.values() for constant in product.constants)


def _stored_tensors(graph: onnx.GraphProto) -> dict[str, TensorProto]:
    """The weights, also under the names of their copies and of their casts from float16."""
    stored = {weight.name: weight for weight in graph.initializer}
    for node in graph.node:
        if node.op_type in ("Identity", "Cast") and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
    return stored


def _is_large_matrix(weight: TensorProto | None) -> bool:
    return weight is not None and len(weight.dims) == 2 and weight.dims[0] * weight.dims[1] >= _LEAST_WEIGHTS


def _measure(model: onnx.ModelProto, names: list[str], images: Iterable[np.ndarray]) -> dict[str, _Peaks]:
    """The peaks are found within the graph, because a large model's activations would not all fit in memory."""
    graph = model.graph
    node_count, output_count = len(graph.node), len(graph.output)
    for name in names:
        graph.node.append(helper.make_node("Flatten", [name], [f"{name}.matrix"], axis=-1))
        graph.node.append(helper.make_node("Abs", [f"{name}.matrix"], [f"{name}.sizes"]))
        for axis in (0, 1):
            peaks = f"{name}.peaks{axis}"
            graph.node.append(helper.make_node("ReduceMax", [f"{name}.sizes"], [peaks], axes=[axis], keepdims=0))
            graph.output.append(helper.make_tensor_value_info(peaks, TensorProto.FLOAT, [None]))
    outputs = [output.name for output in graph.output[output_count:]]
    session = onnxruntime.InferenceSession(model.SerializeToString(), session_options(), ["CPUExecutionProvider"])
    del graph.node[node_count:], graph.output[output_count:]
    by_output = list(zip(*(session.run(outputs, {INPUT: image}) for image in images), strict=True))
    return {
        name: _Peaks(np.max(channels, axis=0), float(np.max(tokens) / max(np.median(tokens), _TINY)))
        for name, channels, tokens in zip(names, by_output[::2], by_output[1::2], strict=True)
    }


class _IntegerProduct:
    """The nodes and constants that replace one MatMul. onnxruntime fuses those from quantising on into one kernel."""

    def __init__(self, layer: onnx.NodeProto, weights: np.ndarray, peaks: _Peaks) -> None:
        self.name = layer.output[0]
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        weights = weights.astype(np.float32)  # (inputs, outputs)
        # This makes each channel's activations and weights equally large. A channel that was silent may not stay so.
        channels = np.maximum(peaks.channels, max(0.1 * np.median(peaks.channels), _TINY))
        factors = np.sqrt(np.maximum(np.abs(weights).max(1), _TINY) / channels).astype(np.float32)
        inputs, weights = self._node("Mul", layer.input[0], self._constant(factors)), weights / factors[:, None]
        if peaks.unevenness > _UNEVEN_TOKENS:
            token_peaks = self._node("ReduceMax", self._node("Abs", inputs), axes=[-1])
            token_scales = self._node("Add", token_peaks, self._constant(np.array(_TINY, np.float32)))
            self._node("Mul", self._product(self._node("Div", inputs, token_scales), weights), token_scales)
        else:
            self._product(inputs, weights)
        self.nodes[-1].output[0] = self.name

    def _product(self, inputs: str, weights: np.ndarray) -> str:
        steps = np.maximum(np.abs(weights).max(0), _TINY**2) / np.float32(_GREATEST_WEIGHT)
        levels, step, zero = (f"{self.name}.{part}" for part in ("levels", "step", "zero"))
        self.nodes.append(helper.make_node("DynamicQuantizeLinear", [inputs], [levels, step, zero]))
        integers, zeros = self._constant(np.rint(weights / steps).astype(np.int8)), np.zeros(len(steps), np.int8)
        sums = self._node("MatMulInteger", levels, integers, zero, self._constant(zeros))
        scales = self._node("Mul", step, self._constant(steps))
        return self._node("Mul", self._node("Cast", sums, to=TensorProto.FLOAT), scales)

    def _node(self, operator: str, *inputs: str, **attributes: object) -> str:
        output = f"{self.name}.{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))  # type: ignore[arg-type]
        return output

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"{self.name}.constant{len(self.constants)}"))
        return self.constants[-1].name


def _drop_unused(graph: onnx.GraphProto) -> None:
    needed = {output.name for output in graph.output}
    for index in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            needed.update(graph.node[index].input)
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in needed:
            del graph.initializer[index]
