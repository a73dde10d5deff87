"""Pretrained weights that stay frozen, are named by their identity, and are left out of checkpoints."""

import hashlib
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...checkpoints.formats import FORMAT_VERSION, require_known_format
from ...checkpoints.sources import Source, require_match, with_prefix
from ...errors import InputError
from ..tuning.lora import add_lora

# `base=RANDOM` asks for untrained weights, for benchmarks and tests. Nothing else leaves them random.
RANDOM = "random"


class FrozenBase(nn.Module):
    """For a backbone whose constructor calls `adopt_base`, adds what trains, and calls `note_unfrozen`.

    The constructor loads the base, because `init_model` erases `init_cfg` and testing never runs `init_weights`.
    `state_dict` leaves it out and records its identity; loading refuses a state that was trained on another.
    """

    stores_its_base = False
    trunk_dtype = torch.float32

    def adopt_base(self, base: Source, stored: dict[str, Tensor] | None, description: str) -> None:
        """All parameters so far are the base. They take the `stored` values, if any, and may be on the meta device."""
        self.base = base
        own = dict(self.named_parameters())
        if stored is not None:
            require_match(stored, own, source=base, model=description)
            for key in own:
                owner, _, name = key.rpartition(".")
                # Copied, since the stored tensor may map a file that changes under us.
                weight = stored.pop(key).to(torch.float32, copy=True)
                setattr(self.get_submodule(owner), name, nn.Parameter(weight))
        self.requires_grad_(False)
        self._untrained_keys = list(own)
        self._base_identity = identify(dict(self.named_parameters()))

    @staticmethod
    def tune_block(block: Any, lora: int, train_norms: bool) -> None:
        if lora:
            add_lora(block, lora)
        block.norm1.requires_grad_(train_norms)
        block.norm2.requires_grad_(train_norms)

    def run_trunk_in(self, dtype: torch.dtype) -> None:
        """From now on the blocks run in `dtype`, and their frozen matrices are rounded to it."""
        self.trunk_dtype = dtype
        frozen = set(self.untrained_parameters().values())
        for name, layer in self.named_modules():
            if "blocks" in name.split(".") and isinstance(layer, nn.Linear) and layer.weight in frozen:
                layer.weight.data = layer.weight.data.to(dtype)

    def trunk_precision(self, device: torch.device) -> AbstractContextManager[Any]:
        return nullcontext() if self.trunk_dtype == torch.float32 else torch.autocast(device.type, self.trunk_dtype)

    def note_unfrozen(self) -> None:
        """A part of the base that could learn is stored like the adapter from now on, even if it is frozen again."""
        self._untrained_keys = list(self.untrained_parameters())

    def untrained_parameters(self) -> dict[str, nn.Parameter]:
        weights = dict(self.named_parameters())
        return {key: weights[key] for key in self._untrained_keys if key in weights and not weights[key].requires_grad}

    def state_dict(self, *args: Any, prefix: str = "", **kwargs: Any) -> dict[str, Any]:  # type: ignore[override]
        state = super().state_dict(*args, prefix=prefix, **kwargs)
        for key in self.untrained_parameters():
            del state[prefix + key]
        state[prefix + "base_identity"] = self._base_identity.clone()
        state[prefix + "format_version"] = torch.tensor(FORMAT_VERSION)
        return state

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        stored = with_prefix(state_dict, prefix)
        if "base_identity" not in stored or "format_version" not in stored:
            raise InputError("the checkpoint holds no trained SAM-Adapter. The encoder's own weights go in base=...")
        require_known_format(int(stored["format_version"]), "the checkpoint")
        if not torch.equal(stored["base_identity"].cpu(), self._base_identity):
            raise InputError(f"the checkpoint was trained on other base weights than {self.base}")
        require_match(stored, self.state_dict(), source="the checkpoint", model=f"the config's {type(self).__name__}")
        del state_dict[prefix + "base_identity"], state_dict[prefix + "format_version"]
        self.note_unfrozen()
        state_dict.update({prefix + key: weight for key, weight in self.untrained_parameters().items()})
        super()._load_from_state_dict(state_dict, prefix, *args)

    def __getstate__(self) -> dict[str, Any]:
        self.note_unfrozen()  # mmengine's EMA freezes its copy before anything has run, and then averages into it.
        return super().__getstate__()


def identify(encoder: Mapping[str, Tensor]) -> Tensor:
    """SHA-256 of the names and values, as 32 bytes. Stored checkpoints hold it, so it must never change."""
    digest = hashlib.sha256()
    for key in sorted(encoder):
        digest.update(key.encode())
        digest.update(encoder[key].detach().float().cpu().contiguous().numpy().data)
    return torch.tensor(list(digest.digest()), dtype=torch.uint8)


def stretch_to_whole_patches(images: Tensor, patch_size: int) -> Tensor:
    """Heads stretch the maps over the whole image, so padding it instead would shift their masks."""
    size = tuple(-(-side // patch_size) * patch_size for side in images.shape[-2:])
    return images if size == images.shape[-2:] else F.interpolate(images, size, mode="bilinear")
