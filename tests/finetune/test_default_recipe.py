"""`finetune` as the README has it, with no option but the data: on the real DINOv2-S, where the hub answers."""

import json
import re

import numpy as np
import torch
from PIL import Image
from torch.testing import assert_close

from sam_isa_plugins.checkpoints.adapter_file import read_adapter_file
from sam_isa_plugins.finetune.recipes import Budget
from sam_isa_plugins.finetune.recipes.lora import LoraRecipe
from sam_isa_plugins.seg import Predictor
from support.sam import write_shapes
from support.seg import sam_isa


def test_the_default_learns_and_its_printed_options_give_the_same_weights(hub, tmp_path, monkeypatch, capsys):
    base = hub("timm/vit_small_patch14_reg4_dinov2.lvd142m")
    # Only the budget is shrunk. In float32 every CPU plans the same run.
    monkeypatch.setitem(LoraRecipe.budgets, "cpu", (Budget(56, 4, 100), Budget(56, 4, 100)))
    command = ["finetune", write_shapes(tmp_path / "set", 6), "--device", "cpu", "--precision", "float32"]
    assert sam_isa(*command, "--work-dir", tmp_path / "planned") == 0
    options = re.search("^As options: (.+)$", capsys.readouterr().out, re.MULTILINE)[1].split()
    assert options[:2] == ["--model", "dinov2-s"] and options[options.index("--epochs") + 1] == "20"
    assert sam_isa(*command, *options, "--work-dir", tmp_path / "asked") == 0

    planned, asked = (read_adapter_file(tmp_path / name / "adapter.safetensors") for name in ("planned", "asked"))
    assert_close(planned.state, asked.state, atol=0, rtol=0)
    assert planned.description.parts["backbone"]["base"] == base and len(planned.description.seen) == 5
    assert all(torch.any(tensor) for key, tensor in planned.state.items() if key.endswith("lora_up"))
    # Everything as foreground would score 0.55.
    assert json.loads((tmp_path / "planned/metrics.json").read_text())["Dice@0.5"] > 0.85
    unseen = write_shapes(tmp_path / "unseen", 1, seed=1)
    labels = Predictor(tmp_path / "planned", precision="float32")(unseen / "images/000.png").labels
    assert np.mean(labels == (np.asarray(Image.open(unseen / "masks/000.png")) > 0)) > 0.85
