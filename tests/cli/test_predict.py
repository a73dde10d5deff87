import json

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from sam_isa_plugins.seg import Predictor
from sam_isa_plugins.seg.trained import read_trained_model, write_adapter_file
from support.seg import last_validation, sam_isa, scores_of


@pytest.fixture(scope="module")
def adapter(tiny_run, tmp_path_factory):
    path = tmp_path_factory.mktemp("adapter") / "adapter.safetensors"
    write_adapter_file(path, read_trained_model(tiny_run.checkpoint))
    return path


@pytest.mark.cross_section
def test_the_precision_is_chosen_at_each_start_whatever_the_model_stores(adapter, tiny_run, tmp_path):
    """A file of format 1 that was trained on a GPU holds that GPU's `trunk_dtype`."""
    trained, image = read_trained_model(adapter), tiny_run.data / "images/000.png"
    trained.description.parts["backbone"]["trunk_dtype"] = "float16"
    write_adapter_file(tmp_path / "gpu.safetensors", trained)
    maps = {}
    for precision in ("float32", "bfloat16"):
        options = "--out", tmp_path / precision, "--device", "cpu", "--precision", precision
        assert sam_isa("predict", tmp_path / "gpu.safetensors", image, *options) == 0
        maps[precision] = np.array(Image.open(tmp_path / precision / "maps/000.png"), int)
        np.testing.assert_array_equal(maps[precision], Predictor(adapter, device="cpu", precision=precision)(image).map)
    assert 0 < np.abs(maps["float32"] - maps["bfloat16"]).max() < 8


def test_a_path_an_array_and_a_pil_image_give_one_prediction(adapter, tiny_run):
    path = tiny_run.data / "images/000.png"
    expected, predictor = Predictor(tiny_run.checkpoint)(path), Predictor(adapter)
    assert expected.labels.shape == Image.open(path).size[::-1] and expected.labels.any()
    for image in (str(path), Image.open(path).convert("RGBA"), np.array(Image.open(path))):
        np.testing.assert_array_equal(predictor(image).probability, expected.probability)


def test_an_adapter_file_serves_as_a_checkpoint(adapter, tiny_run, tmp_path):
    assert scores_of(tmp_path, tiny_run.config, adapter) == pytest.approx(last_validation(tiny_run.work_dir), abs=1e-9)


def test_the_probability_is_one(adapter, tiny_run):
    prediction = Predictor(adapter)(tiny_run.data / "images/000.png")
    assert 0 <= prediction.probability.min() < 0.5 < prediction.probability.max() <= 1
    np.testing.assert_array_equal(prediction.probability >= 0.5, prediction.labels)


def redescribed(adapter, path, change):
    from safetensors import safe_open

    with safe_open(adapter, "pt") as file:
        description = json.loads(file.metadata()["sam_isa_plugins"])
    change(description)
    save_file(load_file(adapter), path, {"sam_isa_plugins": json.dumps(description)})
    return path


@pytest.mark.cross_section
def test_a_file_can_name_only_registered_types(adapter, tiny_run, tmp_path, capsys):
    canary = tmp_path / "canary"
    call = dict(type="os.mkdir", path=str(canary))
    changes = [
        lambda description: description.update(parts=call),
        lambda description: description["parts"].update(neck=call),
        lambda description: description["parts"]["backbone"]["adapter"].update(guides=[dict(type="this")]),
        lambda description: description["parts"].update(_scope_="this"),
        lambda description: description.update(
            size=None, steps=[dict(call, type="RandomResize", resize_type="os.mkdir")]
        ),
    ]
    for index, change in enumerate(changes):
        file = redescribed(adapter, tmp_path / f"{index}.safetensors", change)
        assert sam_isa("predict", file, tiny_run.data / "images", "--out", tmp_path / "out") == 2
        printed = capsys.readouterr()
        assert f"{index}.safetensors" in printed.err and "Zen of Python" not in printed.out
    assert not canary.exists()


@pytest.mark.cross_section
def test_a_stored_config_is_never_executed(tiny_run, tmp_path, capsys):
    from sam_isa_plugins.checkpoints.safe_loading import load_file as load_checkpoint

    checkpoint, code = load_checkpoint(tiny_run.checkpoint), f"open({str(tmp_path / 'canary')!r}, 'w')"
    checkpoint["meta"].update(cfg=f"{checkpoint['meta']['cfg']}\nmodel = {code}", config=f"x = {code}")
    torch.save(checkpoint, tmp_path / "epoch_3.pth")
    assert sam_isa("predict", tmp_path / "epoch_3.pth", tiny_run.data / "images", "--out", tmp_path / "out") == 2
    assert "never executed" in capsys.readouterr().err
    assert sam_isa("train", tiny_run.config, "--work-dir", tmp_path / "run", "--resume", tmp_path / "epoch_3.pth") == 0
    assert not (tmp_path / "canary").exists()


def test_a_truncated_or_later_file_gets_a_clear_message(adapter, tiny_run, tmp_path, capsys):
    files = {
        redescribed(adapter, tmp_path / "later.safetensors", lambda found: found.update(format_version=99)): "upgrade"
    }
    for whole in (adapter, tiny_run.work_dir / "epoch_3.pth"):
        (tmp_path / whole.name).write_bytes(whole.read_bytes()[:100_000])
        files[tmp_path / whole.name] = "truncated"
    for file, cause in files.items():
        assert sam_isa("predict", file, tiny_run.data / "images", "--out", tmp_path / "out") == 2
        message = capsys.readouterr().err
        assert file.name in message and cause in message and message.count("\n") == 1
