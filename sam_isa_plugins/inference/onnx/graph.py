"""Puts resizing in front of an exported network, and labels and probability behind it."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ... import __version__
from ...checkpoints.description import Description
from ...errors import InputError
from .metadata import INPUT, OUTPUTS, to_metadata

OPSET = 18  # the first that resizes with antialiasing
NETWORK_INPUT, NETWORK_OUTPUT = "pixels", "batch_logits"
# Protocol Buffers end at 2 GiB, and the graph needs some of that.
_MOST_WEIGHT_BYTES = 2**31 - 2**26
_LEAST_HALVED_BYTES = 2**12

# On bytes and with these settings, Resize is Pillow's bilinear filter but for a rare tie in rounding.
_BEFORE = """
before (uint8[H, W, 3] image) => (float[1, 3, {height}, {width}] pixels) {{
    first_axis = Constant <value = int64[1] {{0}}> ()
    network_shape = Constant <value = int64[4] {{1, 3, {height}, {width}}}> ()
    planes = Transpose <perm = [2, 0, 1]> (image)
    batch = Unsqueeze (planes, first_axis)
    resized = Resize <mode = "linear", antialias = 1, exclude_outside = 1> (batch, , , network_shape)
    pixels = Cast <to = 1> (resized)
}}
"""
_AFTER = """
after (uint8[H, W, 3] image, float[1, {classes}, {height}, {width}] batch_logits)
=> (uint8[H, W] labels, float[H, W] probability, float[{classes}, {height}, {width}] logits) {{
    one = Constant <value = float {{1.0}}> ()
    first = Constant <value = int64 {{0}}> ()
    logits = Gather (batch_logits, first)
    batch_and_classes = Shape <end = 2> (batch_logits)
    image_size = Shape <end = 2> (image)
    full_shape = Concat <axis = 0> (batch_and_classes, image_size)
    full_batch = Resize <mode = "linear"> (batch_logits, , , full_shape)
    full = Gather (full_batch, first)
    likeliest = ArgMax <axis = 0, keepdims = 0> (full)
    labels = Cast <to = 2> (likeliest)
    shares = Softmax <axis = 0> (full)
    background = Gather (shares, first)
    probability = Sub (one, background)
}}
"""


def complete(model: onnx.ModelProto, description: Description) -> None:
    """In place. `model` takes RGB levels, float (1, 3, h, w), and gives logits, (1, classes, h, w)."""
    assert description.size is not None
    (height, width), classes = description.size, len(description.classes)
    before, after = (
        onnx.parser.parse_graph(text.format(height=height, width=width, classes=classes)) for text in (_BEFORE, _AFTER)
    )
    assert (before.input[0].name, *(output.name for output in after.output)) == (INPUT, *OUTPUTS)
    graph = model.graph
    nodes = [*_fit_into_one_file(graph), *before.node, *graph.node, *after.node]
    for field, content in ((graph.node, nodes), (graph.input, before.input), (graph.output, after.output)):
        count = len(field)
        field.extend(content)
        del field[:count]
    for node in graph.node:
        node.doc_string = ""  # It is a traceback, with the paths of this machine.
    model.producer_name, model.producer_version = "sam-isa-plugins", __version__
    helper.set_model_props(model, to_metadata(description))


def _fit_into_one_file(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Stores as few weights as need be in float16, and returns the nodes that widen them when the model loads."""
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
    return casts
