"""Files that a release wrote must open in every later one. Never regenerate an archive here: add one for a new format.

Each holds a tiny run's config, checkpoint and adapter file, and the map that they gave. Their large tensors were
overwritten with a repeating pattern, so that they compress.
"""

import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

from sam_isa_plugins.inference import OnnxPredictor
from sam_isa_plugins.seg import Predictor
from support.sam import tiny_sam_state, write_shapes, write_tiny_vit
from support.seg import sam_isa, weights_in


@pytest.mark.cross_section
@pytest.mark.parametrize("version", [1])
def test_a_stored_run_predicts_the_same_and_resumes(version, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(Path(__file__).with_name(f"format-{version}.tar.xz")) as archive:
        archive.extractall(filter="data")
    torch.save(tiny_sam_state(seed=0), "sam_tiny.pth")
    image = write_shapes(Path("data/Kvasir-SEG"), 15) / "images/000.png"

    for model in ("adapter.safetensors", "epoch_1.pth"):
        np.testing.assert_allclose(
            Predictor(model, precision="float32")(image).map / 1, np.load("map-of-000.npy"), atol=1
        )
    assert sam_isa("train", "config.py", "--resume", "epoch_1.pth", "--cfg-options", "train_cfg.max_epochs=2") == 0
    assert [path.name for path in Path("work_dirs/config").glob("*.pth")] == ["epoch_2.pth"]
    assert weights_in("work_dirs/config/epoch_2.pth").keys() == weights_in("epoch_1.pth").keys()


@pytest.mark.cross_section
def test_a_stored_run_of_format_2_predicts_the_same_and_resumes(tmp_path, monkeypatch):
    """It has LoRA, ISA, tiles, channels, an intensity range, and classes with several values."""
    monkeypatch.chdir(tmp_path)
    with tarfile.open(Path(__file__).with_name("format-2.tar.xz")) as archive:
        archive.extractall(filter="data")
    write_tiny_vit("vit.safetensors")

    for model in ("adapter.safetensors", "epoch_1.pth"):
        predictor = Predictor(model, precision="float32")
        assert (predictor.classes.aliases, predictor.classes.ignore) == (((), (3,), ()), (4,))
        np.testing.assert_allclose(
            predictor("data/images/0.tif").probability, np.load("probability-of-0.npy"), atol=2e-3
        )
    assert sam_isa("train", "config.py", "--resume", "epoch_1.pth", "--cfg-options", "train_cfg.max_epochs=2") == 0
    assert weights_in("work_dirs/config/epoch_2.pth").keys() == weights_in("epoch_1.pth").keys()


@pytest.mark.cross_section
def test_stored_models_of_format_3_predict_the_same_and_resume(tmp_path, monkeypatch):
    """One has classes that keep to their sides, and one finds objects in tiles. Both hold their whole encoder."""
    monkeypatch.chdir(tmp_path)
    with tarfile.open(Path(__file__).with_name("format-3.tar.xz")) as archive:
        archive.extractall(filter="data")

    for name in ("classes.safetensors", "classes.onnx", "epoch_1.pth", "objects.safetensors", "objects.onnx"):
        predictor = OnnxPredictor(name) if name.endswith(".onnx") else Predictor(name, precision="float32")
        model, prediction = predictor.description, predictor("data/images/000.png")
        np.testing.assert_allclose(prediction.probability, np.load(f"{model.task}-of-000.npy"), atol=5e-3)
        assert (model.preset, model.size, len(model.seen)) == ("fast", (64, 64), 3 * name.endswith(".safetensors"))
        if name.startswith("objects"):
            assert model.scale == 1 and np.array_equal(prediction.objects.boxes, np.load("boxes-of-000.npy"))
        else:
            assert (model.classes.names, model.flips) == (("background", "left", "right"), ())
    assert sam_isa("train", "config.py", "--resume", "epoch_1.pth", "--cfg-options", "train_cfg.max_epochs=2") == 0
    assert weights_in("work_dirs/config/epoch_2.pth").keys() == weights_in("epoch_1.pth").keys()


def test_a_stored_onnx_file_keeps_its_classes_intensity_and_tiles():
    """Its network gives each channel's level as a logit, in tiles of 8×8."""
    predictor = OnnxPredictor(Path(__file__).with_name("format-2.onnx"))
    assert (predictor.classes.names, predictor.classes.aliases[1]) == (("background", "green", "blue"), (3,))
    labels = np.random.default_rng(0).integers(0, 3, (21, 30))
    assert np.array_equal(predictor(np.eye(3, dtype=np.uint16)[2 - labels] * 4000).labels, labels)
