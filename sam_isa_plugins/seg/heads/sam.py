"""SAM's decoder as an mmseg head."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor
from torch.nn import functional as F

from ...checkpoints.sources import Source, require_match, with_prefix
from ...errors import InputError
from ...models.decoders.sam import PromptFreeDecoder
from ...models.encoders.sam import EMBEDDING_WIDTH
from .base import BCE_AND_IOU, Head, with_rows


@MODELS.register_module()
class SAMDecoderHead(Head):
    """Gives a logit for each class: 0 for the background, and one of SAM's masks for each of the others.

    For two classes the softmax of (0, z) is the sigmoid of z, so cross-entropy is the paper's BCE. One channel
    would not do: mmseg thresholds it at 0.3, and takes its sigmoid twice under test-time augmentation.
    """

    stores_its_base = True

    def __init__(
        self,
        *,
        base: Source,
        num_classes: int = 2,
        loss_decode: dict[str, Any] | Sequence[dict[str, Any]] = BCE_AND_IOU,
        in_index: int = -1,
        ignore_index: int = 255,
        sampler: dict[str, Any] | None = None,
    ) -> None:
        if num_classes < 2:
            raise InputError(f"num_classes={num_classes}: the background counts too, so there are at least 2")
        super().__init__(
            EMBEDDING_WIDTH,
            num_classes=num_classes,
            in_index=in_index,
            loss_decode=loss_decode,
            ignore_index=ignore_index,
            sampler=sampler,
        )
        self.decoder = PromptFreeDecoder(num_classes - 1, base)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        masks = self.decoder(self._transform_inputs(inputs)).float()
        logits = F.pad(masks, (0, 0, 0, 0, 1, 0))
        # On a CPU, mmseg's arg-max at the image's size is ten times as fast with the classes side by side.
        return logits if self.training else logits.contiguous(memory_format=torch.channels_last)

    def carried_over(self, stored: dict[str, Tensor], known: Mapping[int, int]) -> dict[str, Tensor]:
        """SAM has a token and a hypernetwork for each class but the first."""
        own, tokens, prefix = self.state_dict(), "decoder.mask_tokens.weight", "decoder.hypernetworks."
        masks = {new - 1: old - 1 for new, old in known.items() if new and old}
        # The spare tokens take part in attention, so they are kept too.
        spare = {row: row for row in range(self.num_classes - 1, min(len(own[tokens]), len(stored[tokens])))}
        state = {key: tensor for key, tensor in stored.items() if not key.startswith(prefix)}
        state[tokens] = with_rows(own[tokens], stored[tokens], spare | masks)
        for key, tensor in with_prefix(own, prefix).items():
            mask, _, name = key.partition(".")
            state[prefix + key] = stored[f"{prefix}{masks[int(mask)]}.{name}"] if int(mask) in masks else tensor
        return state

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        model = f"a SAMDecoderHead of {self.num_classes} classes"
        require_match(with_prefix(state_dict, prefix), self.state_dict(), source="the checkpoint", model=model)
        super()._load_from_state_dict(state_dict, prefix, *args)
