"""What `--tta`, `--show-dir` and `--out` change in a config. Each toolbox spells these its own way."""

from pathlib import Path

from mmengine.config import Config

from ...errors import InputError
from .loading import datasets_in


def enable_tta(cfg: Config) -> None:
    if "tta_model" not in cfg or "tta_pipeline" not in cfg:
        raise InputError(f"{cfg.filename} has no tta_model and tta_pipeline, which --tta needs")
    for dataset in datasets_in(cfg.test_dataloader):
        dataset["pipeline"] = cfg.tta_pipeline
    cfg.model = {**cfg.tta_model, "module": cfg.model}


def enable_visualisation(cfg: Config, folder: Path | None, wait_time: float | None) -> None:
    """Draws each test image into `folder` and, with a `wait_time`, in a window."""
    hook = cfg.get("default_hooks", {}).get("visualization")
    if hook is None:
        raise InputError(f"{cfg.filename} has no default_hooks.visualization, which drawing needs")
    hook["enable" if cfg.default_scope == "mmpretrain" else "draw"] = True
    hook["interval"] = 1
    if wait_time is not None:
        hook.update(show=True, wait_time=wait_time)
    if folder is None:
        return
    if cfg.default_scope == "mmseg":
        cfg.visualizer.save_dir = str(folder)
    else:
        hook["out_dir" if cfg.default_scope == "mmpretrain" else "test_out_dir"] = str(folder.resolve())


def dump_predictions(cfg: Config, out: Path) -> None:
    metrics = cfg.test_evaluator if isinstance(cfg.test_evaluator, list) else [cfg.test_evaluator]
    if out.suffix in (".pkl", ".pickle"):
        dump = "DumpDetResults" if cfg.default_scope == "mmdet" else "DumpResults"
        cfg.test_evaluator = [*metrics, {"type": dump, "out_file_path": str(out)}]
    elif cfg.default_scope == "mmseg":
        metrics[0]["output_dir"] = str(out)
    else:
        raise InputError(f"--out {out}: for {cfg.default_scope} this must end in .json or .pkl")
