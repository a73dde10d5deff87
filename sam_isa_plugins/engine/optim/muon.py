"""An optimiser for short runs: Muon (Jordan et al., 2024) for weight matrices, and AdamW for all else."""

from typing import Any

import torch
from mmengine.registry import OPTIMIZERS
from torch import Tensor

# These take each singular value from 0.003 up to between 0.68 and 1.21, in five rounds.
_COEFFICIENTS, _ROUNDS = (3.4445, -4.7750, 2.0315), 5
# The root mean square of a step at rate 1. It is near that of AdamW's first hundred steps, so one rate serves both.
_STEP_SIZE = 0.5
# A layer with fewer outputs is a classifier, and one with fewer inputs is depthwise. Both learn better with AdamW.
_LEAST_SIDE = 16


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """A gradient is dominated by a few directions. Muon steps equally far in all, and so learns more in few steps.

    It takes AdamW's arguments, and the first of `betas` is Muon's momentum too. A group of parameters with
    `orthogonal=False`, as from mmengine's `custom_keys`, is left to AdamW.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        gradients = {}
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and group.get("orthogonal", True) and _is_matrix(weight):
                    self._step_orthogonally(weight, weight.grad, group)
                    # AdamW passes over a weight that has no gradient.
                    gradients[weight], weight.grad = weight.grad, None
        super().step()
        for weight, gradient in gradients.items():
            weight.grad = gradient
        return loss

    def _step_orthogonally(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state, momentum = self.state[weight], group["betas"][0]
        if not state:  # AdamW expects a count of steps in each state that it loads.
            state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight))
        state["step"] += 1
        ahead = gradient.lerp(state["exp_avg"].lerp_(gradient, 1 - momentum), momentum).flatten(1)
        size = group["lr"] * _STEP_SIZE * max(ahead.shape) ** 0.5
        weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(orthogonalised(ahead).view(weight.shape), alpha=size)


def orthogonalised(matrix: Tensor) -> Tensor:
    """With the same singular vectors, and singular values near 1, by Newton and Schulz's iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T.contiguous()
    linear, cubic, quintic = _COEFFICIENTS
    matrix = matrix / matrix.norm().clamp_min(1e-12)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


def _is_matrix(weight: Tensor) -> bool:
    return weight.ndim > 1 and min(len(weight), weight[0].numel()) >= _LEAST_SIDE
