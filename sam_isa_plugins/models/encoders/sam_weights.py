"""SAM's weights under our names, whoever published them."""

from collections.abc import Mapping

import torch
from torch import Tensor

from ...checkpoints.sources import Source, read_weights, rename_keys, with_prefix
from ...errors import InputError

_HUGGING_FACE_TO_META = (
    (r"^vision_encoder\.layers\.", "image_encoder.blocks."),
    (r"^vision_encoder\.", "image_encoder."),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"neck\.conv1", "neck.0"),
    (r"neck\.layer_norm1", "neck.1"),
    (r"neck\.conv2", "neck.2"),
    (r"neck\.layer_norm2", "neck.3"),
    (r"upscale_conv1", "output_upscaling.0"),
    (r"upscale_layer_norm", "output_upscaling.1"),
    (r"upscale_conv2", "output_upscaling.3"),
    (r"\.layer_norm", ".norm"),
    (r"(hypernetworks_mlps\.\d+|iou_prediction_head)\.layers\.0", r"\1.layers.1"),
    (r"\.proj_in\.", ".layers.0."),
    (r"\.proj_out\.", ".layers.2."),
    (r"^shared_image_embedding\.positional_embedding", "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix"),
)
_MMPRETRAIN_TO_META = (
    (r"^(backbone\.)?", "image_encoder."),
    (r"^image_encoder\.layers\.", "image_encoder.blocks."),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"\.ln(\d)\.", r".norm\1."),
    (r"ffn\.layers\.0\.0", "mlp.lin1"),
    (r"ffn\.layers\.1", "mlp.lin2"),
    (r"channel_reduction", "neck"),
)
_META_DECODER_TO_OURS = (
    (r"^mask_decoder\.output_hypernetworks_mlps\.", "decoder.hypernetworks."),
    (r"^mask_decoder\.", "decoder."),
    (r"^(prompt_encoder\.)?(no_mask_embed|pe_layer)\.", r"decoder.\2."),
)


def read_sam(source: Source) -> dict[str, Tensor]:
    """The tensors of `source` under Meta's names."""
    tensors = read_weights(source)
    if any(key.startswith("vision_encoder.") for key in tensors):
        return rename_keys(tensors, _HUGGING_FACE_TO_META)
    if any("channel_reduction." in key for key in tensors):
        return rename_keys(tensors, _MMPRETRAIN_TO_META)
    if not any(key.startswith("image_encoder.") for key in tensors):
        raise InputError(f"{source} holds no SAM image encoder")
    return tensors


def encoder_of(sam: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The frozen part of `SAMAdapterViT`. A checkpoint of the authors' code has its adapter in there too."""
    encoder = rename_keys(with_prefix(sam, "image_encoder."), [(r"mlp\.lin", "mlp.fc")])
    encoder = {key: value for key, value in encoder.items() if not key.startswith("prompt_generator.")}
    if "pos_embed" in encoder:
        encoder["pos_embed"] = encoder["pos_embed"].flatten(1, -2)
    return encoder


def decoder_of(sam: Mapping[str, Tensor], masks: int) -> dict[str, Tensor]:
    """The state of a `PromptFreeDecoder` for that many masks. Those past SAM's four start as copies of them."""
    stored = with_prefix(rename_keys(sam, _META_DECODER_TO_OURS), "decoder.")
    decoder = {key: value for key, value in stored.items() if not key.startswith(("hypernetworks.", "iou_prediction"))}
    for index in range(masks):
        for key, tensor in with_prefix(stored, f"hypernetworks.{index % 4}.").items():
            decoder[f"hypernetworks.{index}.{key}"] = tensor
    if (tokens := decoder.get("mask_tokens.weight")) is not None:
        decoder["mask_tokens.weight"] = tokens[torch.arange(max(masks, len(tokens))) % len(tokens)]
    return decoder
