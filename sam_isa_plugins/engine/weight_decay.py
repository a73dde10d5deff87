"""Keeps α free of weight decay, which would pull inhibited attention back towards plain attention."""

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
