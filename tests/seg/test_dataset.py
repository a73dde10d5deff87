import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mmengine.registry import DefaultScope
from PIL import Image

from sam_isa_plugins.engine import load_config
from sam_isa_plugins.engine.config.loading import SHIPPED_CONFIGS
from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import Sample
from sam_isa_plugins.io.splits import hold_out
from sam_isa_plugins.seg import MaskDataset, ReadImage, ReadMask
from support.annotations import write_coco_set, write_yolo_set
from support.pictures import MASK_FORMS, agree_off_the_edges, draw_labels
from support.sam import write_shapes

POLYP_TESTS = ["Kvasir", "CVC-ClinicDB", "CVC-ColonDB", "CVC-300", "ETIS-LaribPolypDB"]
DOWNLOADS = [
    ("CAMO/Images/Train", "CAMO/GT", ["camo-train"]),
    ("CAMO/Images/Test", "CAMO/GT", ["camo-test"]),
    ("COD10K-v3/Train/Image", "COD10K-v3/Train/GT_Object", ["COD10K-CAM-train", "COD10K-NonCAM-1"]),
    ("COD10K-v3/Test/Image", "COD10K-v3/Test/GT_Object", ["COD10K-CAM-test", "COD10K-NonCAM-2"]),
    ("CHAMELEON/Imgs", "CHAMELEON/GT", ["animal"]),
    ("ISTD_Dataset/train/train_A", "ISTD_Dataset/train/train_B", ["istd-train"]),
    ("ISTD_Dataset/test/test_A", "ISTD_Dataset/test/test_B", ["istd-test"]),
    (
        "SBU-shadow/SBUTrain4KRecoveredSmall/ShadowImages",
        "SBU-shadow/SBUTrain4KRecoveredSmall/ShadowMasks",
        ["sbu-train"],
    ),
    ("SBU-shadow/SBU-Test/ShadowImages", "SBU-shadow/SBU-Test/ShadowMasks", ["sbu-test"]),
    ("Kvasir-SEG/images", "Kvasir-SEG/masks", ["a", "b", "c"]),
    ("PraNet/TrainDataset/images", "PraNet/TrainDataset/masks", ["pranet-train"]),
    *((f"PraNet/TestDataset/{name}/images", f"PraNet/TestDataset/{name}/masks", [name]) for name in POLYP_TESTS),
]
EXPECTED = {
    "camouflage": (["COD10K-CAM-train", "camo-train"], ["animal", "camo-test", "COD10K-CAM-test"], 20),
    "istd": (["istd-train"], ["istd-test"], 90),
    "sbu": (["sbu-train"], ["sbu-test"], 90),
    "kvasir": (["b", "c"], ["a"], 120),  # sha256sum puts "0:a" first.
    "pranet": (["pranet-train"], POLYP_TESTS, 120),
}


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    root = tmp_path_factory.mktemp("downloads")
    for images, masks, stems in DOWNLOADS:
        for folder, suffix in ((images, "jpg"), (masks, "png")):
            (root / folder).mkdir(parents=True, exist_ok=True)
            for stem in stems:
                Image.new("L", (12, 10), 255).save(root / folder / f"{stem}.{suffix}")
    return root


def build(dataset):
    with DefaultScope.overwrite_default_scope("mmseg"):
        return MaskDataset(**{key: value for key, value in dataset.items() if key != "type"})


@pytest.mark.parametrize("config", sorted(path.stem for path in SHIPPED_CONFIGS.glob("sam_adapter/*4xb2*.py")))
def test_the_papers_configs_find_their_sets_under_one_root(downloads, config):
    size, name = re.fullmatch(r"sam-adapter_vit-(.)_4xb2-\d+e_(\w+)-1024x1024", config).groups()
    cfg = load_config(config, {"data_root": str(downloads)})
    train, test = build(cfg.train_dataloader.dataset), build(cfg.test_dataloader.dataset)
    stems = [[Path(part.get_data_info(i)["img_path"]).stem for i in range(len(part))] for part in (train, test)]
    assert (*stems, cfg.train_cfg.max_epochs) == EXPECTED[name]
    assert train[0]["inputs"].shape == (3, 1024, 1024)
    assert (train[0]["data_samples"].gt_sem_seg.data == 1).all()
    assert test[0]["data_samples"].gt_sem_seg.shape == (10, 12)
    arch = {"b": "base", "l": "large", "h": "huge"}[size]
    assert cfg.model.backbone.arch == arch
    assert cfg.model.backbone.base == cfg.model.decode_head.base == f"hf://facebook/sam-vit-{arch}"
    assert "save_best" not in cfg.default_hooks.checkpoint


def test_the_environment_moves_the_root_too(monkeypatch):
    monkeypatch.setenv("DATA_ROOT", "/datasets")
    cfg = load_config("sam-adapter_vit-h_4xb2-20e_camouflage-1024x1024")
    assert cfg.train_dataloader.dataset.data_root == cfg.test_dataloader.dataset.data_root == "/datasets"


def test_gaps_are_errors_that_name_the_files(tmp_path):
    with pytest.raises(InputError, match="absent: no such folder"):
        MaskDataset(str(tmp_path / "absent"))
    write_shapes(tmp_path, 3)
    (tmp_path / "masks/001.png").unlink()
    with pytest.raises(InputError, match=r"no mask .* for 001\.png"):
        MaskDataset(str(tmp_path))


def test_a_misnamed_yolo_file_is_an_error_unless_it_is_skipped(tmp_path):
    write_yolo_set(tmp_path)
    (tmp_path / "train/labels/p01.txt").rename(tmp_path / "train/labels/p_01.txt")
    with pytest.raises(InputError, match=r"p_01\.txt.*skip_unused_labels=True"):
        MaskDataset(str(tmp_path))
    assert len(MaskDataset(str(tmp_path), skip_unused_labels=True, skip_unlabelled=True)) == 2


@given(st.integers(2, 60), st.floats(0.01, 0.99), st.integers(0, 9))
def test_a_holdout_divides_the_pairs_whatever_their_order(count, share, seed):
    pairs = [Sample(Path(f"{index}.jpg"), Path(f"{index}.png")) for index in range(count)]
    train, val = hold_out(pairs, "train", share, seed), hold_out(pairs[::-1], "val", share, seed)
    assert train and val and abs(len(val) - share * count) <= 1
    assert len(train) + len(val) == count and {*train, *val} == set(pairs)


def test_annotation_files_give_every_split_the_same_classes(tmp_path):
    truth = write_coco_set(tmp_path / "train")
    write_coco_set(tmp_path / "valid", labels=["wall"])
    train, val = (
        MaskDataset(str(tmp_path), split=split, pipeline=[ReadImage(), ReadMask()]) for split in ("train", "val")
    )
    assert train.metainfo["classes"] == val.metainfo["classes"] == ("background", "window", "wall")
    np.testing.assert_array_equal(train[0]["gt_seg_map"], truth)
    assert set(np.unique(val[0]["gt_seg_map"])) == {0, 2}


def test_real_tiffs_and_smaller_masks_come_through_the_pipeline(real_data):
    steps = [ReadImage(), ReadMask()]
    clinic = MaskDataset(str(real_data / "CVC-ClinicDB"), pipeline=steps)[0]
    expected = np.array(Image.open(real_data / "CVC-ClinicDB/expected-rgb/1.png"))
    np.testing.assert_array_equal(clinic["img"][..., ::-1], expected)
    smaller = MaskDataset(str(real_data / "smaller-masks"), pipeline=steps)[0]
    stored = np.array(Image.open(real_data / "smaller-masks/masks/15.png").convert("L")) > 128
    assert smaller["gt_seg_map"].shape == smaller["img"].shape[:2] != stored.shape
    assert smaller["gt_seg_map"].mean() == pytest.approx(stored.mean(), abs=0.005)


def test_every_form_of_mask_reaches_the_pipeline_as_its_labels(tmp_path):
    labels = draw_labels()
    for folder in ("Images", "GT"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / ".DS_Store").write_text("")
    for index, write in enumerate(MASK_FORMS.values()):
        write(tmp_path / "GT" / f"снимок {index}_mask", labels)
        Image.new("CMYK", labels.shape[::-1]).save(tmp_path / "Images" / f"снимок {index}.JPG")
    dataset = MaskDataset(str(tmp_path), pipeline=[ReadImage(), ReadMask()])
    assert len(dataset) == len(MASK_FORMS)
    for index in range(len(dataset)):
        assert agree_off_the_edges(dataset[index]["gt_seg_map"], labels), dataset[index]["seg_map_path"]
