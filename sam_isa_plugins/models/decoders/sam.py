"""SAM's mask decoder without prompts, for a batch of images. Meta's reads a batch as prompts for one image."""

import torch
from segment_anything.modeling import MaskDecoder, TwoWayTransformer
from segment_anything.modeling.prompt_encoder import PositionEmbeddingRandom
from torch import Tensor, nn

from ...checkpoints.sources import Source, require_match
from ...ops import use_fast_products
from ..encoders.frozen_base import RANDOM
from ..encoders.sam import EMBEDDING_WIDTH
from ..encoders.sam_weights import decoder_of, read_sam


class PromptFreeDecoder(nn.Module):
    """Turns (batch, 256, H, W) into `masks` maps of logits at (4H, 4W), starting from the decoder in `base`."""

    def __init__(self, masks: int, base: Source) -> None:
        super().__init__()
        sam = MaskDecoder(
            transformer_dim=EMBEDDING_WIDTH,
            transformer=TwoWayTransformer(depth=2, embedding_dim=EMBEDDING_WIDTH, num_heads=8, mlp_dim=2048),
            num_multimask_outputs=max(masks, 4) - 1,
        )
        # The IoU token and spare mask tokens stay, as they take part in attention. Their heads go: they would
        # get no gradient, which DDP rejects.
        self.iou_token = sam.iou_token
        self.mask_tokens = sam.mask_tokens
        self.transformer = sam.transformer
        self.output_upscaling = sam.output_upscaling
        self.hypernetworks = sam.output_hypernetworks_mlps[:masks]
        self.no_mask_embed = nn.Embedding(1, EMBEDDING_WIDTH)
        self.pe_layer = PositionEmbeddingRandom(EMBEDDING_WIDTH // 2)
        use_fast_products(self)
        if base != RANDOM:
            stored = decoder_of(read_sam(base), masks)
            require_match(stored, self.state_dict(), source=base, model="SAM's mask decoder")
            self.load_state_dict(stored)

    def forward(self, embedding: Tensor) -> Tensor:
        batch, _, height, width = embedding.shape
        tokens = torch.cat([self.iou_token.weight, self.mask_tokens.weight]).expand(batch, -1, -1)
        with torch.autocast(embedding.device.type, enabled=False):  # Half precision would blur the phases.
            positions = self.pe_layer((height, width))[None]
        tokens, pixels = self.transformer(embedding + self.no_mask_embed.weight[..., None, None], positions, tokens)
        pixels = self.output_upscaling(pixels.transpose(1, 2).unflatten(2, (height, width)))  # (batch, 32, 4H, 4W)
        filters = torch.stack([mlp(tokens[:, 1 + index]) for index, mlp in enumerate(self.hypernetworks)], 1)
        return torch.einsum("bmc,bchw->bmhw", filters, pixels)
