"""DINO as a function of tensors, for exporters.

mmdet reads the images' sizes from Python objects and the pyramid's from a tensor. An exporter needs the reverse.
"""

import copy
from typing import Any

import torch
from mmcv.ops.multi_scale_deform_attn import MultiScaleDeformableAttention, multi_scale_deformable_attn_pytorch
from mmdet.models import DINO
from torch import Tensor, nn
from torch.nn import functional as F

from ..errors import InputError
from ..models.encoders.normalisation import normalised


class DetectorNetwork(nn.Module):
    """Takes RGB bytes (batch, H, W, 3), and gives the `boxes`, `scores` and `labels` of each image's best detections.

    Boxes are (batch, detections, 4) as left, top, right and bottom in the input's pixels. Labels start at 0. For
    images that are padded below and right, `sizes` (batch, 2) has the height and width of each without its padding.
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        if not isinstance(model, DINO):
            raise InputError(f"of mmdet's detectors only DINO and ISADINO can be exported, not {type(model).__name__}")
        self.model: Any = copy.deepcopy(model)
        for owner in list(self.model.modules()):
            for name, layer in owner.named_children():
                if isinstance(layer, MultiScaleDeformableAttention):
                    setattr(owner, name, _DeformableAttention(layer))
        self.eval()

    def forward(self, images: Tensor, sizes: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        preprocessor = self.model.data_preprocessor
        pixels = normalised(images, preprocessor, preprocessor._channel_conversion)
        height, width = pixels.shape[2:]
        if sizes is None:
            sizes = torch.ones_like(pixels[:, 0, 0, :2]) * pixels.new_tensor([height, width])
        divisor = preprocessor.pad_size_divisor
        pixels = F.pad(pixels, (0, -width % divisor, 0, -height % divisor))
        shape = pixels.shape[2:]
        pixels = pixels.masked_fill(_padding(sizes, shape, shape)[:, None], preprocessor.pad_value)
        return self._best(*self._transform(self.model.extract_feat(pixels), sizes, shape), sizes)

    def _transform(self, levels: list[Tensor], sizes: Tensor, input_shape: Any) -> tuple[Tensor, Tensor]:
        """Each query's class logits, and its box as centre and size from 0 to 1."""
        model, shapes = self.model, [tuple(level.shape[2:]) for level in levels]
        masks = [_padding(sizes, input_shape, shape) for shape in shapes]
        positions = [
            model.positional_encoding(mask.float()) + embedding[:, None, None]
            for mask, embedding in zip(masks, model.level_embed.unbind(), strict=True)
        ]
        mask = torch.cat([mask.flatten(1) for mask in masks], 1)
        ratios = torch.stack([model.get_valid_ratio(mask) for mask in masks], 1)
        layout = {"key_padding_mask": mask, "spatial_shapes": shapes, "level_start_index": None, "valid_ratios": ratios}
        memory = model.encoder(query=_as_tokens(levels), query_pos=_as_tokens(positions), **layout)
        start, _ = model.pre_decoder(memory, mask, shapes)
        states, references = model.decoder(
            query=start["query"],
            value=memory,
            self_attn_mask=None,
            reference_points=start["reference_points"],
            reg_branches=model.bbox_head.reg_branches,
            **layout,
        )
        logits, boxes = model.bbox_head(states, list(references.unbind()))
        return logits[-1], boxes[-1]

    def _best(self, logits: Tensor, boxes: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        queries, classes = logits.shape[1:]
        scores, picked = logits.sigmoid().flatten(1).topk(self.model.bbox_head.test_cfg.get("max_per_img", queries))
        centres, extents = boxes.gather(1, (picked // classes)[..., None].repeat(1, 1, 4)).split(2, -1)
        corners = torch.cat([centres - extents / 2, centres + extents / 2], -1).clamp(0, 1)
        return corners * sizes[:, None, [1, 0, 1, 0]], scores, picked % classes


class _DeformableAttention(nn.Module):
    """mmcv's layer, for batch-first tokens and for `spatial_shapes` that are plain numbers."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.stock = stock

    def forward(
        self,
        query: Tensor,
        *,
        value: Tensor,
        query_pos: Tensor,
        key_padding_mask: Tensor,
        reference_points: Tensor,
        spatial_shapes: list[tuple[int, int]],
        **_: Any,
    ) -> Tensor:
        layer, placed_query = self.stock, query + query_pos
        heads, levels, points = layer.num_heads, layer.num_levels, layer.num_points
        values = layer.value_proj(value).masked_fill(key_padding_mask[..., None], 0).unflatten(-1, (heads, -1))
        offsets = layer.sampling_offsets(placed_query).unflatten(-1, (heads, levels, points, 2))
        weights = layer.attention_weights(placed_query).unflatten(-1, (heads, -1)).softmax(-1)
        reference = reference_points[:, :, None, :, None]  # (batch, queries, 1, levels, 1, 2 or 4)
        if reference.shape[-1] == 2:  # Around a point, offsets are in cells. In a box, they are shares of its size.
            offsets = offsets / offsets.new_tensor([shape[::-1] for shape in spatial_shapes])[:, None]
        else:
            offsets = offsets * reference[..., 2:] / (2 * points)
        places, weights = reference[..., :2] + offsets, weights.unflatten(-1, (levels, points))
        return query + layer.output_proj(multi_scale_deformable_attn_pytorch(values, spatial_shapes, places, weights))


def _padding(sizes: Tensor, input_shape: Any, shape: Any) -> Tensor:
    """(batch, *shape): whether a cell's first pixel lies outside its image, as mmdet decides it."""
    rows, columns = (
        (torch.arange(cells, device=sizes.device) * side // cells).to(sizes.dtype) >= sizes[:, axis, None]
        for axis, (side, cells) in enumerate(zip(input_shape, shape, strict=True))
    )
    return rows[:, :, None] | columns[:, None, :]


def _as_tokens(levels: list[Tensor]) -> Tensor:
    return torch.cat([level.flatten(2) for level in levels], 2).transpose(1, 2)
