"""Prediction and export from a detector's checkpoint, against mmdet's own route."""

import copy
import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.config import Config
from mmengine.registry import MODELS, DefaultScope
from numpy.testing import assert_allclose
from PIL import Image

from sam_isa_plugins.det import Detector, DetectorNetwork
from sam_isa_plugins.det.export import export
from sam_isa_plugins.inference.detector import fuse_with_mirror_image
from sam_isa_plugins.inference.framing import pictures_to_check
from sam_isa_plugins.inference.onnx.detector import OnnxDetector
from sam_isa_plugins.io import Intensity
from sam_isa_plugins.io.objects import Objects
from support.detection import tiny_dino
from support.seg import sam_isa

pytestmark = pytest.mark.cross_section
PICTURES = pictures_to_check((50, 70), None, Intensity())
RESIZES = {"stretch": dict(scale=(88, 64), keep_ratio=False), "pad": dict(scale=(96, 64), keep_ratio=True)}


def write_checkpoint(path, fit):
    cfg = tiny_dino(
        **{"model.bbox_head.num_classes": 2, "model.test_cfg.max_per_img": 8, "model.decoder.num_layers": 1}
    )
    cfg.test_dataloader.dataset.pipeline[1].update(RESIZES[fit])
    cfg = Config(cfg.to_dict(), format_python_code=False)
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmdet"):
        state = MODELS.build(copy.deepcopy(cfg.model)).state_dict()
    for name, tensor in state.items():  # Many of them start at zero, and would hide a mistake.
        if "weight" in name:
            tensor += 0.05 * torch.randn_like(tensor)
        elif name == "level_embed":
            tensor.normal_()
    torch.save(dict(state_dict=state, meta=dict(cfg=cfg.pretty_text, dataset_meta=dict(classes=("cat", "dog")))), path)
    return cfg


@pytest.fixture(scope="module")
def stretching(tmp_path_factory):
    path = tmp_path_factory.mktemp("detector") / "epoch_1.pth"
    return path, write_checkpoint(path, "stretch")


def as_rows(objects):
    return np.column_stack([objects.classes, 100 * objects.scores, objects.boxes])


def test_a_checkpoint_alone_finds_what_mmdet_finds(stretching):
    from mmdet.apis import DetInferencer

    path, cfg = stretching
    inferencer = DetInferencer(cfg, str(path), device="cpu", palette="random", show_progress=False)
    (theirs,) = inferencer(PICTURES[0][..., ::-1].copy())["predictions"]
    expected = np.column_stack([np.add(theirs["labels"], 1), np.multiply(theirs["scores"], 100), theirs["bboxes"]])
    detector = Detector(path, precision="float32", threshold=float(np.mean(theirs["scores"][2:4])))
    prediction = detector(PICTURES[0])
    assert detector.classes.names == ("background", "cat", "dog")
    assert_allclose(as_rows(prediction.candidates), expected, atol=1e-3)
    assert_allclose(as_rows(prediction.objects), expected[:3], atol=1e-3)


def test_the_exported_file_equals_pytorch_at_batch_1_and_3(stretching, tmp_path):
    assert sam_isa("export", stretching[0], "--out", tmp_path / "model.onnx") == 0
    exported, detector = OnnxDetector(tmp_path / "model.onnx"), Detector(stretching[0], precision="float32")
    expected = [as_rows(detector.detect(picture)) for picture in PICTURES]
    assert_allclose(as_rows(exported(PICTURES[2]).candidates), expected[2], atol=0.02)
    assert_allclose([as_rows(found) for found in exported.detect_batch(PICTURES)], expected, atol=0.02)

    Image.fromarray(PICTURES[0]).save(tmp_path / "0.png")
    for index, model in enumerate([stretching[0], tmp_path / "model.onnx"]):
        out = tmp_path / str(index)
        assert (
            sam_isa("predict", model, tmp_path / "0.png", "--out", out, "--threshold", 1e-4, "--precision", "float32")
            == 0
        )
        written = json.loads(next((out / "coco").rglob("*.json")).read_text())["annotations"]
        assert_allclose([[100 * box["score"], *box["bbox"][:2]] for box in written], expected[0][:, 1:4], atol=0.1)
        assert len((out / "objects.csv").read_text().splitlines()) == 9 and any((out / "overlays").iterdir())


def test_images_that_keep_their_shape_are_exported_with_their_sizes(tmp_path):
    write_checkpoint(tmp_path / "epoch_1.pth", "pad")
    check = export(tmp_path / "epoch_1.pth", tmp_path / "model.onnx")
    assert check["changed"] == 0 and check["error"] < 1e-4
    inputs = OnnxDetector(tmp_path / "model.onnx").session.get_inputs()
    assert [(entry.name, entry.shape) for entry in inputs] == [
        ("images", ["batch", 96, 96, 3]),
        ("sizes", ["batch", 2]),
    ]


@pytest.mark.skipif(not hasattr(torch.compiler, "is_exporting"), reason="this torch.export has no free axes")
def test_torch_export_takes_any_batch(stretching):
    network = DetectorNetwork(Detector(stretching[0], precision="float32").model)
    images = torch.randint(0, 256, (3, 64, 80, 3), dtype=torch.uint8)
    program = torch.export.export(network, (images[:2],), dynamic_shapes=[{0: torch.export.Dim("batch")}]).module()
    for batch in (images[:1], images):
        torch.testing.assert_close(program(batch), network(batch), atol=1e-3, rtol=0)


def test_views_that_agree_are_averaged_and_a_box_in_one_view_loses_half_its_score():
    found = Objects.from_boxes((50, 100), [[10, 10, 30, 30], [60, 0, 70, 10]], [1, 2], [0.9, 0.5])
    mirrored = Objects.from_boxes((50, 100), [[30, 0, 40, 10], [66, 10, 86, 30]], [1, 1], [0.4, 0.3])
    expected = [[1, 60, 11, 10, 31, 30], [2, 25, 60, 0, 70, 10], [1, 20, 60, 0, 70, 10]]
    assert_allclose(as_rows(fuse_with_mirror_image(found, mirrored)), expected)


@given(st.integers(0, 6), st.integers(0, 99))
def test_a_detector_that_mirrors_exactly_is_unchanged_by_tta(count, seed):
    random = np.random.default_rng(seed)
    corners, scores = (
        np.sort(random.uniform(0, 20, (count, 2, 2)), 1).reshape(-1, 4),
        np.sort(random.random(count))[::-1],
    )
    mirrored = np.column_stack([20 - corners[:, 2], corners[:, 1], 20 - corners[:, 0], corners[:, 3]])
    found, other = (Objects.from_boxes((20, 20), boxes, 1, scores) for boxes in (corners, mirrored))
    assert_allclose(as_rows(fuse_with_mirror_image(found, other)), as_rows(found), atol=1e-9)
