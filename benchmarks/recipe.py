"""`finetune`'s recipe beside the paper's, cross-validated on one set of images and masks.

Fold k scores every fourth image from the k-th on, after training on the others with seed k. A run that has its
result in the work directory is not repeated, so several processes can each take some folds.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

from mmengine.config import Config

from sam_isa_plugins.engine import build_runner, load_config
from sam_isa_plugins.engine.machine import Machine
from sam_isa_plugins.engine.machine_config import set_precision
from sam_isa_plugins.finetune import Settings
from sam_isa_plugins.finetune.prepare import prepare
from sam_isa_plugins.finetune.work_dir import WorkDir
from sam_isa_plugins.io import DataOptions, find_pairs

FOLDS = 4
RECIPES = ("paper", "finetune")
MEASURES = ("Dice@0.5", "Sm")


def link_fold(data: Path, fold: int, folder: Path) -> None:
    for index, pair in enumerate(find_pairs(data)):
        split = folder / ("val" if index % FOLDS == fold else "train")
        for kind, file in (("images", pair.image), ("masks", pair.mask)):
            (split / kind).mkdir(parents=True, exist_ok=True)
            if not (link := split / kind / file.name).is_symlink():
                link.symlink_to(file.resolve())


def use_papers_recipe(cfg: Config) -> None:
    paper = load_config("sam-adapter_vit-b_4xb2-120e_kvasir-1024x1024")
    for key in ("arch", "base", "with_cp"):
        if key in cfg.model.backbone:
            paper.model.backbone[key] = cfg.model.backbone[key]
    cfg.model.backbone, cfg.param_scheduler = paper.model.backbone, paper.param_scheduler
    cfg.optim_wrapper = paper.optim_wrapper


def train_and_score(args: argparse.Namespace, recipe: str, fold: int, folder: Path) -> dict[str, float]:
    link_fold(args.data, fold, folder / "data")
    work_dir = WorkDir(folder)
    plan = prepare(
        Settings(DataOptions([str(folder / "data")]), size=args.size, epochs=args.epochs, seed=fold),
        work_dir,
        Machine.choose(),
    )
    plan.data.manifest.save(work_dir.manifest)
    cfg = plan.cfg
    if recipe == "paper":
        use_papers_recipe(cfg)
    cfg.work_dir = str(folder)
    cfg.train_cfg.val_begin, cfg.default_hooks.checkpoint = args.epochs + 1, None
    set_precision(cfg, plan.machine)
    runner = build_runner(cfg, machine=plan.machine)
    runner.train()
    return runner.test()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder as `sam-isa finetune` takes it, without splits")
    parser.add_argument("--work-dir", type=Path, required=True, help="one for each set, size and number of epochs")
    parser.add_argument("--folds", type=int, nargs="+", choices=range(FOLDS), default=range(FOLDS))
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=RECIPES)
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=2)
    args = parser.parse_args()
    scores: dict[str, list[dict[str, float]]] = {recipe: [] for recipe in args.recipes}
    for fold in args.folds:
        for recipe in args.recipes:
            result = args.work_dir / f"{recipe}-{fold}" / "scores.json"
            if not result.is_file():
                result.write_text(json.dumps(train_and_score(args, recipe, fold, result.parent)))
            scores[recipe].append(json.loads(result.read_text()))
    print(f"| measure | recipe | folds {', '.join(map(str, args.folds))} | mean |\n|---|---|---|---|")
    for measure in MEASURES:
        for recipe, folds in scores.items():
            values = [fold[measure] for fold in folds]
            print(f"| {measure} | {recipe} | {', '.join(f'{value:.3f}' for value in values)} | {fmean(values):.3f} |")


if __name__ == "__main__":
    main()
