"""SAM as it was published, prompted with a box: the untuned baseline of SAM-Adapter's tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmseg.models import BaseSegmentor
from mmseg.registry import MODELS
from segment_anything.modeling import MaskDecoder, TwoWayTransformer
from segment_anything.modeling.prompt_encoder import PositionEmbeddingRandom
from torch import Tensor, nn
from torch.nn import functional as F

from ..checkpoints.sources import rename_keys, require_match, with_prefix
from ..errors import InputError
from ..models.encoders.sam import EMBEDDING_WIDTH
from ..models.encoders.sam_weights import read_sam

PROMPTS = ("image", "object")
# SAM moves a corner to the centre of its pixel, in an image of 1024 pixels.
_HALF_A_PIXEL = 0.5 / 1024
_PROMPT_ENCODER_TO_OURS = (
    (r"^prompt_encoder\.point_embed(dings)?\.2\.", "ours.corners.0."),
    (r"^prompt_encoder\.point_embed(dings)?\.3\.", "ours.corners.1."),
    (r"^prompt_encoder\.(no_mask_embed|pe_layer)\.", r"ours.\1."),
    (r"^mask_decoder\.", "ours.mask_decoder."),
)


@MODELS.register_module()
class PromptedSAM(BaseSegmentor):
    """Takes the settings of a SAM-Adapter model, so `model.type=PromptedSAM` turns any such config into the baseline.

    Args:
        backbone: its adapter and LoRA are left out.
        decode_head: only its `base` counts.
        prompt: "image" is a box around the whole image. "object" is the box around the true foreground, which tells SAM
            more than any tuned model is told.
    """

    is_pretrained = True
    align_corners, num_classes, out_channels = False, 2, 2

    def __init__(
        self,
        backbone: Mapping[str, Any],
        decode_head: Mapping[str, Any],
        prompt: str = "image",
        data_preprocessor: Any = None,
        train_cfg: Any = None,
        test_cfg: Any = None,
    ) -> None:
        if prompt not in PROMPTS:
            raise InputError(f"prompt={prompt!r}: choose {' or '.join(PROMPTS)}")
        if backbone["type"] != "SAMAdapterViT" or decode_head.get("num_classes", 2) != 2:
            raise InputError("PromptedSAM needs the config of a SAM-Adapter model with one foreground class")
        super().__init__(data_preprocessor)
        self.prompt = prompt
        self.backbone = MODELS.build({**backbone, "adapter": {"guides": []}, "lora": 0})
        self.decoder = _BoxDecoder()  # Not frozen: DDP refuses a model with nothing to train, even in a test.
        stored = with_prefix(rename_keys(read_sam(decode_head["base"]), _PROMPT_ENCODER_TO_OURS), "ours.")
        require_match(stored, self.decoder.state_dict(), source=decode_head["base"], model="SAM's prompted decoder")
        self.decoder.load_state_dict(stored)

    def extract_feat(self, inputs: Tensor) -> Sequence[Tensor]:
        return self.backbone(inputs)

    def encode_decode(self, inputs: Tensor, data_samples: Sequence[Any] | None) -> Tensor:
        """The logits (0, z) at the input's size, as a `SAMDecoderHead` gives them."""
        embeddings = self.extract_feat(inputs)[-1].float()
        samples = data_samples or [None] * len(embeddings)
        masks = [self._mask(embedding, sample) for embedding, sample in zip(embeddings, samples, strict=True)]
        return F.pad(F.interpolate(torch.cat(masks), inputs.shape[2:], mode="bilinear"), (0, 0, 0, 0, 1, 0))

    def _forward(self, inputs: Tensor, data_samples: Sequence[Any] | None = None) -> Tensor:
        return self.encode_decode(inputs, data_samples)

    def predict(self, inputs: Tensor, data_samples: Sequence[Any] | None = None) -> Any:
        return self.postprocess_result(self.encode_decode(inputs, data_samples), data_samples)

    def loss(self, inputs: Tensor, data_samples: Sequence[Any]) -> dict[str, Tensor]:
        raise InputError("PromptedSAM is the untuned baseline: test it, but don't train it")

    def _mask(self, embedding: Tensor, sample: Any) -> Tensor:
        if self.prompt == "image":
            return self.decoder(embedding, embedding.new_tensor([[0, 0], [1, 1]]))
        if sample is None or "gt_sem_seg" not in sample or sample.get("flip"):
            raise InputError("prompt='object' needs each image's true mask, and no test-time augmentation")
        truth = sample.gt_sem_seg.data[0] == 1
        if not truth.any():  # There is no box to give, so nothing is found.
            return embedding.new_full((1, 1, 4 * embedding.shape[1], 4 * embedding.shape[2]), -100.0)
        columns, rows = truth.any(0).nonzero(), truth.any(1).nonzero()
        corners = torch.stack([torch.cat([columns[0], rows[0]]), torch.cat([columns[-1], rows[-1]]) + 1])
        return self.decoder(embedding, corners.to(embedding) / embedding.new_tensor(truth.shape[::-1]))


class _BoxDecoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        transformer = TwoWayTransformer(depth=2, embedding_dim=EMBEDDING_WIDTH, num_heads=8, mlp_dim=2048)
        self.mask_decoder = MaskDecoder(transformer_dim=EMBEDDING_WIDTH, transformer=transformer)
        self.pe_layer = PositionEmbeddingRandom(EMBEDDING_WIDTH // 2)
        self.corners = nn.ModuleList(nn.Embedding(1, EMBEDDING_WIDTH) for _ in range(2))
        self.no_mask_embed = nn.Embedding(1, EMBEDDING_WIDTH)

    def forward(self, embedding: Tensor, box: Tensor) -> Tensor:
        """From (256, H, W) and the corners (x, y) as shares of the image, to one map of logits (1, 1, 4H, 4W)."""
        kinds = torch.cat(list(self.corners.parameters()))
        masks, _ = self.mask_decoder(
            image_embeddings=embedding[None],
            image_pe=self.pe_layer(embedding.shape[1:])[None],
            sparse_prompt_embeddings=self.pe_layer.forward_with_coords(box[None] + _HALF_A_PIXEL, (1, 1)) + kinds,
            dense_prompt_embeddings=self.no_mask_embed.weight[..., None, None],
            multimask_output=False,
        )
        return masks
