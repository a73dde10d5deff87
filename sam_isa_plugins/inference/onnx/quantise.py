"""Turns a graph's linear layers into products of 8-bit integers."""

import math
from collections.abc import Iterable

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from ...errors import InputError
from .file import set_entries, store_in_half
from .metadata import INPUT
from .rounding import RoundedLayer, round_layer
from .session import session_options

_LEAST_WEIGHTS = 2**12  # in a layer
_LEAST_SHARE = 0.2  # of all weights, in such layers
# An error in the first block grows through all the others, so this share of the layers stays as it is.
_FIRST_LAYERS = 1 / 12
_TOKENS_AN_IMAGE, _LARGEST_TOKENS = 256, 8


def quantise(model: onnx.ModelProto, images: Iterable[np.ndarray]) -> None:
    """Changes `model` in place. `images` are a few real inputs, on which the activations are measured."""
    graph, stored = model.graph, _stored_tensors(model.graph)
    layers = [node for node in graph.node if node.op_type == "MatMul" and _is_large_matrix(stored.get(node.input[1]))]
    in_layers = sum(math.prod(stored[node.input[1]].dims) for node in layers)
    if in_layers < _LEAST_SHARE * sum(math.prod(weight.dims) for weight in graph.initializer):
        raise InputError("--int8 is for transformers, and most of this model's weights are in convolutions")
    layers = layers[int(_FIRST_LAYERS * len(layers)) :]
    tokens = _sample_tokens(model, list(dict.fromkeys(node.input[0] for node in layers)), images)
    nodes, constants = {node.output[0]: [node] for node in graph.node}, []
    for layer in layers:
        weights = numpy_helper.to_array(stored[layer.input[1]])
        product = _IntegerProduct(layer, round_layer(weights, np.concatenate(tokens[layer.input[0]])))
        nodes[layer.output[0]] = product.nodes
        constants += product.constants
    set_entries(graph.node, [node for group in nodes.values() for node in group])
    _drop_unused(graph)
    store_in_half(graph, [weight for weight in graph.initializer if len(weight.dims) > 1])
    graph.initializer.extend(constants)


def _stored_tensors(graph: onnx.GraphProto) -> dict[str, TensorProto]:
    """The weights, also under the names of their copies and of their casts from float16."""
    stored = {weight.name: weight for weight in graph.initializer}
    for node in graph.node:
        if node.op_type in ("Identity", "Cast") and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
    return stored


def _is_large_matrix(weight: TensorProto | None) -> bool:
    return weight is not None and len(weight.dims) == 2 and weight.dims[0] * weight.dims[1] >= _LEAST_WEIGHTS


def _sample_tokens(
    model: onnx.ModelProto, names: list[str], images: Iterable[np.ndarray]
) -> dict[str, list[np.ndarray]]:
    """For each named tensor and each image, some of its tokens. The largest are always among them."""
    outputs, count = model.graph.output, len(model.graph.output)
    outputs.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names)
    session = onnxruntime.InferenceSession(model.SerializeToString(), session_options(), ["CPUExecutionProvider"])
    del outputs[count:]
    random, samples = np.random.default_rng(0), {name: [] for name in names}  # type: ignore[var-annotated]
    for image in images:
        for name, tensor in zip(names, session.run(names, {INPUT: image}), strict=True):
            tokens = tensor.reshape(-1, tensor.shape[-1])
            largest = np.abs(tokens).max(1).argsort()[-_LARGEST_TOKENS:]
            samples[name].append(tokens[np.union1d(random.permutation(len(tokens))[:_TOKENS_AN_IMAGE], largest)])
    return samples


class _IntegerProduct:
    """The nodes and constants that replace one MatMul. onnxruntime fuses those from quantising on into one kernel."""

    def __init__(self, layer: onnx.NodeProto, rounded: RoundedLayer) -> None:
        self.name, self.rounded = layer.output[0], rounded
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        inputs = self._node("Mul", layer.input[0], self._constant(rounded.channel_factors))
        if rounded.usual_peak is None:
            self._product(inputs)
        else:
            peaks = self._node("ReduceMax", self._node("Abs", inputs), axes=[-1])
            token_scales = self._node("Max", peaks, self._constant(np.array(rounded.usual_peak, np.float32)))
            self._node("Mul", self._product(self._node("Div", inputs, token_scales)), token_scales)
        self.nodes[-1].output[0] = self.name

    def _product(self, inputs: str) -> str:
        levels, step, zero = (f"{self.name}.{part}" for part in ("levels", "step", "zero"))
        self.nodes.append(helper.make_node("DynamicQuantizeLinear", [inputs], [levels, step, zero]))
        zeros = self._constant(np.zeros(len(self.rounded.steps), np.int8))
        sums = self._node("MatMulInteger", levels, self._constant(self.rounded.integers), zero, zeros)
        scales = self._node("Mul", step, self._constant(self.rounded.steps))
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
