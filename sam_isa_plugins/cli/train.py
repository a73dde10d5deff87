"""Train a config of mmseg, mmdet or mmpretrain."""

import argparse

from ..checkpoints.strict_loading import strict_checkpoint_loading
from ..engine import build_runner
from ..engine.machine.config import enable_mixed_precision, machine_for
from ..engine.runner.work_dir import require_no_other_run, resume_from
from ..errors import InputError
from .config_options import add_config_arguments, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument(
        "--resume",
        nargs="?",
        const="auto",
        metavar="CHECKPOINT",
        help="continue from a checkpoint, by default the latest in the work directory",
    )
    parser.add_argument("--amp", action="store_true", help="train in mixed precision, and validate as configured")
    parser.add_argument("--auto-scale-lr", action="store_true", help="scale the learning rate with the batch size")
    parser.add_argument("--no-validate", action="store_true", help="don't validate during training")


@strict_checkpoint_loading()  # Our runner does this itself, but a config may name another.
def run(args: argparse.Namespace) -> int:
    cfg = config_from(args)
    if args.amp and args.precision == "float32":
        raise InputError("--amp and --precision float32 contradict each other")
    machine = machine_for(cfg, args.device, args.precision)
    if args.amp:
        enable_mixed_precision(cfg, machine)
    if args.auto_scale_lr:
        if "base_batch_size" not in (cfg.get("auto_scale_lr") or {}):
            raise InputError(f"{args.config} has no auto_scale_lr.base_batch_size, which --auto-scale-lr needs")
        cfg.auto_scale_lr.enable = True
    if args.no_validate:
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    if args.resume:
        resume_from(cfg, None if args.resume == "auto" else args.resume)
    require_no_other_run(cfg)
    with machine.in_use():
        build_runner(cfg, machine=machine).train()
    return 0
