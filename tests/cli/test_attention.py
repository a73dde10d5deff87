import numpy as np
import pytest
import torch
from mmengine.registry import MODELS, init_default_scope
from PIL import Image

from sam_isa_plugins.engine.attention_views import Viewer
from sam_isa_plugins.engine.config.model_loading import trained_model
from sam_isa_plugins.report.attention_figures import attention_figure, score_histogram
from support import classification as trees
from support.detection import tiny_dino
from support.seg import sam_isa


def write_scene(path, shape=(256, 320)):
    path.parent.mkdir(exist_ok=True)
    pixels = trees.scene(np.eye(*shape, dtype=bool))
    Image.fromarray(pixels).save(path)
    return pixels


def test_a_figure_for_each_image_and_a_histogram_even_if_one_image_is_unreadable(tmp_path, capsys):
    cfg = trees.tiny_config()
    cfg.dump(tmp_path / "tiny.py")
    checkpoint = trees.write_tiny_checkpoint(tmp_path / "tiny.pth", cfg)
    for name in ("one/a.png", "two/a.png"):
        write_scene(tmp_path / name)
    (tmp_path / "one/broken.jpg").write_text("no picture")
    out = tmp_path / "one/figures"
    arguments = (tmp_path / "tiny.py", tmp_path / "one", tmp_path / "two/a.png", "--out", out)
    assert sam_isa("attention", *arguments) == 2
    assert "give a checkpoint" in capsys.readouterr().err
    for _ in range(2):  # The figures of the first run are no input for the second.
        assert sam_isa("attention", "--checkpoint", checkpoint, *arguments) == 1
        assert "broken.jpg" in capsys.readouterr().err
    assert {path.name for path in out.iterdir()} == {"a_attention.png", "a-2_attention.png", "histogram.png"}


def test_a_plain_and_an_inhibited_config_show_the_same_two_views_of_the_cropped_image(tmp_path):
    pixels = write_scene(tmp_path / "a.png")
    views = []
    for attention in ("softmax", "inhibited"):
        cfg = trees.tiny_config(**{"model.backbone.attention": attention})
        model = trained_model(cfg, trees.write_tiny_checkpoint(tmp_path / "tiny.pth", cfg))
        views.append(Viewer(cfg, model, 0.3)(tmp_path / "a.png"))
    (plain, switched_on), (switched_off, inhibited) = (pair.values() for pair in views)
    np.testing.assert_allclose(plain.attention.values, switched_off.attention.values, atol=1e-6)
    np.testing.assert_allclose(switched_on.attention.values, inhibited.attention.values, atol=1e-6)
    assert plain.attention.values.sum() == pytest.approx(1) and inhibited.attention.values.sum() < 0.99
    np.testing.assert_array_equal(plain.image, pixels[16:240, 48:272])
    assert plain.score_counts.total() == 2 * 196**2
    density, edges, _ = score_histogram({"plain": plain.score_counts}).axes[0].patches[0].get_data()
    assert density @ np.diff(edges) == pytest.approx(1)


def test_detections_are_drawn_in_the_frame_of_the_resized_image(tmp_path):
    write_scene(tmp_path / "a.png", (100, 240))  # The pipeline halves it.
    cfg = tiny_dino()
    cfg.test_dataloader.dataset.pipeline.insert(-1, dict(type="Pad", size=(128, 128)))
    init_default_scope("mmdet")
    torch.manual_seed(0)
    model = MODELS.build(cfg.model).eval()
    model.init_weights()  # mmdet leaves its level embedding as uninitialised memory until then.
    found = []
    model.register_forward_hook(lambda _, inputs, predictions: found.append(predictions[0].pred_instances))
    views = Viewer(cfg, model, score_threshold=0)(tmp_path / "a.png")
    view = views["inhibited"]
    assert view.image.shape == (50, 120, 3) and view.attention.values.shape == (4, 8)
    np.testing.assert_allclose(view.boxes, found[-1].bboxes / 2)
    assert all(caption[0].isalpha() for caption in view.box_captions)
    assert [len(panel.patches) for panel in attention_figure(views).axes[:3]] == [0, 3, 3]


def test_a_timm_backbone_with_registers_is_drawn_plain_and_inhibited(tmp_path):
    write_scene(tmp_path / "a.png")
    stock = dict(type="TIMMBackbone", model_name="vit_small_patch14_reg4_dinov2", img_size=224, embed_dim=12, depth=1)
    views = []
    for backbone in (stock, dict(type="inhibited", backbone=stock)):
        cfg = trees.tiny_config()
        cfg.model.backbone = backbone
        cfg.model.head = dict(type="VisionTransformerClsHead", num_classes=2, in_channels=12)
        init_default_scope(cfg.default_scope)
        torch.manual_seed(0)
        model = MODELS.build(cfg.model | dict(data_preprocessor=cfg.data_preprocessor)).eval()
        model.head.pre_logits = lambda features: features[-1][:, 0]
        views.append([view.attention for view in Viewer(cfg, model, 0.3)(tmp_path / "a.png").values()])
    for from_stock, from_converted in zip(*views, strict=True):
        assert from_stock.stride == 14 and from_stock.values.shape == (16, 16)
        np.testing.assert_allclose(from_stock.values, from_converted.values, atol=1e-7)
    assert views[0][1].values.sum() < 0.9 * views[0][0].values.sum()
