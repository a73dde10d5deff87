"""The toolboxes' Swin attention, rebuilt around a rule.

An intercepted layer would store its scores and both distributions. This one takes the fast paths, which store none.
"""

from typing import Any

from torch import Tensor, nn

from .rules import Operands, Rule, apply_rule

# They are named, so that no toolbox need be imported.
_STOCK_FORWARDS = (
    "mmdet.models.backbones.swin.WindowMSA.forward",
    "mmpretrain.models.utils.attention.WindowMSA.forward",
    "mmseg.models.backbones.swin.WindowMSA.forward",
)


class SwinLayer(nn.Module):
    """`WindowMSA`, on (batch · windows, window², width). It shares that layer's parameters, under the same names."""

    qkv: nn.Linear
    proj: nn.Linear
    proj_drop: nn.Module
    relative_position_bias_table: Tensor
    relative_position_index: Tensor

    def __init__(self, stock: Any, rule: Rule) -> None:
        super().__init__()
        for name, member in (stock._parameters | stock._modules).items():
            setattr(self, name, member)
        self.register_buffer("relative_position_index", stock.relative_position_index)
        self.rule = rule
        self.num_heads: int = stock.num_heads
        self.dropout_p: float = stock.attn_drop.p
        self.training = stock.training
        # The rule divides by √width itself; what is left is the stock layer's `qk_scale`.
        self.query_scale = stock.scale * (stock.embed_dims // stock.num_heads) ** 0.5

    def init_weights(self) -> None:
        nn.init.trunc_normal_(self.relative_position_bias_table, std=0.02)

    def operands(self, x: Tensor, mask: Tensor | None = None) -> Operands:
        """What the rule is given when the layer is called with these arguments."""
        q, k, v = self.qkv(x).unflatten(-1, (3, self.num_heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        bias = self.relative_position_bias_table[self.relative_position_index].permute(2, 0, 1)[None]
        if mask is not None:
            # Swin hides keys from across a shifted window's seam by adding −100. As a bias, that would give
            # them all of the softmin.
            mask = (mask == 0).repeat(len(x) // len(mask), 1, 1)[:, None]
        return Operands(q * self.query_scale, k, v, bias, mask)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        dropout_p = self.dropout_p if self.training else 0.0
        return self.proj_drop(self.proj(apply_rule(self.rule, self.operands(x, mask), dropout_p)))


def is_stock_swin_layer(layer: nn.Module) -> bool:
    """Goes by the layer's `forward`, so that a subclass with one of its own doesn't pass for its base."""
    forward = type(layer).forward
    return f"{forward.__module__}.{forward.__qualname__}" in _STOCK_FORWARDS
