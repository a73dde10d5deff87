import pytest
from hypothesis import given
from hypothesis import strategies as st
from mmengine.config import Config

from sam_isa_plugins.engine import load_config
from sam_isa_plugins.engine.config.loading import datasets_in, find_config
from sam_isa_plugins.errors import InputError
from support.seg import KVASIR, ROOT, sam_isa

DINO, DEIT = "isa-dino_vit-s_8xb2-12e_coco", "isa-deit-small-p16_8xb128-300e_in1k"


def written(folder, text):
    (folder / "mine.py").write_text(text)
    return folder / "mine.py"


def roots(cfg):
    loaders = [cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader]
    return [dataset["data_root"] for dataset in datasets_in(loaders)]


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("data_root=elsewhere", "has no such setting"),
        ("train_dataloder.batch_size=4", "Did you mean train_dataloader"),
        ("spare=2", "doesn't use it"),
        ("train_pipeline.0.type=Other", "doesn't use it"),
        ("data_preprocessor.size=2", "doesn't use it"),
        ("param_scheduler.3.end=2", "can't be set"),
    ],
)
def test_a_setting_that_reaches_nothing_is_an_error(tmp_path, capsys, setting, complaint):
    text = """
spare, train_pipeline, data_preprocessor = 1, [dict(type="ReadImage")], dict(size=1)
model, param_scheduler = dict(data_preprocessor=dict(size=1)), [dict(end=1)]
train_dataloader = dict(dataset=dict(images="/old/images", pipeline=[dict(type="ReadImage")]))
"""
    assert sam_isa("train", written(tmp_path, text), "--work-dir", tmp_path, "--cfg-options", setting) == 2
    assert complaint in capsys.readouterr().err


def test_any_variable_reaches_where_the_files_use_it():
    cfg = load_config(DEIT, {"epochs": 30})
    assert cfg.train_cfg.max_epochs == cfg.param_scheduler[1].end == 30
    assert load_config(KVASIR, {"train_pipeline.3.prob": 0.25}).train_dataloader.dataset.pipeline[3].prob == 0.25


@pytest.mark.parametrize("written_out", [False, True])
def test_only_the_uses_of_a_variable_move_not_what_equals_it(tmp_path, written_out):
    text = f"_base_ = {str(find_config(KVASIR))!r}\nmodel = dict(data_preprocessor=dict(size=1024))"
    path = written(tmp_path, text + '\ncustom_hooks = [dict(type="Mine", base="hf://facebook/sam-vit-base")]')
    if written_out:
        load_config(path).dump(path)
    cfg = load_config(path, {"input_size": [64, 96], "sam_base": "here.pth", "data_root": "data/more"})
    assert cfg.model.data_preprocessor.size == 1024 and cfg.custom_hooks[0].base == "hf://facebook/sam-vit-base"
    assert cfg.model.backbone.base == cfg.model.decode_head.base == "here.pth"
    assert cfg.train_dataloader.dataset.pipeline[2].size == cfg.tta_pipeline[1].size == [64, 96]
    assert roots(cfg) == ["data/more"] * 3


@given(st.lists(st.sampled_from(["data", "coco", "a b", "it's", "{{x}}", "D:\\new", "é"]), min_size=1, max_size=3))
def test_data_root_moves_every_dataset_and_metric_once(parts):
    root = "/".join(parts)
    cfg = load_config(DINO, {"data_root": root, "custom_imports": None})
    assert roots(cfg) == [root] * 3
    assert cfg.test_evaluator[0].ann_file == f"{root}/annotations/instances_val2017.json"
    assert cfg.test_dataloader.dataset.ann_file == "annotations/instances_val2017.json"


def test_a_stock_recipe_that_appends_to_its_root_gets_the_slash():
    cfg = load_config(ROOT / "projects/inhibited_swin/mask-rcnn_swin-t_8xb2-12e_coco.py", {"data_root": "/sets/coco"})
    assert cfg.val_evaluator[0].ann_file == "/sets/coco/annotations/instances_val2017.json"


def test_a_base_that_means_another_folder_by_the_name_keeps_it(tmp_path):
    text = f"_base_ = {str(find_config(DINO))!r}\ndata_root = 'mine'\n"
    path = written(tmp_path, text + "train_dataloader = dict(dataset=dict(data_root=data_root))")
    assert roots(load_config(path, {"data_root": 2024})) == ["2024", "data/coco", "data/coco"]


def test_one_setting_that_works_does_not_hide_one_that_does_not(tmp_path):
    path = written(tmp_path, f"_base_ = {str(find_config(KVASIR))!r}\nspare = 1")
    with pytest.raises(InputError, match="setting spare would change nothing"):
        load_config(path, {"input_size": 64, "spare": 2})


@pytest.mark.cross_section
@pytest.mark.parametrize(("name", "folder"), [(KVASIR, ""), (DINO, "/coco"), (DEIT, "/imagenet")])
def test_the_environments_data_root_may_hold_backslashes(monkeypatch, name, folder):
    monkeypatch.setenv("DATA_ROOT", r"D:\data\new")
    cfg = Config.fromfile(find_config(name), import_custom_modules=False)  # As the toolboxes' own tools read it.
    assert roots(cfg) == [rf"D:\data\new{folder}"] * 3
