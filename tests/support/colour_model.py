"""A model that gives each pixel the class of the nearest colour, so that every result is known beforehand."""

import csv

import numpy as np

from sam_isa_plugins.checkpoints.description import Description
from sam_isa_plugins.inference.onnx.metadata import INPUT, to_metadata
from sam_isa_plugins.io import MaskClasses
from support.pictures import save

COLOURS = np.array([(20, 20, 20), (220, 220, 220), (220, 30, 30), (30, 30, 220)], np.uint8)
PLANTS = MaskClasses(("background", "stem", "leaf"), (0, 1, 2))
SPOTS = MaskClasses(("background", "spot"), (0, 255))


def write_colour_model(path, classes=SPOTS, bias=0.0, colours=COLOURS, **described):
    """An ONNX file that runs in tiles at the image's own scale. `bias` is added to the background's logit."""
    import onnx
    from onnx import TensorProto, helper, numpy_helper

    centres = colours[: len(classes)].astype(np.float32)
    offsets = -(centres**2).sum(1) / 20_000
    offsets[0] += bias
    graph = helper.make_graph(
        [
            helper.make_node("Cast", [INPUT], ["pixels"], to=TensorProto.FLOAT),
            helper.make_node("MatMul", ["pixels", "weights"], ["products"]),
            helper.make_node("Add", ["products", "offsets"], ["nearness"]),
            helper.make_node("Transpose", ["nearness"], ["logits"], perm=[2, 0, 1]),
        ],
        "nearest colour",
        [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, ["height", "width", 3])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [len(classes), "height", "width"])],
        [numpy_helper.from_array(centres.T / 10_000, "weights"), numpy_helper.from_array(offsets, "offsets")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, to_metadata(Description(classes, **{"size": (64, 64), "scale": 1.0, **described})))
    onnx.save(model, path)
    return path


def squares(*placed, shape=(48, 64)):
    """Labels with a square for each (label, top, left, side)."""
    labels = np.zeros(shape, np.uint8)
    for label, top, left, side in placed:
        labels[top : top + side, left : left + side] = label
    return labels


def save_photo(path, labels):
    return save(path, COLOURS[labels])


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
