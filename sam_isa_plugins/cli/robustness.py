"""Run the robustness benchmarks whose folders are given, and write their table as text and JSON."""

import argparse
import json
from pathlib import Path

from mmengine.config import Config
from mmengine.dist import is_main_process
from mmengine.logging import MMLogger

from ..cls.robustness.evaluation import Progress, evaluate_plan, load_runs
from ..cls.robustness.plan import BENCHMARKS, make_plan, option_of
from ..cls.robustness.table import format_table, make_table, read_baseline
from ..engine.machine.choice import Machine
from ..engine.machine.config import machine_for
from ..engine.runner.processes import join_process_group
from ..engine.runner.work_dir import work_dir_of
from ..errors import InputError
from .config_options import add_config_arguments, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument(
        "checkpoints",
        nargs="*",
        metavar="CKPT",
        help="one for each run; none where the config names pretrained weights",
    )
    for benchmark, title in BENCHMARKS.items():
        parser.add_argument(option_of(benchmark), type=Path, metavar="DIR", help=f"the folder for {title}")
    parser.add_argument(
        "--waterbirds-checkpoints", nargs="+", metavar="CKPT", help="the same runs, fine-tuned on Waterbirds"
    )
    parser.add_argument(
        "--baseline", type=Path, metavar="JSON", help="another model's robustness.json, for ImageNet-C-bar's mCE"
    )


def run(args: argparse.Namespace) -> int:
    cfg = config_from(args)
    machine = machine_for(cfg, args.device, args.precision)
    with machine.in_use():
        return _run_on(machine, cfg, args)


def _run_on(machine: Machine, cfg: Config, args: argparse.Namespace) -> int:
    classes = (cfg.get("model", {}).get("head") or {}).get("num_classes")
    if cfg.get("default_scope") != "mmpretrain" or classes is None:
        raise InputError(f"{args.config} is not the config of an mmpretrain classifier")
    join_process_group(args.launcher, cfg.get("env_cfg", {}))
    MMLogger.get_instance("robustness", log_level="ERROR")  # The table's notes say what the metrics would warn of.

    baseline = args.baseline and read_baseline(args.baseline)
    waterbirds_model = classes == 2 or bool(args.waterbirds_checkpoints)
    plan = make_plan(vars(args), imagenet_model=classes == 1000, waterbirds_model=waterbirds_model)
    runs = {}
    if any(part.benchmark != "waterbirds" for part in plan.parts):
        runs["imagenet"] = load_runs(cfg, args.checkpoints, machine, num_classes=1000)
    if "waterbirds" not in plan.skipped:
        runs["waterbirds"] = load_runs(cfg, args.waterbirds_checkpoints or args.checkpoints, machine, num_classes=2)

    folder = work_dir_of(cfg)
    folder.mkdir(parents=True, exist_ok=True)
    progress = Progress(folder / "robustness-progress.json")
    results = evaluate_plan(cfg, plan, lambda part: runs.get(part.benchmark) or runs["imagenet"], progress)
    if is_main_process():
        names = {task: [run.name for run in task_runs] for task, task_runs in runs.items()}
        table = {"config": args.config, "checkpoints": names, **make_table(plan, results, baseline)}
        text = format_table(table)
        (folder / "robustness.json").write_text(json.dumps(table, indent=2))
        (folder / "robustness.txt").write_text(text, encoding="utf-8")
        print(f"\n{text}\nWritten to {folder / 'robustness.txt'} and robustness.json")
    return 0
