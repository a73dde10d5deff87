"""Tiny models of other libraries for images of 32×32, and ISA written over PyTorch's functions as their reference."""

import contextlib
from functools import partial
from unittest import mock

import pytest
import timm
import torch
import torchvision
from mmengine.registry import MODELS
from torch.nn import functional as F

from sam_isa_plugins import compat


def _hugging_face(kind, implementation="sdpa", **settings):
    transformers = pytest.importorskip("transformers", minversion="5")
    config = getattr(transformers, f"{kind}Config")(**settings, attn_implementation=implementation)
    return getattr(transformers, f"{kind}Model")(config)


def _toolbox(name, **settings):
    compat.apply(name.split(".")[0])
    return MODELS.build(dict(type=name, **settings))


_VIT = dict(img_size=32, patch_size=8, embed_dim=16, depth=2, num_heads=2)
_SWIN = dict(embed_dim=8, depths=(2, 2), num_heads=(2, 4))
_PVT = dict(embed_dims=(8, 16), depths=(1, 1), num_heads=(1, 2), sr_ratios=(2, 1), mlp_ratios=(2, 2))
_HIERA = dict(embed_dim=8, stages=(1, 3, 1), window_spec=(4, 2, 2), global_att_blocks=(2,), q_pool=1)
_HF_VIT = dict(image_size=32, patch_size=8, hidden_size=16, num_hidden_layers=2, num_attention_heads=2)
_HF_SWIN = _SWIN | dict(image_size=32, window_size=2)
_MMSEG_BEIT = dict(img_size=32, patch_size=8, embed_dims=16, num_layers=2, num_heads=2, init_values=0.5)
_timm = timm.create_model
FAMILIES = {
    "timm ViT": partial(_timm, "vit_tiny_patch16_224", **_VIT),
    "timm ViT with registers alone": partial(_timm, "vit_wee_patch16_reg1_gap_256", **_VIT, reg_tokens=2),
    "timm DeiT": partial(_timm, "deit_tiny_distilled_patch16_224", **_VIT),
    "timm DINOv2": partial(_timm, "vit_small_patch14_reg4_dinov2", **_VIT),
    "timm EVA": partial(_timm, "eva02_tiny_patch14_224", **_VIT),
    "timm Swin": partial(_timm, "swin_tiny_patch4_window7_224", **_SWIN, img_size=32, window_size=2),
    "timm Swin V2": partial(_timm, "swinv2_tiny_window8_256", **_SWIN, img_size=32, window_size=2),
    "timm PVT": partial(_timm, "pvt_v2_b0", **_PVT),
    "timm SAM 2": partial(_timm, "sam2_hiera_tiny", **_HIERA),
    "torchvision ViT": partial(torchvision.models.VisionTransformer, 32, 8, 2, 2, 16, 32),
    "torchvision Swin": partial(torchvision.models.SwinTransformer, [4, 4], window_size=[2, 2], **_SWIN),
    "Hugging Face ViT": partial(_hugging_face, "ViT", **_HF_VIT, intermediate_size=32),
    "Hugging Face ViT, eager": partial(_hugging_face, "ViT", "eager", **_HF_VIT, intermediate_size=32),
    "Hugging Face DINOv2": partial(_hugging_face, "Dinov2WithRegisters", **_HF_VIT),
    "Hugging Face BEiT": partial(
        _hugging_face, "Beit", **_HF_VIT, intermediate_size=8, use_relative_position_bias=True
    ),
    "Hugging Face CLIP": partial(_hugging_face, "CLIPVision", **_HF_VIT, intermediate_size=32),
    "Hugging Face Swin": partial(_hugging_face, "Swin", **_HF_SWIN),
    "Hugging Face Swin, eager": partial(_hugging_face, "Swin", "eager", **_HF_SWIN),
    "Hugging Face SegFormer": partial(
        _hugging_face, "Segformer", num_encoder_blocks=2, hidden_sizes=[8, 16], sr_ratios=[2, 1]
    ),
    "mmseg BEiT": partial(_toolbox, "mmseg.BEiT", **_MMSEG_BEIT),
    "mmseg MAE": partial(_toolbox, "mmseg.MAE", **_MMSEG_BEIT),
    "mmseg TIMMBackbone": partial(
        _toolbox, "mmseg.TIMMBackbone", model_name="pvt_v2_b0", pretrained=False, out_indices=(0, 1), **_PVT
    ),
    "mmpretrain TIMMBackbone": partial(_toolbox, "mmpretrain.TIMMBackbone", model_name="vit_tiny_patch16_224", **_VIT),
}


def build_family(name):
    """With weights large enough that attention is far from uniform."""
    torch.manual_seed(0)
    model = FAMILIES[name]()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    model.eval()
    return model


def features(model, images):
    output = model(images)
    output = getattr(output, "last_hidden_state", output)
    return output if torch.is_tensor(output) else output[-1]


@contextlib.contextmanager
def softmax_replaced_by_formula(alpha, rectify=True):
    """Everywhere in the process, so that no layer can be missed. The list that it gives collects the matrices.

    `alpha` may be a function from the number of heads to an α for each.
    """
    matrices = []

    def distribution(scores):
        weights = (scores - scores.amax(-1, keepdim=True)).exp()
        return weights / weights.sum(-1, keepdim=True)

    def formula(scores, *_, **__):
        hidden = scores < -50  # Swin adds −100 to the keys that a shifted window must not see.
        softmax, softmin = (distribution(signed.masked_fill(hidden, -torch.inf)) for signed in (scores, -scores))
        weights = softmax - (alpha(scores.shape[1]).view(-1, 1, 1) if callable(alpha) else alpha) * softmin
        weights = weights.relu() if rectify else weights
        matrices.append(weights.detach())
        return weights

    def attention(query, key, value, attn_mask=None, dropout_p=0, is_causal=False, scale=None):
        scores = query @ key.mT * (scale or query.shape[-1] ** -0.5)
        if is_causal:
            attn_mask = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
        if attn_mask is not None:
            scores = scores + (attn_mask.to(scores.dtype).log() if attn_mask.dtype == torch.bool else attn_mask)
        return formula(scores) @ value

    with (
        mock.patch.multiple(F, softmax=formula, scaled_dot_product_attention=attention),
        mock.patch.object(torch, "softmax", formula),
        mock.patch.object(torch.Tensor, "softmax", formula),
        torch.enable_grad(),  # With something that needs a gradient, PyTorch's layers leave their fused kernels.
    ):
        yield matrices
