"""Keeps α free of weight decay, which would pull inhibited attention back towards plain attention."""

import functools
from typing import Any

from mmengine.optim import OptimWrapperDict
from mmengine.runner import Runner
from torch import nn
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.optim import Optimizer

from ..errors import InputError
from ..models.isa.rules import InhibitedRule


def exempt_alpha(optimizer: Optimizer, model: nn.Module) -> None:
    """Moves each α that would decay into a group of its own, with its former group's other settings."""
    alphas = {rule.alpha for rule in model.modules() if isinstance(rule, InhibitedRule)}
    for group in list(optimizer.param_groups):
        exempt = [parameter for parameter in group["params"] if parameter in alphas]
        if not exempt or not group.get("weight_decay"):
            continue
        if isinstance(optimizer, ZeroRedundancyOptimizer):
            raise InputError(
                "ZeroRedundancyOptimizer has shared out its groups already, so α can't be freed of weight decay: "
                "add paramwise_cfg=dict(custom_keys={'.alpha': dict(decay_mult=0)}) to optim_wrapper"
            )
        if len(exempt) == len(group["params"]):
            group["weight_decay"] = 0.0
        else:
            group["params"] = [parameter for parameter in group["params"] if parameter not in alphas]
            optimizer.add_param_group({**group, "params": exempt, "weight_decay": 0.0})


@functools.cache
def exempt_alpha_in_runners() -> None:
    """No hook comes early enough: the schedulers and a resumed state must already find the final groups."""
    build_optim_wrapper = Runner.build_optim_wrapper

    @functools.wraps(build_optim_wrapper)
    def build_with_alpha_exempt(runner: Runner, *args: Any, **kwargs: Any) -> Any:
        built = build_optim_wrapper(runner, *args, **kwargs)
        for wrapper in built.values() if isinstance(built, OptimWrapperDict) else [built]:
            exempt_alpha(wrapper.optimizer, runner.model)
        return built

    Runner.build_optim_wrapper = build_with_alpha_exempt
