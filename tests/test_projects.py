"""The examples in projects/, on small images and with fewer layers, but wired as they ship."""

import subprocess
import sys
from pathlib import Path

import mmengine
import numpy as np
import pytest
import torch
from mmengine.registry import MODELS
from PIL import Image

from sam_isa_plugins.engine import build_runner, load_config
from sam_isa_plugins.engine.config.evaluation_options import dump_predictions
from sam_isa_plugins.engine.config.loading import nested_dicts
from sam_isa_plugins.models.isa.rules import InhibitedRule
from support.detection import write_coco
from support.sam import write_shapes
from support.shrinking import pretrained_parts, shrink, write_ade20k

ROOT = Path(__file__).parents[1]
EXAMPLES = {path.stem: path for path in sorted(ROOT.glob("projects/*/*.py"))}
DETECTORS = [name for name in EXAMPLES if name.endswith("_coco")]
STOCK_SWIN = "mask-rcnn_swin-t_8xb2-12e_coco"


def write_data(name, root):
    if name in DETECTORS:
        return write_coco(root, count=3)
    return write_ade20k(root) if "ade20k" in name else write_shapes(root / "shapes", 2).parent


def shrunk(name, folder, sam_base=None):
    cfg = shrink(load_config(EXAMPLES[name], {"data_root": str(write_data(name, folder / "data"))}), sam_base)
    cfg.work_dir = str(folder)
    cfg.train_cfg = dict(type="IterBasedTrainLoop", max_iters=1, val_begin=2)
    cfg.default_hooks.checkpoint = None
    for part in pretrained_parts(cfg):
        del part["init_cfg"]
    for part in nested_dicts(cfg):
        if part.get("type") == "MaskDataset":
            part.update(sets=["shapes"], split="train")
        if "ade20k" in name and "num_classes" in part:
            part.update(num_classes=3)  # Those that are drawn, so that an untrained head gets some pixels right.
    return cfg


def take_a_step_and_test(cfg):
    runner = build_runner(cfg)
    return runner.train(), runner.test()


def labels_and_mask(prediction):
    return prediction["pred_sem_seg"]["data"][0].numpy(), np.array(Image.open(prediction["seg_map_path"]))


def share_in_boxes(prediction):
    y, x = np.indices(prediction["ori_shape"]) + 0.5
    boxes = prediction["pred_instances"]["bboxes"].tolist()
    return np.any([(left < x) & (x < right) & (top < y) & (y < bottom) for left, top, right, bottom in boxes], 0).mean()


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.cross_section] * ("inhibited" in name)) for name in EXAMPLES]
)
def test_every_example_takes_a_step_and_predicts(name, tmp_path, tiny_base):
    cfg = shrunk(name, tmp_path, tiny_base)
    dump_predictions(cfg, tmp_path / "all.pkl")
    if name in DETECTORS:
        cfg.test_evaluator[-1]["type"] = "DumpResults"  # mmdet's own would encode the masks.
    model, scores = take_a_step_and_test(cfg)
    predictions = mmengine.load(tmp_path / "all.pkl")

    alphas = [rule.alpha for rule in model.modules() if isinstance(rule, InhibitedRule) and rule.alpha.requires_grad]
    assert bool(alphas) == (name != STOCK_SWIN)
    assert all(alpha.item() != 1 for alpha in alphas)
    assert all(parameter.isfinite().all() for parameter in model.parameters())
    if name in DETECTORS:
        assert {"coco/bbox_mAP", "coco/segm_mAP"} <= scores.keys() and scores["focus/left_out"] == 0
        assert scores["focus/chance"] == pytest.approx(np.mean(list(map(share_in_boxes, predictions))), abs=0.02)
        assert scores["focus/AoDO"] != pytest.approx(scores["focus/chance"], abs=1e-6)  # As flat attention would.
    elif "ade20k" in name:
        hits = [(labels + 1 == mask).ravel() for labels, mask in map(labels_and_mask, predictions)]
        assert scores["aAcc"] == pytest.approx(100 * np.concatenate(hits).mean(), abs=0.01) and scores["aAcc"] > 0
    else:
        ious = [
            (labels & (mask > 0)).sum() / (labels | (mask > 0)).sum()
            for labels, mask in map(labels_and_mask, predictions)
        ]
        assert scores["IoU@0.5"] == pytest.approx(np.mean(ious), abs=0.01) and scores["IoU@0.5"] > 0


def test_the_mmdet_examples_need_neither_mmseg_nor_mmpretrain(tmp_path):
    script = f"""
import sys
sys.modules["mmseg"] = sys.modules["mmpretrain"] = None
sys.path.insert(0, {str(ROOT / "tests")!r})
from test_projects import *
for name in set(DETECTORS) - {{STOCK_SWIN}}:  # The inhibited config includes the stock one.
    print("AoDO of", name, take_a_step_and_test(shrunk(name, Path(sys.argv[1], name)))[1]["focus/AoDO"])
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    assert done.stdout.count("AoDO of") == 2


def test_isa_adds_only_alpha_to_what_sam_adapter_trains(tmp_path, tiny_base):
    cfg = shrunk(next(name for name in EXAMPLES if name.startswith("sam-adapter")), tmp_path, tiny_base)
    with_isa, without = (
        {name for name, parameter in MODELS.build(config).named_parameters() if parameter.requires_grad}
        for config in (cfg.model.backbone, {**cfg.model.backbone, "attention": "softmax"})
    )
    assert with_isa == without | {"blocks.0.attn.rule.alpha", "blocks.1.attn.rule.alpha"}


@pytest.mark.parametrize("name", [name for name in EXAMPLES if "_isa-vit-s_" in name])
def test_the_vit_examples_fit_their_weights_and_decay_by_layer(name, hub, tmp_path):
    cfg = load_config(EXAMPLES[name], {"work_dir": str(tmp_path)})
    hub(cfg.weights.checkpoint.removeprefix("hf://"))
    runner = build_runner(cfg)
    backbone = runner.model.backbone
    runner.model.init_weights()  # Refuses weights of another shape or normalisation.
    optimizer = runner.build_optim_wrapper(cfg.optim_wrapper).optimizer
    rates = {parameter: group["lr"] for group in optimizer.param_groups for parameter in group["params"]}

    assert isinstance(optimizer, torch.optim.AdamW) and backbone.input_normalisation.std == [127.5] * 3
    by_layer = [rates[block.attn.qkv.weight] for block in backbone.blocks]
    assert by_layer == sorted(set(by_layer)) and by_layer[-1] < rates[next(runner.model.neck.parameters())]
