"""The patches to mmengine's runner and Inferencers. They change nothing for a model that holds no part of ours."""

import functools
import sys
from collections.abc import Iterator
from typing import Any

from mmengine.config import Config
from mmengine.evaluator import BaseMetric, Evaluator
from mmengine.infer import BaseInferencer
from mmengine.optim import OptimWrapperDict
from mmengine.registry import METRICS, MODELS
from mmengine.runner import Runner

from ..checkpoints.fit import recording_differences
from .config.loading import nested_dicts
from .config.metafiles import METAFILES, shipped_models
from .config.named_weights import load_pretrained_parts
from .hooks.checkpoint import with_safe_checkpoints
from .own_data import adopt_classes
from .runner.subclassing import class_named
from .weight_decay import exempt_alpha


@functools.cache
def patch_runner() -> None:
    stock_register_hooks, stock_build_optim_wrapper = Runner.register_hooks, Runner.build_optim_wrapper

    @functools.wraps(stock_register_hooks)
    def register_hooks(runner: Runner, default_hooks: Any = None, custom_hooks: Any = None) -> None:
        """A metric never sees the model, so ours name in `runner_hooks` the hooks that link them to it."""
        metrics = _metric_types([runner._val_evaluator, runner._test_evaluator])
        if needed := dict.fromkeys(hook for metric in metrics for hook in getattr(metric, "runner_hooks", ())):
            default_hooks, custom_hooks = with_safe_checkpoints(default_hooks, custom_hooks)  # For `save_best`.
            custom_hooks += [hook() for hook in needed]
        stock_register_hooks(runner, default_hooks, custom_hooks)

    @functools.wraps(stock_build_optim_wrapper)
    def build_optim_wrapper(runner: Runner, *args: Any, **kwargs: Any) -> Any:
        """Frees α of weight decay. A hook would be too late, since the schedulers need the final groups."""
        built = stock_build_optim_wrapper(runner, *args, **kwargs)
        for wrapper in built.values() if isinstance(built, OptimWrapperDict) else [built]:
            exempt_alpha(wrapper.optimizer, runner.model)
        return built

    Runner.register_hooks, Runner.build_optim_wrapper = register_hooks, build_optim_wrapper


@functools.cache
def patch_inferencers() -> None:
    """Patches the base class of mmdet's and mmseg's Inferencers. mmpretrain's have another."""
    stock_init_model, stock_models_in = BaseInferencer._init_model, BaseInferencer._get_models_from_metafile

    @functools.wraps(stock_init_model)
    def init_model(inferencer: BaseInferencer, cfg: Config, weights: str | None, *args: Any, **kwargs: Any) -> Any:
        """Without weights, a model of ours gets those that its config names. Weights that don't fit are refused."""
        if not _names_our_types(cfg.get("model"), inferencer.scope):
            return stock_init_model(inferencer, cfg, weights, *args, **kwargs)
        weights = weights or cfg.get("load_from")
        adopt_classes(cfg, weights)
        stock_load = inferencer._load_weights_to_model

        def load(model: Any, checkpoint: dict[str, Any] | None, cfg: Config) -> None:
            with recording_differences(model) as differences:
                stock_load(model, checkpoint, cfg)
            if checkpoint is None:
                load_pretrained_parts(model, cfg)
            else:
                differences.compare_settings(model, checkpoint, weights)
                differences.refuse(weights)

        inferencer._load_weights_to_model = load
        try:
            return stock_init_model(inferencer, cfg, weights, *args, **kwargs)
        finally:
            del inferencer._load_weights_to_model

    @functools.wraps(stock_models_in)
    def models_in(dir: str) -> Iterator[dict[str, Any]]:
        """Our configs follow the toolbox's own, so that an Inferencer takes and lists their names."""
        yield from stock_models_in(dir)
        for toolbox in METAFILES:
            if toolbox in sys.modules and BaseInferencer._get_repo_or_mim_dir(toolbox) == dir:
                yield from shipped_models(toolbox)

    BaseInferencer._init_model, BaseInferencer._get_models_from_metafile = init_model, staticmethod(models_in)


def _names_our_types(model: Any, scope: str | None) -> bool:
    names = {part["type"] for part in nested_dicts(model) if isinstance(part.get("type"), str)}
    modules = (getattr(class_named(name, MODELS, scope), "__module__", "") for name in names)
    return any(module.partition(".")[0] == __name__.partition(".")[0] for module in modules)


def _metric_types(evaluator: Any) -> Iterator[Any]:
    """The metrics' classes, from any of the forms in which a runner takes an evaluator."""
    match evaluator:
        case list() | tuple():
            for item in evaluator:
                yield from _metric_types(item)
        case Evaluator():
            yield from _metric_types(getattr(evaluator, "metrics", None))
        case BaseMetric():
            yield type(evaluator)
        case dict():
            yield from _metric_types(evaluator.get("metrics"))
            yield class_named(evaluator.get("type"), METRICS, evaluator.get("_scope_"))
