import json

import numpy as np
import pytest
import torch
from mmengine.evaluator import Evaluator

from sam_isa_plugins.cls.datasets import CocoObjects, ImageNetS, ImageNetSegmentation
from sam_isa_plugins.cls.metrics import AoOMetric
from sam_isa_plugins.engine import build_runner
from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models.attention_maps import AttentionRecorder
from support import classification as trees
from support.seg import forget_runners


@pytest.fixture
def pipeline():
    return trees.small_config().test_pipeline


def agreement(item):
    """In a scene the red channel is the mask, so the two must still agree after the pipeline."""
    return ((item["inputs"][2].numpy() > 127) == item["data_samples"].object_mask).mean()


def test_imagenet_s_pairs_by_stem_and_its_mask_follows_the_resize_and_crop(tmp_path, pipeline):
    ids = np.zeros((512, 768), int)  # Halved to 256 × 384, then cropped from row 16 and column 80.
    ids[100:200, 200:300], ids[100:200, 300:400], ids[300:400, 500:700] = 7, 512, 1000
    (item,) = ImageNetS(trees.write_imagenet_s(tmp_path, ids), pipeline)
    objects, valid = np.zeros((224, 224), bool), np.ones((224, 224), bool)
    objects[34:84, 20:120], valid[134:184, 170:] = True, False
    np.testing.assert_array_equal(item["data_samples"].object_mask, objects)
    np.testing.assert_array_equal(item["data_samples"].valid_mask, valid)
    assert agreement(item) > 0.999
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match=r"a.png has no image in .*empty"):
        ImageNetS(tmp_path, pipeline, image_root=tmp_path / "empty")


def test_imagenet_segmentation_is_transposed_and_stretched(tmp_path, pipeline):
    mask = np.zeros((112, 448), bool)
    mask[:10, 100:300] = True
    item = ImageNetSegmentation(trees.write_gtsegs(tmp_path, [~mask, mask]), pipeline)[1]
    expected = np.zeros((224, 224), bool)
    expected[:20, 50:150] = True
    np.testing.assert_array_equal(item["data_samples"].object_mask, expected)
    assert agreement(item) > 0.999
    (tmp_path / "gtsegs_ijcv.mat").write_text("<html>")
    with pytest.raises(InputError, match=r"gtsegs_ijcv.mat: not a MATLAB"):
        ImageNetSegmentation(tmp_path, pipeline)


def test_coco_masks_are_the_union_of_polygons_and_crowds(tmp_path, pipeline):
    file = trees.write_coco_objects(tmp_path, [(48, 16, 58, 36)]) / "annotations/instances_val2017.json"
    content = json.loads(file.read_text())
    crowd = dict(size=[256, 320], counts=[256 * 100, 256 * 3, 256 * 217])  # Columns 100 to 102.
    content["annotations"].append(dict(id=9, image_id=0, category_id=2, iscrowd=1, segmentation=crowd))
    file.write_text(json.dumps(content))
    expected = np.zeros((224, 224), bool)
    expected[:, 52:55] = True
    only_cats = CocoObjects(tmp_path, pipeline, categories=["cat"])
    np.testing.assert_array_equal(only_cats[0]["data_samples"].object_mask, expected)
    expected[:20, :10] = True
    np.testing.assert_array_equal(CocoObjects(tmp_path, pipeline)[0]["data_samples"].object_mask, expected)


def test_a_transform_that_the_mask_cannot_follow_is_refused(tmp_path, pipeline):
    with pytest.raises(InputError, match="RandomFlip"):
        CocoObjects(trees.write_coco_objects(tmp_path, [None]), [dict(type="RandomFlip", prob=0.5), *pipeline])


def test_scores_of_worked_examples():
    def sample(attention, columns):
        mask = np.zeros((2, 64), bool)
        mask[:, columns] = True
        attention_map = np.tile(np.repeat(attention, 16), (2, 1))
        return dict(attention_map=attention_map, attention_stride=1, object_mask=mask, valid_mask=np.ones_like(mask))

    samples = [
        sample([4, 1, 0, 0], slice(0, 16)),
        sample([4, 1, 0, 0], slice(16, 48)),
        sample([0, 0, 0, 0], slice(0, 16)),
        sample([4, 1, 0, 0], slice(0, 0)),
    ]
    # r is (1, 1/4, 0, 0), with mean 5/16. In quarters, the first image is all right. The second has one false
    # positive and two misses; its scores rank as 1, 1, 1 (one right), 3/4 (wrong), 1/4 (right), 0, 0, 0 (two right).
    assert Evaluator(AoOMetric()).offline_evaluate(samples) == pytest.approx(
        {
            "focus/AoO": (4 / 5 + 1 / 5) / 2,
            "focus/chance": (1 / 4 + 1 / 2) / 2,
            "focus/pointing_game": 1 / 2,
            "focus/pixel_accuracy": 5 / 8,
            "focus/mIoU": (1 / 4 + 4 / 7) / 2,
            "focus/mAP": (1 + (1 / 3 + 2 / 5 + 2 * 4 / 8) / 4) / 2,
            "focus/images": 2,
            "focus/no_attention": 1,
            "focus/no_object": 1,
        }
    )


@pytest.mark.cross_section
@pytest.mark.parametrize("attention", ["softmax", "inhibited", "differential"])
def test_naming_the_metric_is_enough_and_nothing_is_left_recording(tmp_path, attention):
    root = trees.write_coco_objects(tmp_path / "coco", [(48, 16, 112, 128), None, (160, 128, 272, 240)])
    cfg = trees.tiny_config(work_dir=str(tmp_path), **{"model.backbone.attention": attention})
    cfg.test_dataloader.dataset.update(type="CocoObjects", data_root=str(root))
    cfg.test_evaluator = dict(type="AoOMetric")
    cfg.load_from = trees.write_tiny_checkpoint(tmp_path / "tiny.pth", cfg)
    forget_runners()
    runner = build_runner(cfg)
    scores = runner.test()
    assert not any(module._forward_pre_hooks or module._forward_hooks for module in runner.model.modules())

    recorder, shares = AttentionRecorder(runner.model.backbone), []
    for index, cells in ((0, np.s_[:7, :4]), (2, np.s_[7:, 7:])):
        with torch.no_grad():
            runner.model.test_step({"inputs": runner.test_dataloader.dataset[index]["inputs"][None]})
        values = recorder.take().map(0, (224, 224)).values
        shares.append(values[cells].sum() / values.sum())
    assert scores["focus/AoO"] == pytest.approx(np.mean(shares), abs=1e-5)
    assert (scores["focus/chance"], scores["focus/no_object"]) == (pytest.approx((28 + 49) / 392), 1)
