"""Prediction and export from a classifier's checkpoint, against mmpretrain's own Inferencer."""

import numpy as np
import pytest
import torch
from mmengine.registry import DefaultScope
from mmpretrain import ImageClassificationInferencer
from numpy.testing import assert_allclose

from sam_isa_plugins.cls import Classifier, ClassifierNetwork
from sam_isa_plugins.cls.export import export
from sam_isa_plugins.engine.config.stored_model import toolbox_of
from sam_isa_plugins.errors import DivergedError, ExportError, InputError
from sam_isa_plugins.inference import framing
from sam_isa_plugins.inference.onnx.classifier import OnnxClassifier
from support import classification as trees
from support.seg import scores_of

pytestmark = pytest.mark.cross_section
NAMES = ("cat", "dog", "=1+1")
PICTURES = [
    np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8) for shape in [(45, 70), (91, 33), (20, 20)]
]


def small_classifier():
    cfg = trees.tiny_config("isa-vit-small-p16_augreg_in1k", **{"model.head.num_classes": 3})
    cfg.data_preprocessor.update(mean=[90, 120, 150], num_classes=3)
    cfg.test_dataloader.dataset.pipeline[1].scale, cfg.test_dataloader.dataset.pipeline[2].crop_size = 37, 32
    return cfg


def with_changes(checkpoint, path, change):
    content = torch.load(checkpoint)
    change(content)
    torch.save(content, path)
    return path


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    cfg, path = small_classifier(), tmp_path_factory.mktemp("classifier") / "epoch_1.pth"
    with DefaultScope.overwrite_default_scope("mmpretrain"):
        trees.write_tiny_checkpoint(path, cfg)
    return with_changes(
        path, path, lambda file: file.update(meta=dict(cfg=cfg.pretty_text, dataset_meta=dict(classes=NAMES)))
    )


@pytest.fixture(scope="module")
def expected(checkpoint):
    """For the pictures, and for their mirror images."""
    with DefaultScope.overwrite_default_scope("mmpretrain"):
        inferencer = ImageClassificationInferencer(small_classifier(), str(checkpoint))
    views = [[picture[:, ::step, ::-1].copy() for picture in PICTURES] for step in (1, -1)]
    return np.array([[result["pred_scores"] for result in inferencer(images)] for images in views])


def test_a_checkpoint_alone_classifies_as_mmpretrain_does(checkpoint, expected):
    classifier = Classifier(checkpoint, precision="float32")
    assert toolbox_of(checkpoint) == "mmpretrain" and classifier.names == NAMES
    assert_allclose([classifier(picture) for picture in PICTURES], expected[0], atol=1e-6)
    averaging = Classifier(checkpoint, precision="float32", tta=True)
    assert_allclose([averaging(picture) for picture in PICTURES], expected.mean(0), atol=1e-6)
    assert np.abs(expected[0] - expected[1]).max() > 1e-3


def test_the_exported_file_equals_pytorch_at_batch_1_and_3(checkpoint, expected, tmp_path):
    assert export(checkpoint, tmp_path / "model.onnx")["error"] < 1e-3
    exported = OnnxClassifier(tmp_path / "model.onnx")
    assert exported.names == NAMES and str(tmp_path.parent).encode() not in (tmp_path / "model.onnx").read_bytes()
    assert_allclose(exported(PICTURES[1]), expected[0, 1], atol=1e-4)
    assert_allclose(exported.classify_batch(PICTURES), expected[0], atol=1e-4)


def test_a_file_that_differs_is_not_kept(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setitem(framing._FILTERS, "pillow bicubic", 0)  # Pillow's nearest neighbour
    with pytest.raises(ExportError, match="not kept"):
        export(checkpoint, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not hasattr(torch.compiler, "is_exporting"), reason="this torch.export has no free axes")
def test_torch_export_takes_any_batch(checkpoint):
    network = ClassifierNetwork(Classifier(checkpoint, precision="float32").model)
    images = torch.randint(0, 256, (3, 32, 32, 3), dtype=torch.uint8)
    program = torch.export.export(network, (images[:2],), dynamic_shapes=[{0: torch.export.Dim("batch")}]).module()
    for batch in (images[:1], images):
        torch.testing.assert_close(program(batch), network(batch))


def test_tta_scores_the_mean_of_both_views(checkpoint, expected, tmp_path):
    from PIL import Image

    (folder := tmp_path / "val" / trees.WNIDS[1]).mkdir(parents=True)
    Image.fromarray(PICTURES[2]).save(folder / "0.png")
    cfg = small_classifier()
    cfg.test_dataloader.dataset.data_root = str(tmp_path)
    cfg.test_dataloader.dataset.pipeline[1:3] = [dict(type="Resize", scale=32)]  # It commutes with the mirror.
    cfg.dump(tmp_path / "config.py")
    inferencer = ImageClassificationInferencer(cfg, str(checkpoint))
    views = [inferencer(PICTURES[2][:, ::step, ::-1].copy())[0]["pred_scores"][1] for step in (1, -1)]
    scores = scores_of(tmp_path, tmp_path / "config.py", checkpoint, "--tta", "--show-dir", tmp_path / "shown")
    assert scores["accuracy/cross_entropy"] == pytest.approx(-np.log(np.mean(views)), abs=2e-3)
    assert [path.name for path in (tmp_path / "shown").iterdir()] == ["0.png_0.png"]


def test_damaged_checkpoints_are_refused(checkpoint, tmp_path):
    def changed(change):
        return Classifier(with_changes(checkpoint, tmp_path / "changed.pth", change))

    with pytest.raises(InputError, match=r"changed\.pth does not fit.*missing \(head\.fc\.bias\)"):
        changed(lambda file: file["state_dict"].pop("head.fc.bias"))
    with pytest.raises(InputError, match="3 outputs, but its dataset named 2"):
        changed(lambda file: file["meta"].update(dataset_meta=dict(classes=NAMES[:2])))
    with pytest.raises(InputError, match=r"names 'os\.getcwd', which is not a registered type"):
        changed(lambda file: file["meta"].update(cfg=file["meta"]["cfg"].replace("ViTLinearHead", "os.getcwd")))
    with pytest.raises(DivergedError, match="NaN"):
        changed(lambda file: file["state_dict"]["head.fc.bias"].fill_(np.nan))(PICTURES[0])
