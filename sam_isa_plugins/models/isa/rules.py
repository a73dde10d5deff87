"""Attention rules, each of which says how one layer turns queries, keys and values into an output.

A rule works on (batch, heads, tokens, width). `forward` gives the output; `weights` gives the matrix that
multiplies the values, for whichever query rows it is handed.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ...errors import InputError
from ...ops import Bias, attention_weights, inhibited_attention, softmax_attention
from ...ops.attention.reference import weights_of_scores

RuleConfig = str | Mapping[str, Any]


class Operands(NamedTuple):
    """What a layer gives its rule."""

    q: Tensor
    k: Tensor
    v: Tensor
    bias: Bias = None
    mask: Tensor | None = None


class _CheckedRule(nn.Module):
    """Refuses a state that was trained under another rule, of which mmengine would at most list stray keys.

    A plain ViT's state says nothing of a rule, and loads under any: that is how ISA is switched on in one.
    """

    name: str
    is_loaded = False  # Whether the model around the rule has been given any weights.

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        trained = None
        if (rectify := state.pop(prefix + "rectify", None)) is not None:
            trained = _inhibited_name(bool(rectify))
        elif prefix + "lambda_q1" in state:
            trained = DifferentialRule.name
        if trained not in (None, self.name):
            raise InputError(
                f"the weights were trained with {trained}, and {prefix[:-1]} has {self.name}: give the model their rule"
            )
        self.is_loaded = True
        super()._load_from_state_dict(state, prefix, *args)


def _inhibited_name(rectify: bool) -> str:
    return f"inhibited attention with rectify={rectify}"


class SoftmaxRule(_CheckedRule):
    name = "softmax attention"

    def forward(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        *,
        bias: Bias = None,
        mask: Tensor | None = None,
        dropout_p: float = 0.0,
    ) -> Tensor:
        return softmax_attention(q, k, v, bias=bias, mask=mask, dropout_p=dropout_p)

    def weights(self, q: Tensor, k: Tensor, *, bias: Bias = None, mask: Tensor | None = None) -> Tensor:
        return attention_weights(q, k, bias=bias, mask=mask)


class InhibitedRule(_CheckedRule):
    """ReLU(softmax(S) − α·softmax(−S)), with one learned α for the layer or one for each head."""

    def __init__(self, heads: int, *, alpha: float = 1.0, per_head: bool = False, rectify: bool = True) -> None:
        super().__init__()
        self.alpha = nn.Parameter(torch.full((heads if per_head else 1,), float(alpha)))
        self.rectify = rectify
        self.name = _inhibited_name(rectify)

    def _save_to_state_dict(self, state: dict[str, Tensor], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(state, prefix, keep_vars)
        state[prefix + "rectify"] = torch.tensor(self.rectify)

    def forward(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        *,
        bias: Bias = None,
        mask: Tensor | None = None,
        dropout_p: float = 0.0,
    ) -> Tensor:
        return inhibited_attention(q, k, v, self.alpha, rectify=self.rectify, bias=bias, mask=mask, dropout_p=dropout_p)

    def weights(self, q: Tensor, k: Tensor, *, bias: Bias = None, mask: Tensor | None = None) -> Tensor:
        return attention_weights(q, k, self.alpha, rectify=self.rectify, bias=bias, mask=mask)

    def weigh(self, scores: Tensor) -> Tensor:
        """Returns the weights, for a layer that has formed the scores itself."""
        return weights_of_scores(scores, self.alpha, rectify=self.rectify)


class DifferentialRule(_CheckedRule):
    """softmax(S₁) − λ·softmax(S₂) over the two halves of each head (Ye et al., arXiv:2410.05258)."""

    name = "differential attention"

    def __init__(self, head_width: int, block_index: int) -> None:
        super().__init__()
        self.lambda_start = 0.8 - 0.6 * math.exp(-0.3 * block_index)
        self.lambda_q1, self.lambda_k1, self.lambda_q2, self.lambda_k2 = (
            nn.Parameter(0.1 * torch.randn(head_width // 2)) for _ in range(4)
        )
        self.norm_weight = nn.Parameter(torch.ones(head_width))

    def strength(self) -> Tensor:
        first = (self.lambda_q1 * self.lambda_k1).sum().exp()
        second = (self.lambda_q2 * self.lambda_k2).sum().exp()
        return first - second + self.lambda_start

    def forward(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        *,
        bias: Bias = None,
        mask: Tensor | None = None,
        dropout_p: float = 0.0,
    ) -> Tensor:
        first, second = (
            softmax_attention(q_half, k_half, v, bias=bias, mask=mask, dropout_p=dropout_p)
            for q_half, k_half in zip(q.chunk(2, -1), k.chunk(2, -1), strict=True)
        )
        # The squares would overflow half precision.
        output = (first - self.strength() * second).to(torch.promote_types(v.dtype, torch.float32))
        normalised = output * torch.rsqrt(output.square().mean(-1, keepdim=True) + 1e-5)
        return (normalised * self.norm_weight * (1 - self.lambda_start)).to(v.dtype)

    def weights(self, q: Tensor, k: Tensor, *, bias: Bias = None, mask: Tensor | None = None) -> Tensor:
        first, second = (
            attention_weights(q_half, k_half, bias=bias, mask=mask)
            for q_half, k_half in zip(q.chunk(2, -1), k.chunk(2, -1), strict=True)
        )
        return first - self.strength() * second


Rule = SoftmaxRule | InhibitedRule | DifferentialRule


def apply_rule(rule: Rule, operands: Operands, dropout_p: float) -> Tensor:
    """The output as (batch, tokens, heads · width)."""
    q, k, v, bias, mask = operands
    return rule(q, k, v, bias=bias, mask=mask, dropout_p=dropout_p).transpose(1, 2).flatten(2)


def build_rule(config: RuleConfig, *, heads: int, head_width: int, block_index: int) -> Rule:
    """Builds a rule from its name, or from options such as `dict(rule="inhibited", per_head=True)`."""
    options: dict[str, Any] = {"rule": config} if isinstance(config, str) else dict(config)
    match options.pop("rule", None):
        case "softmax":
            return SoftmaxRule(**options)
        case "inhibited":
            return InhibitedRule(heads, **options)
        case "differential":
            return DifferentialRule(head_width, block_index, **options)
    raise InputError(f"attention={config!r}: choose 'softmax', 'inhibited' or 'differential', or dict(rule=NAME, ...)")
