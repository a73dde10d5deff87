"""SAM's frozen image encoder with the adapter on it (Chen et al., arXiv:2304.09148)."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, cast

import torch
from mmengine.registry import MODELS
from segment_anything.modeling.common import LayerNorm2d
from torch import Tensor, nn
from torch.nn import functional as F

from ...checkpoints.formats import FORMAT_VERSION, require_known_format
from ...checkpoints.sources import Source, require_match, with_prefix
from ...errors import InputError
from ..isa.rules import RuleConfig, build_rule
from ..tuning.adapter import Adapter
from ..vit.trunk import Architecture, Block, Positions, ViT, to_feature_map
from .sam_weights import RANDOM, encoder_of, identify, read_sam

ARCHITECTURES = {
    "base": Architecture(width=768, depth=12, heads=12, window=14, global_blocks=(2, 5, 8, 11)),
    "large": Architecture(width=1024, depth=24, heads=16, window=14, global_blocks=(5, 11, 17, 23)),
    "huge": Architecture(width=1280, depth=32, heads=16, window=14, global_blocks=(7, 15, 23, 31)),
}
STORED_GRID = (64, 64)
EMBEDDING_WIDTH = 256


@MODELS.register_module()
class SAMAdapterViT(ViT):
    """Returns a map at a sixteenth of the input's size for each of `out_indices`.

    The constructor loads `base`, because `init_model` erases `init_cfg` and testing never runs `init_weights`.
    `state_dict` leaves the base out and records its identity; loading refuses a state trained on another.

    Args:
        arch: "base", "large", "huge", or the fields of an `Architecture`.
        base: SAM's weights, as a file, a folder, a URL or hf://OWNER/NAME.
        adapter: options of `Adapter`: `guides`, `width`, `zero_start`.
        attention: "inhibited" puts ISA in the frozen blocks, and trains its α.
        train_norms: also train the blocks' LayerNorms, which the paper doesn't.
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
        out_indices: int | Sequence[int] = -1,
        with_neck: bool = True,
        with_cp: bool = False,
        trunk_dtype: str = "float32",
        init_cfg: Any = None,
    ) -> None:
        if isinstance(arch, str) and arch not in ARCHITECTURES:
            raise InputError(f"arch={arch!r}: choose one of {', '.join(ARCHITECTURES)}")
        if trunk_dtype not in ("float32", "bfloat16", "float16"):
            raise InputError(f"trunk_dtype={trunk_dtype!r}: choose float32, bfloat16 or float16")
        if not base or init_cfg:
            raise InputError("SAMAdapterViT takes SAM's weights as base=..., and a trained adapter through load_from")
        architecture = ARCHITECTURES[arch] if isinstance(arch, str) else Architecture(**arch)
        # On the meta device, so that no time or memory goes into weights that are replaced at once.
        with nullcontext() if base == RANDOM else torch.device("meta"):
            super().__init__(architecture, Positions(STORED_GRID, relative=True), with_cp=with_cp)
            self.neck = _neck(architecture.width)
        self.base = base
        self._load_base(f"SAM's encoder with arch={arch!r}")
        self.run_trunk_in(getattr(torch, trunk_dtype))

        self.out_indices = architecture.block_indices(out_indices)
        self.with_neck = with_neck
        depth = max(self.out_indices) + 1  # Later blocks never run, and DDP rejects parameters without a gradient.
        self.adapter = Adapter(architecture.width, depth, architecture.patch_size, **(adapter or {}))
        head_width = architecture.width // architecture.heads
        for index in range(depth):
            block = cast(Block, self.blocks[index])
            block.attn.rule = build_rule(attention, heads=architecture.heads, head_width=head_width, block_index=index)
            block.norm1.requires_grad_(train_norms)
            block.norm2.requires_grad_(train_norms)
        self._note_unfrozen()

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        if torch.is_grad_enabled():
            self._note_unfrozen()
        images = _stretch_to_whole_patches(images, self.architecture.patch_size)
        patches, grid = self.patch_embed(images)
        prompt = partial(self.adapter.prompt, self.adapter(images, patches))
        with self._trunk_precision(images.device):
            outputs = self.run_blocks(self.add_positions(patches, grid), grid, self.out_indices, prompt)
        maps = (to_feature_map(tokens, grid) for tokens in outputs)
        return tuple(self.neck(feature) if self.with_neck else feature for feature in maps)

    def run_trunk_in(self, dtype: torch.dtype) -> None:
        """From now on the blocks run in `dtype`, and their frozen matrices are rounded to it."""
        self.trunk_dtype = dtype
        untrained = self._untrained_parameters()
        for name, layer in self.blocks.named_modules(prefix="blocks"):
            if isinstance(layer, nn.Linear) and all(key in untrained for key, _ in layer.named_parameters(name)):
                layer.to(dtype)

    def _trunk_precision(self, device: torch.device) -> AbstractContextManager[Any]:
        return nullcontext() if self.trunk_dtype == torch.float32 else torch.autocast(device.type, self.trunk_dtype)

    def _load_base(self, description: str) -> None:
        encoder = dict(self.named_parameters())
        if self.base != RANDOM:
            stored = encoder_of(read_sam(self.base))
            require_match(stored, encoder, source=self.base, model=description)
            for key in encoder:
                owner, _, name = key.rpartition(".")
                # Copied, since the stored tensor may map a file that changes under us.
                weight = stored.pop(key).to(torch.float32, copy=True)
                setattr(self.get_submodule(owner), name, nn.Parameter(weight))
        self.requires_grad_(False)
        self._untrained_keys = list(encoder)
        self._base_identity = identify(dict(self.named_parameters()))

    def state_dict(self, *args: Any, prefix: str = "", **kwargs: Any) -> dict[str, Any]:
        state = super().state_dict(*args, prefix=prefix, **kwargs)
        for key in self._untrained_parameters():
            del state[prefix + key]
        state[prefix + "base_identity"] = self._base_identity.clone()
        state[prefix + "format_version"] = torch.tensor(FORMAT_VERSION)
        return state

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        stored = with_prefix(state_dict, prefix)
        if "base_identity" not in stored or "format_version" not in stored:
            raise InputError("the checkpoint holds no trained SAM-Adapter. SAM's own weights go in base=...")
        require_known_format(int(stored["format_version"]), "the checkpoint")
        if not torch.equal(stored["base_identity"].cpu(), self._base_identity):
            raise InputError(f"the checkpoint was trained on other base weights than {self.base}")
        require_match(stored, self.state_dict(), source="the checkpoint", model="the config's SAMAdapterViT")
        del state_dict[prefix + "base_identity"], state_dict[prefix + "format_version"]
        self._note_unfrozen()
        state_dict.update({prefix + key: weight for key, weight in self._untrained_parameters().items()})
        super()._load_from_state_dict(state_dict, prefix, *args)

    def __getstate__(self) -> dict[str, Any]:
        self._note_unfrozen()  # mmengine's EMA freezes its copy before anything has run, and then averages into it.
        return super().__getstate__()

    def _note_unfrozen(self) -> None:
        """A part of the base that could learn is stored like the adapter from now on, even if it is frozen again."""
        self._untrained_keys = list(self._untrained_parameters())

    def _untrained_parameters(self) -> dict[str, nn.Parameter]:
        weights = dict(self.named_parameters())
        return {key: weights[key] for key in self._untrained_keys if key in weights and not weights[key].requires_grad}


def _neck(width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(width, EMBEDDING_WIDTH, 1, bias=False),
        LayerNorm2d(EMBEDDING_WIDTH),
        nn.Conv2d(EMBEDDING_WIDTH, EMBEDDING_WIDTH, 3, padding=1, bias=False),
        LayerNorm2d(EMBEDDING_WIDTH),
    )


def _stretch_to_whole_patches(images: Tensor, patch_size: int) -> Tensor:
    """Heads stretch the maps over the whole image, so padding it instead would shift their masks."""
    size = tuple(-(-side // patch_size) * patch_size for side in images.shape[-2:])
    return images if size == images.shape[-2:] else F.interpolate(images, size, mode="bilinear")
