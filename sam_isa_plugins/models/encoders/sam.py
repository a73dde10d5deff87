"""SAM's frozen image encoder with the adapter on it (Chen et al., arXiv:2304.09148)."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, cast

import torch
from mmengine.registry import MODELS
from segment_anything.modeling.common import LayerNorm2d
from torch import Tensor, nn

from ...checkpoints.sources import Source
from ...errors import InputError
from ..isa.rules import RuleConfig, build_rule
from ..tuning.adapter import Adapter
from ..vit.trunk import Architecture, Block, Positions, ViT, to_feature_map
from .frozen_base import RANDOM, FrozenBase, stretch_to_whole_patches
from .sam_weights import encoder_of, read_sam

ARCHITECTURES = {
    "base": Architecture(width=768, depth=12, heads=12, window=14, global_blocks=(2, 5, 8, 11)),
    "large": Architecture(width=1024, depth=24, heads=16, window=14, global_blocks=(5, 11, 17, 23)),
    "huge": Architecture(width=1280, depth=32, heads=16, window=14, global_blocks=(7, 15, 23, 31)),
}
STORED_GRID = (64, 64)
EMBEDDING_WIDTH = 256


@MODELS.register_module()
class SAMAdapterViT(FrozenBase, ViT):
    """Returns a map at a sixteenth of the input's size for each of `out_indices`.

    Args:
        arch: "base", "large", "huge", or the fields of an `Architecture`.
        base: SAM's weights, as a file, a folder, a URL or hf://OWNER/NAME.
        adapter: options of `Adapter`: `guides`, `width`, `zero_start`. With no guides there is no adapter.
        attention: "inhibited" puts ISA in the frozen blocks, and trains its α.
        train_norms: also train the blocks' LayerNorms, which the paper doesn't.
        lora: the rank of LoRA in the blocks' linear layers, which the paper doesn't have.
        with_image: put the image in front of the maps, for `DetailHead`.
        with_neck: pass each output through SAM's neck, to 256 channels.
        trunk_dtype: "bfloat16" or "float16" holds and runs the frozen blocks' matrices in half the memory.
    """

    def __init__(
        self,
        arch: str | Mapping[str, Any] = "base",
        *,
        base: Source,
        adapter: Mapping[str, Any] | None = None,
        attention: RuleConfig = "softmax",
        train_norms: bool = False,
        lora: int = 0,
        out_indices: int | Sequence[int] = -1,
        with_neck: bool = True,
        with_image: bool = False,
        with_cp: bool = False,
        trunk_dtype: str = "float32",
        init_cfg: Any = None,
    ) -> None:
        architecture = architecture_of(arch)
        if trunk_dtype not in ("float32", "bfloat16", "float16"):
            raise InputError(f"trunk_dtype={trunk_dtype!r}: choose float32, bfloat16 or float16")
        if not base or init_cfg:
            raise InputError("SAMAdapterViT takes SAM's weights as base=..., and a trained adapter through load_from")
        # On the meta device, so that no time or memory goes into weights that are replaced at once.
        with nullcontext() if base == RANDOM else torch.device("meta"):
            super().__init__(architecture, Positions(STORED_GRID, relative=True), with_cp=with_cp)
            self.neck = _neck(architecture.width)
        stored = None if base == RANDOM else encoder_of(read_sam(base))
        self.adopt_base(base, stored, f"SAM's encoder with arch={arch!r}")
        self.run_trunk_in(getattr(torch, trunk_dtype))

        self.out_indices = architecture.block_indices(out_indices)
        self.with_neck, self.with_image = with_neck, with_image
        depth = max(self.out_indices) + 1  # Later blocks never run, and DDP rejects parameters without a gradient.
        options = dict(adapter or {})
        has_guides = bool(options.get("guides", True))
        self.adapter = Adapter(architecture.width, depth, architecture.patch_size, **options) if has_guides else None
        head_width = architecture.width // architecture.heads
        for index in range(depth):
            block = cast(Block, self.blocks[index])
            block.attn.rule = build_rule(attention, heads=architecture.heads, head_width=head_width, block_index=index)
            self.tune_block(block, lora, train_norms)
        self.note_unfrozen()

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        if torch.is_grad_enabled():
            self.note_unfrozen()
        given = (images,) if self.with_image else ()
        images = stretch_to_whole_patches(images, self.architecture.patch_size)
        patches, grid = self.patch_embed(images)
        prompt = partial(self.adapter.prompt, self.adapter(images, patches)) if self.adapter else None
        with self.trunk_precision(images.device):
            outputs = self.run_blocks(self.add_positions(patches, grid), grid, self.out_indices, prompt)
        maps = (to_feature_map(tokens, grid) for tokens in outputs)
        return given + tuple(self.neck(feature) if self.with_neck else feature for feature in maps)


def architecture_of(arch: str | Mapping[str, Any]) -> Architecture:
    if isinstance(arch, str) and arch not in ARCHITECTURES:
        raise InputError(f"arch={arch!r}: choose one of {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[arch] if isinstance(arch, str) else Architecture(**arch)


def _neck(width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(width, EMBEDDING_WIDTH, 1, bias=False),
        LayerNorm2d(EMBEDDING_WIDTH),
        nn.Conv2d(EMBEDDING_WIDTH, EMBEDDING_WIDTH, 3, padding=1, bias=False),
        LayerNorm2d(EMBEDDING_WIDTH),
    )
