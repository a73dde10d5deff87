"""A ViT backbone with inhibited, softmax or differential attention, for classifiers and for dense heads."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from mmengine.logging import print_log
from mmengine.registry import MODELS
from torch import Tensor, nn

from ...checkpoints.sources import require_match
from ...errors import InputError
from ..decoders.feature_pyramid import placed
from ..isa.rules import RuleConfig
from ..vit.trunk import NORM_EPS, Architecture, Positions, ViT, to_feature_map
from .normalisation import Normalisation, require_normalisation
from .vit_weights import Pretrained, backbone_tensors, fit_positions

ARCHITECTURES = {
    "tiny": Architecture(width=192, depth=12, heads=3),
    "small": Architecture(width=384, depth=12, heads=6),
    "base": Architecture(width=768, depth=12, heads=12),
    "large": Architecture(width=1024, depth=24, heads=16),
}
OUT_TYPES = ("cls_token", "avg_featmap", "featmap")
# A plain ViT's weights have none of these, so they keep their starting values.
_OPTIONAL_IN_WEIGHTS = (".rule.alpha", ".rel_pos_h", ".rel_pos_w")


@MODELS.register_module()
class ISAViT(ViT):
    """Takes images of any size, and gives one output for each block of `out_indices`.

    Args:
        arch: 'tiny', 'small', 'base', 'large', or `dict(width=, depth=, heads=, mlp_ratio=4)`.
        attention: 'inhibited', 'softmax' or 'differential', or options as in `dict(rule='inhibited', per_head=True)`.
        img_size: The size for which learned positions are stored. They are resized for any other.
        out_type: 'cls_token' and 'avg_featmap' give (batch, width), 'featmap' (batch, width, rows, columns).
        with_cls_token: By default there is a class token only where it is the output.
        window_size: In patches. All blocks but `global_blocks` attend within windows of this side.
        global_blocks: By default the last block of each quarter, as in ViTDet.
        final_norm: Normalises the last block's output.
        frozen_stages: 0 freezes the patch and position embeddings; n freezes the first n blocks too.
        with_cp: Recomputes each block in the backward pass, to save memory.
    """

    def __init__(
        self,
        arch: str | Mapping[str, Any] = "small",
        *,
        attention: RuleConfig = "inhibited",
        img_size: int | Sequence[int] = 224,
        patch_size: int = 16,
        out_type: str = "cls_token",
        out_indices: int | Sequence[int] = -1,
        with_cls_token: bool | None = None,
        positions: Literal["learned", "sincos"] = "learned",
        relative_positions: bool = False,
        window_size: int = 0,
        global_blocks: Sequence[int] | None = None,
        final_norm: bool = True,
        drop_path_rate: float = 0.0,
        attention_dropout: float = 0.0,
        frozen_stages: int = -1,
        with_cp: bool = False,
        init_cfg: Any = None,
    ) -> None:
        _require_choice("out_type", out_type, OUT_TYPES)
        _require_choice("positions", positions, ("learned", "sincos"))
        if out_type == "cls_token" and with_cls_token is False:
            raise InputError("out_type='cls_token' needs a class token; without one, take 'avg_featmap'")
        architecture = _architecture(arch, patch_size, window_size, global_blocks)
        height, width = (img_size, img_size) if isinstance(img_size, int) else img_size
        super().__init__(
            architecture,
            Positions((-(-height // patch_size), -(-width // patch_size)), positions, relative_positions),
            attention=attention,
            class_token=out_type == "cls_token" or bool(with_cls_token),
            drop_path_rate=drop_path_rate,
            attention_dropout=attention_dropout,
            with_cp=with_cp,
            init_cfg=init_cfg,
        )
        self.out_type = out_type
        self.out_indices = architecture.block_indices(out_indices)
        self.norm = nn.LayerNorm(architecture.width, eps=NORM_EPS) if final_norm else nn.Identity()
        self.frozen_stages = frozen_stages
        self.input_normalisation: Normalisation | None = None
        self._draw_weights()
        self._freeze()

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        patches, grid = self.patch_embed(images)
        outputs = []
        blocks = self.run_blocks(self.add_positions(patches, grid), grid, self.out_indices)
        for index, tokens in zip(self.out_indices, blocks, strict=True):
            if index == len(self.blocks) - 1:
                tokens = self.norm(tokens)
            patches = tokens if self.cls_token is None else tokens[:, 1:]
            if self.out_type == "featmap":
                outputs.append(
                    placed(to_feature_map(patches, grid).contiguous(), images.shape[-2:], self.architecture.patch_size)
                )
            else:
                outputs.append(tokens[:, 0] if self.out_type == "cls_token" else patches.mean(dim=1))
        return tuple(outputs)

    def init_weights(self) -> None:
        pretrained = Pretrained.named_by(self.init_cfg)
        if pretrained is None or self._is_init:
            super().init_weights()
            return
        source = pretrained.checkpoint
        tensors = fit_positions(backbone_tensors(pretrained), self, source)
        if isinstance(self.norm, nn.Identity):
            tensors = {key: t for key, t in tensors.items() if not key.startswith(("norm.", "fc_norm."))}
        own = self.state_dict()
        tensors = {key: t for key, t in own.items() if key.endswith(_OPTIONAL_IN_WEIGHTS)} | tensors
        require_match(tensors, own, source=source, model="this ISAViT")
        if pretrained.check_normalisation and self.input_normalisation:
            require_normalisation(self.input_normalisation, source)
        self.load_state_dict(tensors)
        self.is_init = True
        print_log(f"ISAViT starts from {source}", logger="current")

    def train(self, mode: bool = True) -> "ISAViT":
        super().train(mode)
        for block in self.blocks[: max(self.frozen_stages, 0)]:
            block.eval()
        return self

    def get_layer_depth(self, param_name: str, prefix: str = "") -> tuple[int, int]:
        """A parameter's layer and the number of layers, as mmpretrain's own layer decay asks for them."""
        last = len(self.blocks) + 1
        layer = layer_of(param_name.removeprefix(prefix), last) if param_name.startswith(prefix) else last
        return layer, last + 1

    def _draw_weights(self) -> None:
        for module in self.blocks.modules():
            if isinstance(module, nn.Linear):
                nn.init.normal_(module.weight, std=0.02)
                nn.init.zeros_(module.bias)
        for embedding in self.parameters(recurse=False):
            nn.init.normal_(embedding, std=0.02)

    def _freeze(self) -> None:
        depth = len(self.blocks)
        if not -1 <= self.frozen_stages <= depth:
            raise InputError(f"frozen_stages={self.frozen_stages} must be from -1 to {depth}")
        for name, parameter in self.named_parameters():
            layer, _ = self.get_layer_depth(name)
            # Layers past the last output get no gradient, which DDP rejects unless they are frozen.
            if not self.frozen_stages < min(layer, depth) <= max(self.out_indices) + 1:
                parameter.requires_grad_(False)


def layer_of(parameter_name: str, last: int) -> int:
    """0 for a ViT's embeddings, i + 1 for its block i, and `last` for whatever follows the blocks."""
    match parameter_name.split("."):
        case ["blocks", index, *_]:
            return int(index) + 1
        case ["patch_embed" | "pos_embed" | "cls_token", *_]:
            return 0
    return last


def _architecture(
    arch: str | Mapping[str, Any], patch_size: int, window: int, global_blocks: Sequence[int] | None
) -> Architecture:
    if isinstance(arch, str):
        _require_choice("arch", arch, tuple(ARCHITECTURES))
        sizes = ARCHITECTURES[arch]
    elif arch.keys() - {"mlp_ratio"} == {"width", "depth", "heads"} and arch["width"] % arch["heads"] == 0:
        sizes = Architecture(**arch)
    else:
        raise InputError(f"arch={dict(arch)} must give width, depth, and heads that divide the width")
    if global_blocks is None:
        global_blocks = [-(-sizes.depth * quarter // 4) - 1 for quarter in range(1, 5)]
    if not all(0 <= index < sizes.depth for index in global_blocks):
        raise InputError(f"global_blocks={global_blocks} must be from 0 to {sizes.depth - 1}")
    return dataclasses.replace(sizes, patch_size=patch_size, window=window, global_blocks=tuple(global_blocks))


def _require_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{name}={value!r}: choose one of {', '.join(map(repr, choices))}")
