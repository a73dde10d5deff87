import json
import math
import shutil
from statistics import fmean

import pytest

from sam_isa_plugins.cls.corruptions import ALEXNET, IMAGENET_C, IMAGENET_C_BAR
from sam_isa_plugins.cls.robustness import evaluation
from support import classification as trees
from support.classification import CARTON, GOLDFISH, RED_OF, TIGER_SHARK, WHITE_SHARK
from support.seg import sam_isa

# Under the watermark, whatever looks like a goldfish or a white shark looks like a carton.
IMAGENET = [
    (GOLDFISH, GOLDFISH),
    (WHITE_SHARK, WHITE_SHARK),
    (TIGER_SHARK, TIGER_SHARK),
    (CARTON, GOLDFISH),
    (CARTON, TIGER_SHARK),
]
# Among ImageNet-R's classes, the nearest to a carton is the white shark.
RENDITIONS = [(WHITE_SHARK, CARTON), (GOLDFISH, GOLDFISH), (GOLDFISH, WHITE_SHARK), (WHITE_SHARK, WHITE_SHARK)]
BIRDS = [(0, 2, 0, 0), (0, 2, 1, 0), (0, 2, 1, 200), (1, 2, 0, 0), (1, 2, 1, 200), (1, 0, 1, 0), (1, 1, 1, 0)]
WRONG_OF_FIVE = {name: 3 + index % 3 for index, name in enumerate(IMAGENET_C)}


@pytest.fixture
def robustness(tmp_path):
    config = trees.write_red_config(tmp_path / "red.py")

    def run(*arguments, status=0, work_dir="out"):
        assert sam_isa("robustness", config, *arguments, "--work-dir", tmp_path / work_dir) == status
        return status or json.loads((tmp_path / work_dir / "robustness.json").read_text())

    return run


@pytest.fixture
def checkpoint(tmp_path):
    return trees.write_red_checkpoint(tmp_path / "red.pth")


def means(table):
    return {name: score["mean"] for name, score in table["scores"].items()}


@pytest.mark.cross_section
def test_the_whole_table_against_values_worked_out_by_hand(robustness, checkpoint, tmp_path):
    birds = trees.write_red_checkpoint(tmp_path / "birds.pth", {0: 0, 1: 200}, classes=2)
    decimals = ["0.5", "2.35", "4", "7.1", "10"]
    table = robustness(
        checkpoint,
        *("--imagenet", trees.write_classes(tmp_path / "imagenet/val", IMAGENET).parent),
        *("--imagenet-r", trees.write_classes(tmp_path / "r", RENDITIONS)),
        *("--waterbirds", trees.write_waterbirds(tmp_path / "w", BIRDS), "--waterbirds-checkpoints", birds),
        *("--imagenet-c", trees.write_corruptions(tmp_path / "c", WRONG_OF_FIVE)),
        *("--imagenet-c-bar", trees.write_corruptions(tmp_path / "cb", dict.fromkeys(IMAGENET_C_BAR, 4), decimals)),
    )

    def loss(label, look):
        odds = {other: math.exp(-((RED_OF[look] - red) ** 2) / 1000) for other, red in RED_OF.items()}
        return -math.log(odds[label] / sum(odds.values()))

    errors = [(20 * wrong, ALEXNET.corrupted[name]) for name, wrong in WRONG_OF_FIVE.items()]
    expected = {
        "imagenet/top1": 60,
        "imagenet/cross_entropy": fmean(loss(*sample) for sample in IMAGENET),
        "imagenet/gap": -20,
        "imagenet/carton_gap": 50,
        "imagenet_r/top1": 75,
        "waterbirds/top1": 60,
        **{f"waterbirds/group{group}": accuracy for group, accuracy in enumerate([100, 50, 0, 100])},
        "waterbirds/worst_group": 0,
        "imagenet_c/shot_noise": 80,
        "imagenet_c/mCE": 100 * fmean(ours / theirs for ours, theirs in errors),
        "imagenet_c/relative_mCE": 100 * fmean((ours - 40) / (theirs - 43.478) for ours, theirs in errors),
        "imagenet_c_bar/mean_error": 80,
    }
    assert {name: means(table)[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert table["images"] == dict(imagenet=5, imagenet_r=4, waterbirds=5, imagenet_c=75, imagenet_c_bar=50)
    assert table["skipped"] == {}
    assert "No IN-C-bar mCE: it needs a --baseline" in (tmp_path / "out/robustness.txt").read_text()

    trees.write_corruptions(tmp_path / "cb", dict.fromkeys(IMAGENET_C_BAR, 3), decimals)
    folders = ("--imagenet", tmp_path / "imagenet/val", "--imagenet-c-bar", tmp_path / "cb")
    better = means(robustness(checkpoint, *folders, "--baseline", tmp_path / "out/robustness.json", work_dir="better"))
    assert (better["imagenet_c_bar/mCE"], better["imagenet_c_bar/relative_mCE"]) == pytest.approx((75, 50))


def test_several_runs_give_mean_and_deviation_and_what_was_skipped(robustness, checkpoint, tmp_path, capsys):
    swapped = trees.write_red_checkpoint(tmp_path / "swapped.pth", {GOLDFISH: 80, WHITE_SHARK: 0})
    folder = trees.write_classes(tmp_path / "r", RENDITIONS)
    table = robustness(checkpoint, swapped, "--imagenet-r", folder, "--waterbirds", folder)
    assert table["scores"]["imagenet_r/top1"] == dict(mean=50, std=pytest.approx(25 * 2**0.5), runs=[75, 25])
    printed = capsys.readouterr().out
    assert "50.0 ± 35.4" in printed and "Skipped ImageNet-C: no --imagenet-c folder" in printed
    assert "Skipped Waterbirds: it needs a classifier of 2 classes" in printed


def test_a_waterbirds_config_takes_its_own_checkpoints(robustness, tmp_path):
    birds = trees.write_red_checkpoint(tmp_path / "birds.pth", {0: 0, 1: 200}, classes=2)
    folder = trees.write_waterbirds(tmp_path / "w", BIRDS)
    table = robustness(birds, "--waterbirds", folder, "--imagenet", folder, "--cfg-options", "model.head.num_classes=2")
    assert means(table)["waterbirds/top1"] == 60 and "1000 classes" in table["skipped"]["imagenet"]


def test_a_missing_severity_is_named_and_nothing_is_averaged_over_it(robustness, checkpoint, tmp_path, capsys):
    shutil.rmtree(trees.write_corruptions(tmp_path / "c", WRONG_OF_FIVE) / "fog/4")
    scores = means(robustness(checkpoint, "--imagenet-c", tmp_path / "c"))
    assert scores.keys() == {f"imagenet_c/{name}" for name in IMAGENET_C if name != "fog"}
    assert "lacks fog (no severity 4)" in capsys.readouterr().out


def test_an_interrupted_run_goes_on_but_never_reuses_other_weights_or_data(
    robustness, checkpoint, tmp_path, monkeypatch
):
    folder = trees.write_corruptions(tmp_path / "c", dict(snow=1, fog=2))
    evaluate, started = evaluation._evaluate, []

    def interrupted_once(*arguments):
        started.append(arguments[-1].partition(":")[0].removeprefix("ImageNet-C, "))
        if started == ["snow", "fog"]:
            raise KeyboardInterrupt
        return evaluate(*arguments)

    monkeypatch.setattr(evaluation, "_evaluate", interrupted_once)
    robustness(checkpoint, "--imagenet-c", folder, status=130)
    assert means(robustness(checkpoint, "--imagenet-c", folder)) == {"imagenet_c/snow": 20, "imagenet_c/fog": 40}
    assert started == ["snow", "fog", "fog"]

    trees.write_red_checkpoint(checkpoint, {GOLDFISH: 80, WHITE_SHARK: 0})
    assert means(robustness(checkpoint, "--imagenet-c", folder))["imagenet_c/snow"] == 80
    for severity in "12345":
        trees.write_flat(folder / f"snow/{severity}/n01443537/more.JPEG", 80)
    assert means(robustness(checkpoint, "--imagenet-c", folder))["imagenet_c/snow"] == 40


def test_bad_input_gets_one_line(robustness, checkpoint, tmp_path, capsys):
    folder = trees.write_classes(tmp_path / "r", RENDITIONS)
    two_classes = trees.write_red_checkpoint(tmp_path / "birds.pth", {}, classes=2)
    for arguments, message in [
        ((checkpoint,), "nothing to run"),
        (("--imagenet-r", folder), "give a checkpoint"),
        ((checkpoint, "--imagenet-r", tmp_path / "absent"), "absent: no such folder"),
        ((two_classes, "--imagenet-r", folder), "birds.pth does not fit"),
        ((checkpoint, "--imagenet-c", folder), "no whole corruption"),
        ((checkpoint, "--imagenet-r", folder, "--baseline", tmp_path / "red.py"), "not a robustness.json"),
    ]:
        robustness(*arguments, status=2)
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
