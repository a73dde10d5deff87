"""A frozen encoder from timm, such as DINOv2 or SAM 2's Hiera, with LoRA and the adapter in it."""

import copy
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from mmengine.model import BaseModule
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from ...checkpoints.sources import Source
from ...errors import InputError
from ...ops import use_fast_products
from ..decoders.feature_pyramid import placed
from ..isa.conversion import inhibited
from ..isa.rules import InhibitedRule, RuleConfig
from ..tuning.adapter import Adapter
from .frozen_base import RANDOM, FrozenBase, stretch_to_whole_patches
from .timm_trunks import build_trunk, is_hiera, read_trunk, shape_of

# Up to here a CPU's plain bfloat16 products are three times as fast as PyTorch's flash attention, and fit in memory.
_MOST_TOKENS_UNFUSED = 1500


@MODELS.register_module()
class TimmEncoder(FrozenBase, BaseModule):
    """Returns four feature maps: of a Hiera's stages, or of a ViT's blocks at each quarter of its depth.

    Args:
        arch: timm's name for a ViT, or for one of SAM 2's Hieras.
        base: its weights, as a file, a folder, a URL or hf://OWNER/NAME.
        lora: the rank of LoRA in every linear layer of the tuned blocks.
        adapter: options of `Adapter`. A Hiera gets one for each stage. Its guides see the tokens where it starts.
        train_norms: also train the tuned blocks' LayerNorms.
        first_tuned_block: earlier ones stay as they are, and cost nothing in the backward pass.
        attention: "inhibited" puts ISA in the tuned blocks, and trains its α. A dict gives `inhibited` its options.
        with_image: put the image in front of the maps, for a decoder that draws its edges from it.
        with_cp: recompute each block in the backward pass, to save memory.
    """

    def __init__(
        self,
        arch: str,
        *,
        base: Source,
        lora: int = 0,
        adapter: Mapping[str, Any] | None = None,
        train_norms: bool = False,
        first_tuned_block: int = 0,
        attention: RuleConfig = "softmax",
        with_image: bool = False,
        with_cp: bool = False,
        init_cfg: Any = None,
    ) -> None:
        if not base or init_cfg:
            raise InputError("TimmEncoder takes pretrained weights as base=..., and trained ones through load_from")
        super().__init__()
        self.arch, self.shape, self.with_image, self.with_cp = arch, shape_of(arch), with_image, with_cp
        if not 0 <= first_tuned_block < self.shape.depth:
            raise InputError(f"first_tuned_block={first_tuned_block}: {arch} has blocks 0 to {self.shape.depth - 1}")
        self._build_trunk(base)
        self.tuned = range(first_tuned_block, self.shape.depth)
        self.adapters = nn.ModuleDict()
        for index in self.tuned:
            self.tune_block(self.trunk.blocks[index], lora, train_norms)
            width = self.shape.widths[index]
            if adapter is not None and str(width) not in self.adapters:
                self.adapters[str(width)] = Adapter(
                    width, len(self._alike(index)), self.shape.strides[index], **adapter
                )
        self._use_rule(attention)
        self.note_unfrozen()

    def init_weights(self) -> None:
        """mmengine would call timm's own, which draws the base anew."""
        self._is_init = True

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        if torch.is_grad_enabled():
            self.note_unfrozen()
        whole = stretch_to_whole_patches(images, self.shape.strides[-1])
        # A view of the trunk whose blocks go through `_run_block`, so that each family keeps its own forward pass.
        trunk, guidance = copy.copy(self.trunk), {}  # type: ignore[var-annotated]
        vars(trunk)["blocks"] = [partial(self._run_block, index, whole, guidance) for index in range(self.shape.depth)]
        with self.trunk_precision(images.device):
            self._choose_attention(whole)
            maps = trunk.forward_intermediates(
                whole, None if is_hiera(self.arch) else list(self.shape.stage_ends), intermediates_only=True
            )
        return (*([images] if self.with_image else []), *(placed(map_.float(), images.shape[-2:]) for map_ in maps))

    def _build_trunk(self, base: Source) -> None:
        # On the meta device, so that no time goes into weights that are replaced at once.
        with nullcontext() if base == RANDOM else torch.device("meta"):
            self.trunk = build_trunk(self.arch)
        if any(buffer.is_meta for buffer in self.trunk.buffers()):  # Rotary positions are computed, not stored.
            self.trunk = build_trunk(self.arch)
        stored = None if base == RANDOM else read_trunk(base, set(dict(self.trunk.named_parameters())))
        self.adopt_base(base, stored and {f"trunk.{key}": tensor for key, tensor in stored.items()}, self.arch)
        use_fast_products(self.trunk)

    def _use_rule(self, attention: RuleConfig) -> None:
        options: dict[str, Any] = {"rule": attention} if isinstance(attention, str) else dict(attention)
        if (rule := options.pop("rule", None)) not in ("softmax", "inhibited"):
            raise InputError(f"attention={attention!r}: choose 'softmax' or 'inhibited'")
        self.is_inhibited = rule == "inhibited"
        if self.is_inhibited:
            for module in inhibited(self.trunk.blocks[self.tuned.start :], **options).modules():
                if isinstance(module, InhibitedRule):
                    module.requires_grad_()

    def _alike(self, index: int) -> list[int]:
        """The tuned blocks that share an adapter with this one."""
        return [other for other in self.tuned if self.shape.widths[other] == self.shape.widths[index]]

    def _run_block(
        self, index: int, images: Tensor, guidance: dict[str, Tensor], tokens: Tensor, **options: Any
    ) -> Tensor:
        """`tokens` are (batch, prefix + patches, width) in a ViT, and (batch, rows, columns, width) in a Hiera."""
        if index in self.tuned and (stage := str(self.shape.widths[index])) in self.adapters:
            adapter: Any = self.adapters[stage]
            prefix = getattr(self.trunk, "num_prefix_tokens", 0)
            if stage not in guidance:
                guidance[stage] = adapter(images, tokens.flatten(1, -2)[:, prefix:])
            prompt = adapter.prompt(guidance[stage], self._alike(index).index(index))
            tokens = tokens + F.pad(prompt, (0, 0, prefix, 0)).view(tokens.shape)
        block = self.trunk.blocks[index]
        if self.with_cp and torch.is_grad_enabled() and index in self.tuned:
            return checkpoint(block, tokens, use_reentrant=False, **options)
        return block(tokens, **options)

    def _choose_attention(self, images: Tensor) -> None:
        tokens = images[0, 0].numel() // self.shape.strides[len(self.shape.strides) // 2] ** 2
        is_plain = images.is_cpu and self.trunk_dtype == torch.bfloat16 and tokens <= _MOST_TOKENS_UNFUSED
        for block in self.trunk.blocks[: self.tuned.start if self.is_inhibited else None]:
            block.attn.fused_attn = not is_plain
