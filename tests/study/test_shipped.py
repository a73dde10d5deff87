"""The shipped studies name real configs and settings, and their runs give the measures that their tables name."""

import json

import numpy as np
import pytest

from sam_isa_plugins.cli.study import parse_finetune
from sam_isa_plugins.cls.corruptions import IMAGENET_C, IMAGENET_C_BAR
from sam_isa_plugins.engine.config.loading import SHIPPED_CONFIGS
from sam_isa_plugins.study import Launch, configs, finetunes, read_study
from sam_isa_plugins.study.steps import steps_of
from support import classification as trees
from support.pictures import draw_labels
from support.sam import write_shapes, write_tiny_vit
from support.seg import sam_isa

IN_ONE_PROCESS = [f"{part}_dataloader.num_workers=0" for part in ("train", "test")]


def shrunk_backbone(**arch):
    return [f"model.backbone.arch.{key}={value}" for key, value in {"_delete_": True, **arch}.items()]


def run_to_its_tables(name, folder, *options):
    assert sam_isa("study", name, "--work-dir", folder / "out", "--seeds", 0, "--precision", "float32", *options) == 0
    results = json.loads((folder / "out/results.json").read_text())
    for scores in results["variants"].values():
        for table in results["tables"].values():
            assert all(scores[measure]["mean"] is not None for measure in table.values())
    return results


@pytest.mark.parametrize("name", sorted(path.stem for path in SHIPPED_CONFIGS.glob("studies/*.yaml")))
def test_its_last_variant_can_be_read_and_its_published_figures_have_columns(name):
    study = read_study(name)
    for step in steps_of(study, list(study.variants)[-1], 1, Launch(parse_finetune)):
        if step.name == step.stage:
            (finetunes.settings_of if step.kind == "finetune" else configs.config_of)(step)
    columns = {measure for table in study.tables.values() for of in table.values() for measure in of}
    assert all(figures.keys() <= columns for figures in study.published.values())


def test_isas_tables_from_imagenet_to_waterbirds(tmp_path, monkeypatch):
    monkeypatch.setenv("DATA_ROOT", str(tmp_path))
    fish = [(trees.GOLDFISH, trees.GOLDFISH)]
    for name in ("imagenet/train", "imagenet/val", "imagenet-r"):
        trees.write_classes(tmp_path / name, fish + [(trees.CARTON, trees.CARTON)] * (name != "imagenet-r"))
    for name, corruptions in {"imagenet-c": IMAGENET_C, "imagenet-c-bar": IMAGENET_C_BAR}.items():
        trees.write_corruptions(tmp_path / name, dict.fromkeys(corruptions, 2))
    trees.write_imagenet_s(tmp_path / "ImageNetS919", draw_labels().astype(np.int64))
    trees.write_coco_objects(tmp_path / "coco", [(48, 16, 112, 128)])
    (tmp_path / "imagenet-seg").mkdir()
    trees.write_gtsegs(tmp_path / "imagenet-seg", [np.eye(32, dtype=bool)])
    birds = [(y, split, place, 200 * y) for y in (0, 1) for split in (0, 2) for place in (0, 1)]
    trees.write_waterbirds(tmp_path / "waterbird_complete95_forest2water2", birds)
    small = [
        *shrunk_backbone(**trees.TINY_ARCH),
        "model.head.in_channels=16",
        "train_cfg.max_epochs=1",
        "validate=False",
    ]
    skipped = ["--skip", "ISA-ViT", "signed ISA-ViT", "DIFF-ViT"]
    run_to_its_tables("isa-vit", tmp_path, *skipped, "--cfg-options", *small, *IN_ONE_PROCESS)


def test_sam_adapters_table_with_the_decoder_alone_and_the_untuned_sam_on_two_processes(tmp_path, tiny_base):
    write_shapes(tmp_path / "Kvasir-SEG", 9)
    small = shrunk_backbone(width=64, depth=2, heads=2, window=3, global_blocks="(1,)")
    small += [f"data_root={tmp_path}", f"sam_base={tiny_base}", "input_size=32", "train_cfg.max_epochs=1"]
    skipped = ["--skip", "SAM-Adapter", "patch embedding alone", "high frequencies alone", "SAM with the true box"]
    options = ["--gpus", 2, "--cfg-options", *small, *IN_ONE_PROCESS, "train_dataloader.batch_size=4"]
    decoder, untuned = run_to_its_tables("sam-adapter-polyp", tmp_path, *skipped, *options)["variants"].values()
    assert untuned["kvasir/trained_parameters"]["mean"] == 0 < decoder["kvasir/trained_parameters"]["mean"]


def test_a_study_of_finetune(tmp_path):
    model = ["model=timm:test_vit", f"base={write_tiny_vit(tmp_path / 'vit.safetensors')}", "size=32", "epochs=1"]
    options = ["--skip", "camo", "--cfg-options", f"data={write_shapes(tmp_path / 'shapes', 4)}", *model, "workers=0"]
    isa = run_to_its_tables("isa-finetune", tmp_path, *options)["variants"]["isa"]
    assert isa["kvasir/FLOPs"]["difference"] > 0
    (metrics,) = tmp_path.glob("out/runs/isa/*/*/output/metrics.json")
    assert isa["kvasir/Dice@0.5"]["values"] == [json.loads(metrics.read_text())["Dice@0.5"]]
