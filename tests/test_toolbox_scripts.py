"""Our configs under the toolboxes' own tools/train.py and test.py, which know nothing of us but `custom_imports`."""

import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import classification as trees
from support.detection import tiny_dino, write_coco
from support.seg import COMPILED_MMCV, ROOT, finish, last_validation, start, weights_in
from support.shrinking import write_ade20k

pytestmark = pytest.mark.cross_section


def train_and_test(toolbox, config, checkpoint):
    """What test.py prints."""
    tools = Path(find_spec(toolbox).origin).parent / ".mim/tools"
    finish(start(sys.executable, tools / "train.py", config, "--work-dir", checkpoint.parent))
    return finish(start(sys.executable, tools / "test.py", config, checkpoint, "--work-dir", checkpoint.parent))


def test_mmsegs_scripts_train_and_test_like_ours(tiny_run, tmp_path):
    printed = train_and_test("mmseg", tiny_run.config, tmp_path / "epoch_3.pth")
    assert weights_in(tmp_path / "epoch_3.pth").keys() == weights_in(tiny_run.checkpoint).keys()
    assert f"Sm: {last_validation(tmp_path)['Sm']:.4f}" in printed


@pytest.mark.skipif(not COMPILED_MMCV, reason="mmdet's test.py needs compiled mmcv before it reads a config")
def test_mmdets_scripts_train_isa_dino_and_report_aodo(tmp_path):
    cfg = tiny_dino(write_coco(tmp_path / "coco", count=3))
    cfg.val_evaluator[1].score_thr = cfg.test_evaluator[1].score_thr = 0
    cfg.dump(tmp_path / "dino.py")
    printed = train_and_test("mmdet", tmp_path / "dino.py", tmp_path / "epoch_1.pth")
    assert f"focus/AoDO: {last_validation(tmp_path, 'focus/AoDO')['focus/AoDO']:.4f}" in printed


def test_mmpretrains_scripts_train_isa_vit_and_report_aoo(tmp_path):
    for split in ("train", "val"):
        trees.write_classes(tmp_path / "in1k" / split, [(trees.GOLDFISH, trees.GOLDFISH)] * 4)
    coco = trees.write_coco_objects(tmp_path / "coco", [(48, 16, 112, 128)])
    cfg = trees.tiny_config(data_root=str(tmp_path / "in1k"), log_level="INFO", **{"train_cfg.max_epochs": 1})
    for part in ("val", "test"):
        cfg[f"{part}_dataloader"].dataset.update(type="CocoObjects", data_root=str(coco))
        cfg[f"{part}_evaluator"] = dict(type="AoOMetric")
    cfg.dump(tmp_path / "vit.py")
    printed = train_and_test("mmpretrain", tmp_path / "vit.py", tmp_path / "epoch_1.pth")
    assert f"focus/AoO: {last_validation(tmp_path, 'focus/AoO')['focus/AoO']:.4f}" in printed


def test_mmsegs_train_script_reads_an_example_over_its_own_recipe(tmp_path):
    (example,) = ROOT.glob("projects/inhibited_segformer/*.py")
    options = [f"train_dataloader.dataset.data_root={write_ade20k(tmp_path)}", "model.backbone.init_cfg=None"]
    options += ["train_dataloader.num_workers=0", "train_dataloader.persistent_workers=False"]
    options += ["train_dataloader.dataset.pipeline.3.crop_size=(64,64)", "model.data_preprocessor.size=(64,64)"]
    options += ["train_cfg.max_iters=1", "val_cfg=None", "val_dataloader=None", "val_evaluator=None"]
    train = Path(find_spec("mmseg").origin).parent / ".mim/tools/train.py"
    finish(start(sys.executable, train, example, "--work-dir", tmp_path, "--cfg-options", *options))
    assert sum(key.endswith(".alpha") for key in weights_in(tmp_path / "iter_1.pth")) == 8  # MiT-B0's layers.


def test_spawned_workers_can_load_mmdets_data(tmp_path):
    cfg = tiny_dino(write_coco(tmp_path / "coco", count=2), **{"env_cfg.mp_cfg.mp_start_method": "spawn"})
    cfg.train_dataloader.num_workers = 1
    cfg.dump(tmp_path / "dino.py")
    finish(
        start(sys.executable, ROOT / "tools/train.py", tmp_path / "dino.py", "--work-dir", tmp_path, "--no-validate")
    )
    assert (tmp_path / "epoch_1.pth").is_file()
