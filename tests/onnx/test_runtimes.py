"""One exported file is right on every runtime."""

import sys

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from sam_isa_plugins.inference.onnx.graph import complete
from support.exported import assert_tensorrt_lists_every_operator

SIZES = {"tall": (97, 2300), "wide": (1500, 61), "tiny": (3, 2), "ordinary": (333, 250)}


@pytest.fixture(scope="module")
def without_a_network():
    """Its logits are the resized image."""
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> '
        "none (float[1, 3, 12, 20] pixels) => (float[1, 3, 12, 20] batch_logits) { batch_logits = Identity (pixels) }"
    )
    complete(model, (12, 20), 3)
    return onnxruntime.InferenceSession(model.SerializeToString())


@given(st.integers(1, 200), st.integers(1, 300))
@example(1, 1)
@example(12, 20)
@example(24, 5000)
def test_the_graph_resizes_as_pillow_does(without_a_network, height, width):
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    (logits,) = without_a_network.run(["logits"], {"image": image})
    narrow = Image.fromarray(image).resize((20, height), Image.Resampling.BILINEAR)
    difference = np.abs(logits.transpose(1, 2, 0) - np.asarray(narrow.resize((20, 12), Image.Resampling.BILINEAR)))
    assert difference.max() <= 1 and difference.mean() < 0.1  # They round ties differently.


def test_labels_and_probability_follow_from_the_logits_and_the_first_of_equals_wins(without_a_network):
    image = np.random.default_rng(0).integers(0, 4, (12, 20, 3), np.uint8)
    labels, probability = without_a_network.run(["labels", "probability"], {"image": image})
    assert np.array_equal(labels, image.argmax(-1))
    terms = np.exp(image.astype(float))
    np.testing.assert_allclose(probability, 1 - terms[..., 0] / terms.sum(-1), atol=1e-6)


def on_openvino(path):
    sys.modules["openvino_telemetry"] = None  # Otherwise importing OpenVINO reports its use over the network.
    openvino = pytest.importorskip("openvino")
    model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda image: model(image)["labels"]


def on_opencv(path):
    if cv2.__version__ < "5":
        pytest.skip("OpenCV takes an image of any size from version 5 on")
    network = cv2.dnn.readNetFromONNX(str(path))

    def run(image):
        network.setInput(cv2.Mat(image, wrap_channels=False))
        return network.forward("labels")

    return run


@pytest.mark.parametrize("runtime", [on_openvino, on_opencv])
def test_other_runtimes_give_onnxruntimes_labels(runtime, run):
    labels_of, session = runtime(run / "model.onnx"), onnxruntime.InferenceSession(run / "model.onnx")
    for name, size in SIZES.items():
        image = np.array(Image.open(run.parent / "data/images/000.png").resize(size))
        # Without antialiasing, this noise would reach the network.
        image = (image + np.random.default_rng(0).normal(0, 40, image.shape)).clip(0, 255).astype(np.uint8)
        (expected,) = session.run(["labels"], {"image": image})
        assert np.mean(labels_of(image) != expected) <= 1e-3, name
        assert name == "tiny" or len(np.unique(expected)) > 1


def test_tensorrt_lists_every_operator(run):
    assert_tensorrt_lists_every_operator(run / "model.onnx")
