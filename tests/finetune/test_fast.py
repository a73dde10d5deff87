"""`--model fast`, on timm's smallest network of the kind."""

import json
from dataclasses import replace

import timm
import torch
from safetensors.torch import save_file
from torch.testing import assert_close

from sam_isa_plugins.checkpoints.adapter_file import read_adapter_file
from sam_isa_plugins.models.presets import PRESETS
from sam_isa_plugins.seg import ConvEncoder, Predictor
from support.sam import write_shapes
from support.seg import sam_isa

ARCH = "test_efficientnet"


def write_base(path):
    torch.manual_seed(0)
    network = timm.create_model(ARCH).eval()
    save_file(network.state_dict(), path)
    return network


def test_its_maps_are_timms(tmp_path):
    network, images = write_base(tmp_path / "base.safetensors"), torch.randn(2, 3, 64, 96)
    maps = ConvEncoder(ARCH, base=tmp_path / "base.safetensors").eval()(images)
    assert_close(list(maps), network.forward_intermediates(images, intermediates_only=True), check_stride=False)


def test_it_learns_needs_no_base_afterwards_and_goes_on_with_other_classes(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(PRESETS, "fast", replace(PRESETS["fast"], arch=ARCH))
    write_base(base := tmp_path / "base.safetensors")
    data, first, second = write_shapes(tmp_path / "set", 10, (0, 1, 2)), tmp_path / "first", tmp_path / "second"
    options = ["--model", "fast", "--base", base, "--size", 64, "--scale", "whole", "--precision", "float32"]
    assert sam_isa("finetune", data, *options, "--attention", "inhibited", "--work-dir", first) == 2
    assert "has no attention" in capsys.readouterr().err
    names = ["--classes", "background", "red", "green"]
    assert sam_isa("finetune", data, *options, *names, "--epochs", 30, "--lr", 3, "--work-dir", first) == 0
    assert json.loads((first / "metrics.json").read_text())["mIoU"] > 0.7
    base.unlink()
    assert Predictor(first, precision="float32")(data / "images/000.png").labels.max() == 2

    more = ["--classes", "background=0", "blue=3", "green=2", "red=1", "--epochs", 1, "--precision", "float32"]
    data = write_shapes(tmp_path / "more", 6, (0, 1, 2, 3), seed=1)
    assert sam_isa("finetune", data, "--from", first, *more, "--work-dir", second) == 0
    old, new = (
        read_adapter_file(path) for path in (first / "adapter.safetensors", second / "training/start.safetensors")
    )
    for name in ("red", "green"):
        rows = (
            model.state["decode_head.decoder.classify.weight"].split(4)[model.description.classes.names.index(name)]
            for model in (old, new)
        )
        assert torch.equal(*rows)
