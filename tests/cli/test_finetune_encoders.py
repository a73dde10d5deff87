"""finetune's own recipe, on timm's smallest ViT."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

from sam_isa_plugins.seg import Predictor
from support.sam import write_shapes, write_tiny_vit
from support.seg import last_validation, sam_isa, weights_in


@pytest.fixture(scope="module")
def finetune(tmp_path_factory):
    root = tmp_path_factory.mktemp("encoders")
    write_tiny_vit(root / "model.safetensors")
    train, val = (write_shapes(root / name, count, (0, 1, 2), count) for name, count in (("train", 8), ("val", 2)))

    def run(name, *options):
        model = ["--model", "timm:test_vit", "--base", root / "model.safetensors"]
        assert sam_isa("finetune", train, "--val", val, *model, "--work-dir", root / name, *options) == 0
        return root / name, json.loads((root / name / "metrics.json").read_text())

    run.val = val
    return run


@pytest.mark.cross_section
@pytest.mark.parametrize(("scale", "size", "epochs"), [("whole", 48, 12), ("1", 32, 3)])
def test_it_learns_and_every_route_gives_the_same_scores(scale, size, epochs, finetune, tmp_path, capsys):
    run, metrics = finetune(scale, "--scale", scale, "--size", size, "--epochs", epochs, "--precision", "float32")
    assert metrics["mIoU"] > 0.8 and "Expected time: about" in capsys.readouterr().out
    assert last_validation(run / "training", "mIoU")["mIoU"] == pytest.approx(metrics["mIoU"], abs=1e-3)
    assert (
        sam_isa(
            "predict", run / "adapter.safetensors", finetune.val / "images", "--out", tmp_path, "--precision", "float32"
        )
        == 0
    )
    assert sam_isa("score", tmp_path, finetune.val / "masks", "--json", tmp_path / "scores.json") == 0
    assert json.loads((tmp_path / "scores.json").read_text())["mIoU"] == pytest.approx(metrics["mIoU"], abs=1e-9)

    predictor = Predictor(run / "adapter.safetensors")
    small = np.asarray(Image.open(finetune.val / "images/000.png"))[20:52, 10:37]
    tiled = predictor(small).probability
    predictor.model.test_cfg.mode = "whole"
    np.testing.assert_allclose(predictor(small).probability, tiled, atol=1e-6)


def test_a_seed_gives_one_run(finetune):
    runs = [
        finetune(name, "--size", 32, "--epochs", 1, "--seed", seed)[0]
        for name, seed in zip("abc", (1, 1, 2), strict=True)
    ]
    first, second, other = (weights_in(run / "training/epoch_1.pth") for run in runs)
    assert_close(first, second, atol=0, rtol=0)
    assert not torch.equal(*(weights["decode_head.decoder.classify.weight"] for weights in (first, other)))
