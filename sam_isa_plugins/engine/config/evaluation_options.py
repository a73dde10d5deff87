"""What `--tta`, `--show`, `--show-dir` and `--out` change in a config. Each toolbox spells these its own way."""

from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.registry import METRICS

from ...errors import InputError
from ..attention_hook import AttentionMetric
from ..runner.subclassing import class_named
from .loading import datasets_in


def enable_tta(cfg: Config) -> None:
    """Wraps the model in the config's `tta_model`. Without a `tta_pipeline`, the second view is a mirror image."""
    if not cfg.get("tta_model"):
        raise InputError(f"{cfg.filename} has no tta_model, which --tta needs")
    for dataset in datasets_in(cfg.test_dataloader):
        dataset["pipeline"] = cfg.get("tta_pipeline") or _with_mirror_image(dataset["pipeline"])
    # The runner would give a preprocessor that stands beside the model to the wrapper, which has no use for it.
    if (preprocessor := cfg.pop("data_preprocessor", None)) and "data_preprocessor" not in cfg.model:
        cfg.model.data_preprocessor = preprocessor
    cfg.model = {**cfg.tta_model, "module": cfg.model}
    cfg.test_evaluator = [metric for metric in _test_metrics(cfg) if not _reads_attention(metric, cfg)]
    if not cfg.test_evaluator:
        raise InputError(f"{cfg.filename} only measures attention, which belongs to one view: leave --tta out")


def show_in_window(cfg: Config, wait_time: float) -> None:
    hook = cfg.get("default_hooks", {}).get("visualization")
    if hook is None:
        raise InputError(f"{cfg.filename} has no default_hooks.visualization, which --show needs")
    hook["enable" if cfg.default_scope == "mmpretrain" else "draw"] = True
    hook.update(interval=1, show=True, wait_time=wait_time)


def draw_into(cfg: Config, folder: Path) -> None:
    if not cfg.get("visualizer"):
        raise InputError(f"{cfg.filename} has no visualizer, which --show-dir needs")
    hook: dict[str, Any] = {"type": "DrawingHook", "folder": str(folder.resolve())}
    if "score_thr" in (stock_hook := cfg.get("default_hooks", {}).get("visualization") or {}):
        hook["pred_score_thr"] = stock_hook["score_thr"]
    cfg.custom_hooks = [*(cfg.get("custom_hooks") or ()), hook]


def dump_predictions(cfg: Config, out: Path) -> None:
    metrics = _test_metrics(cfg)
    if out.suffix in (".pkl", ".pickle"):
        dump = "DumpDetResults" if cfg.default_scope == "mmdet" else "DumpResults"
        cfg.test_evaluator = [*metrics, {"type": dump, "out_file_path": str(out)}]
    elif cfg.default_scope == "mmseg":
        metrics[0]["output_dir"] = str(out)
    else:
        raise InputError(f"--out {out}: for {cfg.default_scope} this must end in .json or .pkl")


def _test_metrics(cfg: Config) -> list[dict[str, Any]]:
    return list(cfg.test_evaluator) if isinstance(cfg.test_evaluator, list | tuple) else [cfg.test_evaluator]


def _reads_attention(metric: dict[str, Any], cfg: Config) -> bool:
    kind = class_named(metric.get("type"), METRICS, cfg.get("default_scope"))
    return isinstance(kind, type) and issubclass(kind, AttentionMetric)


def _with_mirror_image(pipeline: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Annotations are loaded after the flip, so that both views keep the true ones."""
    *steps, packing = pipeline
    if "meta_keys" in packing:
        packing = {**packing, "meta_keys": tuple(dict.fromkeys([*packing["meta_keys"], "flip", "flip_direction"]))}
    annotating = [step for step in steps if step["type"] == "LoadAnnotations"]
    views = [{"type": "RandomFlip", "prob": 0.0}, {"type": "RandomFlip", "prob": 1.0}]
    augmentation = {"type": "TestTimeAug", "transforms": [views, *([step] for step in [*annotating, packing])]}
    return [*(step for step in steps if step not in annotating), augmentation]
