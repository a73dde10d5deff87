"""The config that needs only a folder for each class."""

import csv
import shutil

import pytest
from mmpretrain import get_model

from sam_isa_plugins.checkpoints.safe_loading import load_file
from sam_isa_plugins.cls.metrics import ClassAccuracy
from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io.class_folders import read_class_folders
from support.classification import tiny_config, write_blotches, write_colours
from support.seg import last_validation, sam_isa, scores_of

CONFIG = "isa-vit-small-p16_augreg_1xb16-5e_own-data"


def read(root, *files, **options):
    for file in files:
        write_blotches(root / file)
    return read_class_folders(root, **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("own_classes")
    changes = {"input_size": 32, "model.backbone.init_cfg": None, "optim_wrapper.optimizer.lr": 2e-3}
    changes["model.backbone.out_type"] = "avg_featmap"  # From random weights, it learns in fewer steps.
    cfg = tiny_config(CONFIG, data_root=str(write_colours(root / "colours")), **changes)
    cfg.train_cfg.update(max_epochs=2, val_interval=2)
    cfg.dump(root / "config.py")
    assert sam_isa("train", root / "config.py", "--work-dir", root / "run") == 0
    return root


def test_it_learns_the_classes_of_the_folders_and_is_tested_on_what_it_held_out(run, tmp_path):
    meta = load_file(run / "run/epoch_2.pth")["meta"]["dataset_meta"]
    assert meta["classes"] == ("blue", "green", "red") and (len(meta["seen"]), len(meta["held_out"])) == (18, 3)
    scores = scores_of(tmp_path, run / "config.py", run / "run/epoch_2.pth")
    assert scores == pytest.approx(last_validation(run / "run", "accuracy/top1"))
    assert scores["accuracy/balanced"] == scores["accuracy/top1.green"] == 100
    assert get_model(str(run / "config.py"), str(run / "run/epoch_2.pth")).head.fc.out_features == 3


def test_a_class_is_its_name_in_another_set(run, tmp_path, capsys):
    def arguments(folder):
        return run / "config.py", run / "run/epoch_2.pth", "--cfg-options", f"data_root={folder}"

    scores = scores_of(tmp_path, *arguments(write_colours(tmp_path / "two", 3, ["red", "green"]).parent / "two"))
    assert (scores["accuracy/top1.red"], scores["accuracy/top1.green"]) == (100, 100)
    other = write_colours(tmp_path / "other", 3, ["blue", "green", "grey"])
    assert sam_isa("test", *arguments(other), "--work-dir", tmp_path) == 2
    assert "It knows the classes blue, green, red, and the data also has grey" in capsys.readouterr().err


def test_a_later_run_validates_on_nothing_that_the_model_has_seen(run, tmp_path):
    shutil.copytree(run / "colours", tmp_path / "more/colours")
    for path in list((tmp_path / "more").rglob("*.png")):  # New names would draw another split.
        path.rename(path.with_stem(f"renamed-{path.stem}"))
    options = [f"data_root={tmp_path / 'more'}", "train_cfg.max_epochs=3", "train_cfg.val_interval=9"]
    resuming = ["--work-dir", tmp_path / "run", "--resume", run / "run/epoch_2.pth"]
    assert sam_isa("train", run / "config.py", *resuming, "--cfg-options", *options) == 0
    before, after = (
        load_file(path)["meta"]["dataset_meta"] for path in (run / "run/epoch_2.pth", tmp_path / "run/epoch_3.pth")
    )
    assert (after["seen"], after["held_out"]) == (before["seen"], before["held_out"])


def test_predict_and_export_take_its_checkpoint(run, tmp_path):
    assert sam_isa("export", run / "run/epoch_2.pth", "--out", tmp_path / "model.onnx") == 0
    for index, model in enumerate([run / "run/epoch_2.pth", tmp_path / "model.onnx"]):
        assert sam_isa("predict", model, run / "colours", "--out", tmp_path / str(index), "--tta") == 0
        rows = list(csv.DictReader((tmp_path / f"{index}/images.csv").read_text(encoding="utf-8-sig").splitlines()))
        assert len(rows) == 21 and all(f"{row['class']}/" in row["image"] for row in rows)


def test_every_file_is_used_or_named(tmp_path):
    (tmp_path / "notes.txt").write_text("")
    files = [
        f"{split}/{name}/{index}.png"
        for split in ("train", "Valid", "my_test/my_test")
        for name in "ab"
        for index in "01"
    ]
    found = read(tmp_path, *files, "cover.png", "train/loose.png", "extra/a/0.png")
    assert {split: len(samples) for split, samples in found.splits.items()} == dict(train=4, val=4, test=4)
    assert not found.is_drawn and found.ledger.summary() == "16 files: 12 used, 4 left out"
    reasons = {item.path.name: reason.text for item, reason in found.ledger.left_out.items()}
    assert reasons.keys() == {"notes.txt", "cover.png", "loose.png", "0.png"}
    assert (reasons["loose.png"], reasons["0.png"]) == ("in no class's folder", "beside the folders of the splits")


def test_a_class_that_is_not_trained_on_is_refused(tmp_path):
    with pytest.raises(InputError, match="val/dogs: no training image is of the class dogs"):
        read(tmp_path, "train/cat/0.png", "train/dog/0.png", "val/Cat/0.png", "val/dogs/0.png")


def test_classes_may_be_numbered_or_called_train(tmp_path):
    found = read(tmp_path, *(f"{name}/{index}.png" for name in ("0", "1", "train") for index in range(4)))
    for split in ("train", "val"):
        assert {found.classes[sample] for sample in found.splits[split]} == {"0", "1", "train"}


@pytest.mark.parametrize(("name", "options"), [("{0}/p{1}/{2}.png", {}), ("{0}/p{1}_{2}.png", dict(group=r"p\d"))])
def test_a_patient_stays_on_one_side_even_in_two_classes(tmp_path, name, options):
    files = [
        name.format(kind, patient, index) for kind in ("benign", "malignant") for patient in range(5) for index in "ab"
    ]
    found = read(tmp_path, *files, **options)
    train, val = ({sample.group for sample in found.splits[split]} for split in ("train", "val"))
    assert len(val) == 1 and len(train) == 4 and not train & val


def test_copies_are_kept_together_or_named(tmp_path):
    read(tmp_path, *(f"{split}/{name}/0.png" for split in ("train", "val") for name in "ab"))
    shutil.copy(tmp_path / "train/a/0.png", tmp_path / "val/a/copy.png")
    assert [(one.image.name, original.image.name) for one, original in read(tmp_path).leaks] == [("copy.png", "0.png")]
    shutil.copy(tmp_path / "train/a/0.png", tmp_path / "train/b/copy.png")
    with pytest.raises(InputError, match=r"a/0\.png and .*b/copy\.png are the same image in two classes"):
        read(tmp_path)


def test_what_is_no_set_of_classes_is_one_line(run, tmp_path, capsys):
    write_blotches(tmp_path / "flat/0.png")
    write_colours(tmp_path / "one", 3, ["red"])
    (write_colours(tmp_path / "damaged", 2) / "red/1.png").write_bytes(b"\x89PNG")
    causes = {
        "absent": "no such folder",
        "flat": "no folders of images",
        "one": "only the class red",
        "damaged": "red/1.png",
    }
    for name, cause in causes.items():
        assert (
            sam_isa("train", CONFIG, "--work-dir", tmp_path / "run", "--cfg-options", f"data_root={tmp_path / name}")
            == 2
        )
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_always_naming_the_commonest_class_scores_a_half():
    import torch

    metric = ClassAccuracy()
    metric.dataset_meta = dict(classes=("good", "cracked"))
    metric.process(None, [dict(pred_score=torch.tensor([0.9, 0.1]), gt_label=label) for label in [0] * 9 + [1]])
    scores = metric.compute_metrics(metric.results)
    assert (scores["top1"], scores["balanced"], scores["top1.good"], scores["top1.cracked"]) == (90, 50, 100, 0)
