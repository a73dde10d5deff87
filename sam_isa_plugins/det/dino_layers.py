"""The layers of mmcv's transformer, with the same weights and results, in forms that are faster on a CPU."""

from typing import Any

import torch
from mmcv.cnn.bricks.transformer import FFN
from mmcv.ops import MultiScaleDeformableAttention
from torch import Tensor, nn

from ..ops.attention.deformable import deformable_attention
from ..ops.products.linear_layers import is_eager

# Hidden activations of this size stay in the cache, and the allocator reuses their memory.
_HIDDEN_VALUES_AT_ONCE = 2**21


def use_fast_layers(module: nn.Module) -> None:
    """Changes the layers of `module` in place. On a GPU and in an export, each still runs mmcv's own code."""
    for layer in module.modules():
        if type(layer) is MultiScaleDeformableAttention:
            layer.__class__ = FastDeformableAttention
            layer.get_submodule("value_proj").register_forward_hook(_values_in_float32)
        elif type(layer) is FFN:
            layer.__class__ = PiecewiseFFN
        elif type(layer) is nn.MultiheadAttention:
            layer.register_forward_pre_hook(_without_attention_weights, with_kwargs=True)


def _values_in_float32(projection: nn.Module, arguments: tuple, values: Tensor) -> Tensor:
    """On a GPU mmcv rounds the sampling points to the values' type, and bfloat16 is coarser than a pixel."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def _without_attention_weights(layer: nn.Module, arguments: tuple, options: dict[str, Any]) -> tuple[tuple, dict]:
    """mmcv asks for the weights and drops them, which keeps PyTorch from using its fused attention."""
    is_from_mmcv = "query" in options and _runs_eagerly_on_a_cpu(options["query"])
    return arguments, ({"need_weights": False} | options if is_from_mmcv else options)


def _runs_eagerly_on_a_cpu(tokens: Tensor) -> bool:
    return tokens.is_cpu and is_eager(tokens)


class PiecewiseFFN(FFN):
    """It takes a few tokens at a time, as a matrix. On a batch, autograd would copy all that the ReLU overwrites."""

    def forward(self, x: Tensor, identity: Tensor | None = None) -> Tensor:
        if not (_runs_eagerly_on_a_cpu(x) and self.add_identity):
            return super().forward(x, identity)
        pieces = x.flatten(0, -2).split(_HIDDEN_VALUES_AT_ONCE // self.feedforward_channels)
        output = torch.cat([self.layers(piece) for piece in pieces]).view(x.shape)
        return (x if identity is None else identity) + self.dropout_layer(self.gamma2(output))


class FastDeformableAttention(MultiScaleDeformableAttention):
    """On a CPU, mmcv samples with `grid_sample`, even where its ops are compiled."""

    def forward(self, query: Tensor, key: Tensor | None = None, value: Tensor | None = None, **options: Any) -> Tensor:
        if _runs_eagerly_on_a_cpu(query) and self.batch_first:
            return self._forward_on_a_cpu(query, query if value is None else value, **options)
        return super().forward(query, key, value, **options)

    def _forward_on_a_cpu(
        self,
        query: Tensor,
        value: Tensor,
        *,
        reference_points: Tensor,
        spatial_shapes: Tensor,
        identity: Tensor | None = None,
        query_pos: Tensor | None = None,
        key_padding_mask: Tensor | None = None,
        **_: Any,
    ) -> Tensor:
        values = self.value_proj(value)
        if key_padding_mask is not None:
            values = values.masked_fill(key_padding_mask[..., None], 0.0)
        placed = query if query_pos is None else query + query_pos
        offsets, weights = (
            layer(placed).to(values.dtype).unflatten(-1, (self.num_heads, -1))
            for layer in (self.sampling_offsets, self.attention_weights)
        )
        points = self._points(offsets, reference_points.to(values.dtype), spatial_shapes)
        output = deformable_attention(
            values.unflatten(-1, (self.num_heads, -1)),
            spatial_shapes.tolist(),
            points.unflatten(-1, (self.num_levels, self.num_points, 2)),
            weights.softmax(-1).unflatten(-1, (self.num_levels, self.num_points)),
        )
        return self.dropout(self.output_proj(output.flatten(2))) + (query if identity is None else identity)

    def _points(self, offsets: Tensor, references: Tensor, shapes: Tensor) -> Tensor:
        """In each map's pixels. A reference is a point or a box, as shares of the map, for each map."""

        def for_each_point(pairs: Tensor) -> Tensor:
            # Broadcasting along the points would leave PyTorch an inner loop of two numbers, which is slow.
            return pairs.repeat(1, 1, 1, self.num_points).flatten(2)[:, :, None]

        sizes = shapes.flip(-1)
        centres = for_each_point(references[..., :2] * sizes - 0.5)
        if references.shape[-1] == 2:
            return centres + offsets
        return torch.addcmul(centres, offsets, for_each_point(references[..., 2:] * sizes / (2 * self.num_points)))
