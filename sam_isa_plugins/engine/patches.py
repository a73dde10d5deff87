"""What our parts need of any runner, a toolbox's own too. A runner that holds none of them is left as it is."""

import functools
from collections.abc import Iterator
from typing import Any

from mmengine.evaluator import BaseMetric, Evaluator
from mmengine.optim import OptimWrapperDict
from mmengine.registry import METRICS
from mmengine.runner import Runner

from .hooks.checkpoint import with_safe_checkpoints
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
        """No hook comes early enough for α: the schedulers and a resumed state must already find the final groups."""
        built = stock_build_optim_wrapper(runner, *args, **kwargs)
        for wrapper in built.values() if isinstance(built, OptimWrapperDict) else [built]:
            exempt_alpha(wrapper.optimizer, runner.model)
        return built

    Runner.register_hooks, Runner.build_optim_wrapper = register_hooks, build_optim_wrapper


def _metric_types(evaluator: Any) -> Iterator[Any]:
    """From any of the forms in which a runner takes an evaluator."""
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
