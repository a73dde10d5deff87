"""The toolboxes' attention layers, rebuilt around an attention rule.

Each shares its stock layer's parameters, under the same names, and is called like it. Layers are recognised
by name, so that no toolbox need be imported.
"""

from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

from ...errors import InputError
from ...ops import linear
from .rules import Operands, Rule, apply_rule


class RuledLayer(nn.Module):
    def __init__(self, stock: Any, rule: Rule, dropout_p: float) -> None:
        super().__init__()
        for name, member in (stock._parameters | stock._modules).items():
            setattr(self, name, member)
        self.rule = rule
        self.num_heads: int = stock.num_heads
        self.dropout_p = dropout_p
        self.training = stock.training

    def operands(self, *args: Any, **kwargs: Any) -> Operands:
        """What the rule is given when the layer is called with these arguments."""
        raise NotImplementedError

    def _attend(self, operands: Operands) -> Tensor:
        return apply_rule(self.rule, operands, self.dropout_p if self.training else 0.0)

    def _split(self, qkv: Tensor) -> tuple[Tensor, ...]:
        return qkv.unflatten(-1, (3, self.num_heads, -1)).permute(2, 0, 3, 1, 4).unbind()


class PretrainLayer(RuledLayer):
    """mmpretrain's `MultiheadAttention`, of its ViT and DeiT."""

    qkv: nn.Linear
    proj: nn.Linear
    proj_drop: nn.Module
    gamma1: nn.Module
    out_drop: nn.Module

    def __init__(self, stock: Any, rule: Rule) -> None:
        super().__init__(stock, rule, stock.attn_drop)
        self.v_shortcut = stock.v_shortcut

    def operands(self, x: Tensor) -> Operands:
        return Operands(*self._split(self.qkv(x)))

    def forward(self, x: Tensor) -> Tensor:
        operands = self.operands(x)
        output = self.out_drop(self.gamma1(self.proj_drop(self.proj(self._attend(operands)))))
        return operands.v.squeeze(1) + output if self.v_shortcut else output


class TorchLayer(RuledLayer):
    """PyTorch's `MultiheadAttention` as mmcv wraps it, with tokens first: in mmseg's ViT and MiT."""

    in_proj_weight: Tensor
    in_proj_bias: Tensor | None
    out_proj: nn.Linear

    def __init__(self, stock: Any, rule: Rule) -> None:
        if stock.in_proj_weight is None or stock.bias_k is not None or stock.add_zero_attn:
            raise InputError("attention with kdim, vdim, add_bias_kv or add_zero_attn can't be inhibited")
        super().__init__(stock, rule, stock.dropout)

    def operands(self, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Operands:
        if options.get("attn_mask") is not None or options.get("key_padding_mask") is not None:
            raise InputError("attention that is called with attn_mask or key_padding_mask can't be inhibited")
        biases = [None] * 3 if self.in_proj_bias is None else self.in_proj_bias.chunk(3)
        projected = map(linear, (query, key, value), self.in_proj_weight.chunk(3), biases)
        return Operands(*(x.unflatten(-1, (self.num_heads, -1)).permute(1, 2, 0, 3) for x in projected))

    def forward(self, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> tuple[Tensor, None]:
        return self.out_proj(self._attend(self.operands(query, key, value, **options))).transpose(0, 1), None


class SwinLayer(RuledLayer):
    """Swin's `WindowMSA`, on (batch · windows, window², width)."""

    qkv: nn.Linear
    proj: nn.Linear
    proj_drop: nn.Module
    relative_position_bias_table: Tensor
    relative_position_index: Tensor

    def __init__(self, stock: Any, rule: Rule) -> None:
        super().__init__(stock, rule, stock.attn_drop.p)
        self.register_buffer("relative_position_index", stock.relative_position_index)
        # The rule divides by √width itself; what is left is the stock layer's `qk_scale`.
        self.query_scale = stock.scale * (stock.embed_dims // stock.num_heads) ** 0.5

    def init_weights(self) -> None:
        nn.init.trunc_normal_(self.relative_position_bias_table, std=0.02)

    def operands(self, x: Tensor, mask: Tensor | None = None) -> Operands:
        q, k, v = self._split(self.qkv(x))
        bias = self.relative_position_bias_table[self.relative_position_index].permute(2, 0, 1)[None]
        if mask is not None:
            # Swin hides keys from across a shifted window's seam by adding −100. As a bias, that would give
            # them all of the softmin.
            mask = (mask == 0).repeat(len(x) // len(mask), 1, 1)[:, None]
        return Operands(q * self.query_scale, k, v, bias, mask)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.proj_drop(self.proj(self._attend(self.operands(x, mask))))


_BY_FORWARD: dict[str, type[PretrainLayer | TorchLayer | SwinLayer]] = {
    "mmpretrain.models.utils.attention.MultiheadAttention.forward": PretrainLayer,
    "torch.nn.modules.activation.MultiheadAttention.forward": TorchLayer,
    "mmdet.models.backbones.swin.WindowMSA.forward": SwinLayer,
    "mmpretrain.models.utils.attention.WindowMSA.forward": SwinLayer,
    "mmseg.models.backbones.swin.WindowMSA.forward": SwinLayer,
}


def stock_layers(backbone: nn.Module) -> Iterator[tuple[str, Any]]:
    """The names and modules of the attention layers that `with_rule` can rebuild."""
    from mmcv.cnn.bricks.transformer import MultiheadAttention

    for name, layer in backbone.named_modules():
        kind = _BY_FORWARD.get(_forward_name(layer))
        parent = backbone.get_submodule(name.rpartition(".")[0])
        # Other owners of PyTorch's layer may read its weights without calling it.
        if kind is not None and (kind is not TorchLayer or isinstance(parent, MultiheadAttention)):
            yield name, layer


def with_rule(stock: nn.Module, rule: Rule) -> RuledLayer:
    return _BY_FORWARD[_forward_name(stock)](stock, rule)


def _forward_name(layer: nn.Module) -> str:
    """The code that would be replaced: a subclass with its own `forward` must not pass for its base."""
    forward = type(layer).forward
    return f"{forward.__module__}.{forward.__qualname__}"
