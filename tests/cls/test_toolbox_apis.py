"""mmpretrain's own ways to a model: `get_model`, `list_models` and the Inferencer."""

import numpy as np
import pytest
import torch
from mmpretrain import ImageClassificationInferencer, get_model, list_models
from torch.testing import assert_close

import sam_isa_plugins.cls  # noqa: F401 (it registers our metafile)
from sam_isa_plugins.engine.config.loading import SHIPPED_CONFIGS
from support import classification as trees


@pytest.fixture
def named(tmp_path):
    """A config that names weights for its backbone and its head, and those weights."""
    cfg = trees.tiny_config("isa-vit-small-p16_augreg_in1k")
    weights = trees.write_tiny_checkpoint(tmp_path / "weights.pth", cfg)
    cfg.model.backbone.init_cfg.checkpoint = cfg.model.head.init_cfg.checkpoint = weights
    return cfg, torch.load(weights)["state_dict"]


def test_the_weights_that_a_config_names_are_loaded(named):
    cfg, state = named
    assert_close(dict(get_model(cfg).state_dict()), dict(state))
    image = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    given = ImageClassificationInferencer(cfg, pretrained=cfg.model.head.init_cfg.checkpoint)
    by_config = ImageClassificationInferencer(cfg)
    assert_close(by_config(image)[0]["pred_scores"], given(image)[0]["pred_scores"])


def test_a_checkpoint_wins_over_them_and_so_does_load_from(named, tmp_path):
    cfg, state = named
    state["head.fc.bias"] += 1
    torch.save(state, tmp_path / "trained.pth")
    assert_close(dict(get_model(cfg, str(tmp_path / "trained.pth")).state_dict()), dict(state))
    cfg.load_from = str(tmp_path / "trained.pth")
    assert_close(dict(get_model(cfg).state_dict()), dict(state))


def test_every_shipped_classifier_is_listed_and_built_by_its_name():
    assert {path.stem for path in SHIPPED_CONFIGS.glob("isa/*.py")} <= set(list_models())
    small = dict(backbone=dict(arch="tiny", out_indices=0), head=dict(in_channels=192))
    with pytest.warns(UserWarning, match="its predictions are random"):
        model = get_model("signed-isa-vit-small-p16_8xb128-300e_in1k", **small)
    assert model.backbone.blocks[0].attn.rule.rectify is False
