"""The config that needs only a folder of images and boxes."""

import mmengine
import numpy as np
import pytest
from mmengine.config import Config
from mmengine.registry import DefaultScope
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from sam_isa_plugins.checkpoints.safe_loading import load_file
from sam_isa_plugins.det import BoxDataset, BoxMetric, Detector
from sam_isa_plugins.engine import load_config
from sam_isa_plugins.errors import InputError
from support.detection import boxes_in, shrink_data, shrink_dino, write_roboflow
from support.seg import sam_isa

CONFIG = "isa-dino_vit-s_1xb2-36e_own-data"
FLIPPING = [dict(type="LoadAnnotations"), dict(type="RandomFlip", prob=1.0), dict(type="PackDetInputs")]


@pytest.fixture(autouse=True)
def mmdet_scope():
    with DefaultScope.overwrite_default_scope("mmdet"):
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("own_boxes")
    changes = {"data_root": str(write_roboflow(root / "parts")), "model.backbone.init_cfg": None, "log_level": "ERROR"}
    cfg = shrink_data(shrink_dino(load_config(CONFIG, changes)))
    Config(cfg.to_dict(), format_python_code=False).dump(root / "config.py")
    assert sam_isa("train", root / "config.py", "--work-dir", root / "run") == 0
    return root


def test_the_classes_come_from_the_data_and_test_and_predict_give_the_same_boxes(run, tmp_path):
    checkpoint = run / "run/epoch_1.pth"
    assert load_file(checkpoint)["meta"]["dataset_meta"]["classes"] == ("nut", "bolt")
    options = ["--tta", "--out", tmp_path / "all.pkl", "--show-dir", tmp_path / "shown", "--work-dir", tmp_path]
    assert sam_isa("test", run / "config.py", checkpoint, *options) == 0
    assert sorted(path.name for path in (tmp_path / "shown").iterdir()) == ["4.png", "5.png", "6.png"]
    tested = mmengine.load(tmp_path / "all.pkl")[0]["pred_instances"]
    found = Detector(checkpoint, precision="float32", tta=True)(run / "parts/valid/4.png").candidates
    np.testing.assert_allclose(found.boxes, tested["bboxes"], atol=0.5)


def test_the_inferencer_takes_the_classes_from_the_checkpoint(run):
    from mmdet.apis import DetInferencer

    model = DetInferencer(str(run / "config.py"), str(run / "run/epoch_1.pth"), device="cpu").model
    assert model.bbox_head.num_classes == 2 and model.dataset_meta["classes"] == ("nut", "bolt")


def test_boxes_keep_their_names_in_a_file_of_another_order_and_score_as_in_pycocotools(tmp_path):
    root = write_roboflow(tmp_path, order=("bolt", "nut"))
    dataset = BoxDataset(str(root), "val", metainfo=dict(classes=("washer", "nut", "bolt")), pipeline=FLIPPING[::2])
    metric, detections, random = BoxMetric(), [], np.random.default_rng(0)
    metric.dataset_meta = dataset.metainfo
    for index, packed in zip((4, 5, 6), dataset, strict=True):
        sample = packed["data_samples"].to_dict()
        boxes, labels = sample["gt_instances"]["bboxes"].tensor, sample["gt_instances"]["labels"]
        assert labels.tolist() == [1, 2][: len(boxes)] and boxes[:, :2].tolist() == [box[:2] for box in boxes_in(index)]
        boxes, scores = (
            boxes + boxes.new_tensor(random.normal(0, 1.5, boxes.shape)),
            boxes.new_tensor(random.random(len(boxes))),
        )
        metric.process(None, [{**sample, "pred_instances": dict(bboxes=boxes, labels=labels, scores=scores)}])
        for (left, top, right, bottom), label, score in zip(
            boxes.tolist(), labels.tolist(), scores.tolist(), strict=True
        ):
            detections.append(
                dict(image_id=index, category_id=3 - label, bbox=[left, top, right - left, bottom - top], score=score)
            )
    truth = COCO(str(root / "valid/_annotations.coco.json"))
    theirs = COCOeval(truth, truth.loadRes(detections), "bbox")
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    scores = metric.compute_metrics(metric.results)
    assert 0 < scores["box_AP_low"] <= scores["box_AP"] == pytest.approx(theirs.stats[0]) and scores["box_AP"] < 1


def test_a_class_that_keeps_to_one_side_is_never_mirrored(tmp_path):
    def first_box(name, indices, pipeline=FLIPPING):
        root = write_roboflow(tmp_path / name, (("train", indices), ("valid", [10])))
        return (
            BoxDataset(str(root), "train", pipeline=pipeline)[0]["data_samples"].gt_instances.bboxes.tensor[0].tolist()
        )

    assert first_box("both", [0, 1]) == [55, 4, 75, 22]
    assert first_box("left", [0, 4, 6]) == [5, 4, 25, 22]
    with pytest.raises(InputError, match="leave --tta out"):
        first_box("tta", [0, 4, 6], [dict(type="TestTimeAug", transforms=[FLIPPING[1:2], FLIPPING[2:]])])
