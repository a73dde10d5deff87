"""export --int8."""

import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.inference import OnnxPredictor
from sam_isa_plugins.inference.onnx import quantise as quantising
from sam_isa_plugins.inference.onnx.rounding import round_layer
from support.seg import sam_isa


@pytest.fixture
def exported_already(run, monkeypatch):
    """It spares tracing the same model again."""

    def export(model, out, **_):
        shutil.copy(run / "model.onnx", out)
        return {"error": 0}

    monkeypatch.setattr("sam_isa_plugins.seg.export.export", export)


def test_it_is_checked_on_the_runs_images_and_predicts_alike(run, tmp_path, capsys):
    out = tmp_path / "small.onnx"
    assert sam_isa("export", run / "adapter.safetensors", "--int8", "--out", out) == 0
    assert "On 10 images, mIoU is" in capsys.readouterr().out and list(tmp_path.iterdir()) == [out]
    assert out.stat().st_size < 0.5 * (run / "model.onnx").stat().st_size
    onnx.checker.check_model(out, full_check=True)
    ours, expected = (OnnxPredictor(path)(run.parent / "data/images/000.png") for path in (out, run / "model.onnx"))
    assert np.mean(ours.labels != expected.labels) < 0.005 and len(np.unique(ours.labels)) == 3


@pytest.mark.parametrize("with_labels", [True, False])
def test_a_file_that_is_worse_is_not_kept(with_labels, run, exported_already, tmp_path, monkeypatch, capsys):
    out = tmp_path / "small.onnx"
    pictures = [] if with_labels else ["--picture", run.parent / "data/images"]
    assert sam_isa("export", run, "--int8", *pictures, "--out", out) == 0
    kept = out.read_bytes()

    def ruin(model, images):
        for weight in model.graph.initializer:
            if len(weight.dims) == 4:
                weight.raw_data = bytes(len(weight.raw_data))

    monkeypatch.setattr("sam_isa_plugins.inference.onnx.int8.quantise", ruin)
    assert sam_isa("export", run, "--int8", *pictures, "--out", out) == 1 and "not kept" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [out] and out.read_bytes() == kept


def test_without_real_images_it_is_refused(run, tmp_path, capsys):
    alone = shutil.copy(run / "adapter.safetensors", tmp_path)
    assert sam_isa("export", alone, "--int8", "--out", tmp_path / "small.onnx") == 2
    assert "--picture FOLDER" in capsys.readouterr().err and not (tmp_path / "small.onnx").exists()


def linear_layer(weights):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> '
        "layer (float[1, N, 64] image) => (float[1, N, M] out) { out = MatMul (image, weights) }"
    )
    model.graph.initializer.append(numpy_helper.from_array(weights, "weights"))
    return model


@pytest.mark.parametrize("outlier", ["none", "channel", "token", "all positive"])
def test_ordinary_tokens_keep_their_precision_beside_outliers(outlier):
    random = np.random.default_rng(0)
    weights, inputs = random.standard_normal((64, 80), np.float32), random.standard_normal((2, 1, 250, 64), np.float32)
    if outlier == "channel":
        inputs[..., 3], weights[3] = inputs[..., 3] * 200, weights[3] / 200
    if outlier == "token":
        inputs[:, :, 0] *= 200
    if outlier == "all positive":  # Pairs of such products overflow on a processor without VNNI.
        inputs, weights = np.abs(inputs) + 9, np.abs(weights) + 9
    quantising.quantise(model := linear_layer(weights), inputs[:1])
    (output,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"image": inputs[1]})
    expected = (inputs[1] @ weights)[0, 1:]
    assert 0 < np.linalg.norm(output[0, 1:] - expected) < 0.03 * np.linalg.norm(expected)


def test_rounding_errors_are_made_up_for_where_channels_are_correlated():
    random = np.random.default_rng(0)
    weights, tokens = random.normal(size=(70, 30)), random.normal(size=(400, 9)) @ random.normal(size=(9, 70))
    layer = round_layer(weights, tokens[:200])
    nearest = np.rint(weights / layer.channel_factors[:, None] / layer.steps)
    ours, plain = (
        np.linalg.norm((tokens[200:] * layer.channel_factors) @ integers * layer.steps - tokens[200:] @ weights)
        for integers in (layer.integers, nearest)
    )
    assert ours < 0.6 * plain and np.abs(layer.integers).max() == 63


def test_a_model_without_large_linear_layers_is_refused():
    with pytest.raises(InputError, match="for transformers"):
        quantising.quantise(linear_layer(np.ones((64, 2), np.float32)), [])
