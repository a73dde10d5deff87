"""What a study's file means, and that a mistake in it is one line before anything trains."""

import pytest

from sam_isa_plugins.study import Launch, read_study
from sam_isa_plugins.study.fingerprints import content_of, fingerprint
from sam_isa_plugins.study.steps import steps_of
from support.seg import sam_isa
from support.study import write_study


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"seed": [0]}, "Did you mean seeds?"),
        ({"seeds": [0, 0]}, "a seed is there twice"),
        ({"baseline": "c"}, "'c' is not a variant"),
        ({"config": "absent.py"}, "absent.py is neither a file"),
        ({"stages": {"later": {"from": "mian"}}}, "can't start from mian"),
        ({"options": {"latter:model.pace": 1}}, "'latter' is not a stage"),
        ({"options": {"model.marker": "${sead}"}}, "${sead} is unknown"),
        ({"options": {"randomness.seed": 3}}, "the study sets it"),
        ({"last": {"modle.pace": 2}}, "Did you mean model"),
        ({"last": {"model.speed": 2}}, "'speed'"),
        ({"last": {"train_cfg.max_epoch": 2}}, "Did you mean train_cfg.max_epochs?"),
        ({"last": {"optim_wrapper.optimizer.momentun": 0.9}}, "'momentun'"),
        ({"last": {"test_dataloader.dataset.length": 0}}, "variant b, test: test_dataloader has no samples"),
        ({"last": {"load_from": "absent.pth"}}, "absent.pth"),
        ({"last": {"train": False}}, "names no pretrained weights"),
        ({"last": {"finetune": ["absent"]}}, "absent"),
        ({"last": {"finetune": ["absent"], "epoch": 2}}, "--epoch"),
        ({"last": {"config": "vit-small-p16_augreg_in1k", "data_root": "absent"}}, "absent: no such folder"),
    ],
)
def test_a_mistake_is_one_line_before_anything_trains(content, expected, tmp_path, capfd):
    variants = {"a": {}, "b": content.get("last", {})}
    path = write_study(tmp_path, variants=variants, **{key: each for key, each in content.items() if key != "last"})
    assert sam_isa("study", path, "--work-dir", tmp_path / "out") == 2
    printed = capfd.readouterr()
    (line,) = (printed.out + printed.err).splitlines()
    assert expected in line
    assert str(path) in line
    assert not (tmp_path / "out").exists()


def steps_in(tmp_path, text, variant, **command_line):
    (tmp_path / "study.yaml").write_text(text)
    study = read_study(tmp_path / "study.yaml", command_line)
    return {step.title: step for step in steps_of(study, variant, 4, Launch(None, gpus=8))}


def test_values_mean_what_they_mean_on_the_command_line_and_names_stay_text(tmp_path, monkeypatch):
    monkeypatch.setenv("DATA_ROOT", "/sets")
    text = """
    config: c
    variants:
      1e-3: {a: 1e-3, b: None, c: "1e-3", d: "${seed}", e: "${DATA_ROOT}/${seed}"}
      no:
        size: (3, 4)
    baseline: no
    """
    assert steps_in(tmp_path, text, "1e-3")["test"].options == {
        "a": 0.001,
        "b": None,
        "c": "1e-3",
        "d": 4,
        "e": "/sets/4",
    }
    assert steps_in(tmp_path, text, "no")["test"].options == {"size": (3, 4)}
    with pytest.raises(ValueError, match="line 3: a is there twice"):
        steps_in(tmp_path, "variants:\n  a: {}\n  a: {x: 1}", "a")


def test_the_more_specific_option_wins(tmp_path):
    text = """
    config: first
    options: {a: study, b: study, c: study, d: study}
    variants: {v: {config: own, d: variant, "second:e": variant}}
    tests: {further: {c: test}}
    stages:
      second: {config: second, options: {b: stage, c: stage}, gpus: 1}
      third: {from: second}
    """
    steps = steps_in(tmp_path, text, "v", c="line", d="line")
    assert steps["training"].options == {"a": "study", "b": "study", "c": "line", "d": "variant"}
    assert steps["further test"].options["c"] == "test"
    assert steps["second test"].options == {"a": "study", "b": "stage", "c": "line", "d": "variant", "e": "variant"}
    trainings = [step for step in steps.values() if step.kind == "train"]
    assert [(step.config, step.launch.gpus) for step in trainings] == [("own", 8), ("second", 1), ("own", 8)]


def test_a_fingerprint_follows_the_weights_and_not_the_workers(tmp_path):
    def of(weights, workers):
        (tmp_path / "start.pth").write_bytes(weights)
        content_of.cache_clear()
        return fingerprint({"init_cfg": {"checkpoint": str(tmp_path / "start.pth")}, "num_workers": workers})

    assert of(b"one", 2) == of(b"one", 8) != of(b"two", 2)
