"""finetune's own recipe, on timm's smallest ViT."""

import json

import pytest
import torch
from torch.testing import assert_close

from sam_isa_plugins.seg import Predictor

from mmseg.apis import inference_model, init_model  # isort: skip (The plugin makes it importable.)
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

    # mmseg's own inference holds every class at the image's size, and is another route to the same.
    image, model = (
        finetune.val / "images/000.png",
        init_model(str(run / "config.py"), str(run / "adapter.safetensors"), "cpu"),
    )
    predictor, expected = (
        Predictor(run / "adapter.safetensors", precision="float32"),
        inference_model(model, str(image)),
    )
    assert_close(
        torch.from_numpy(predictor.probabilities(image)), expected.seg_logits.data.softmax(0), atol=1e-4, rtol=0
    )


def test_a_seed_gives_one_run(finetune):
    runs = [
        finetune(name, "--size", 32, "--epochs", 1, "--seed", seed)[0]
        for name, seed in zip("abc", (1, 1, 2), strict=True)
    ]
    first, second, other = (weights_in(run / "training/epoch_1.pth") for run in runs)
    assert_close(first, second, atol=0, rtol=0)
    assert not torch.equal(*(weights["decode_head.decoder.classify.weight"] for weights in (first, other)))
