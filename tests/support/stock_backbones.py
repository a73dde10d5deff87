"""Tiny backbones of the three toolboxes, and ISA written into their own softmax as a reference."""

import torch
from mmengine.registry import MODELS

from sam_isa_plugins import compat

_SWIN = dict(embed_dims=8, depths=(2, 2), num_heads=(2, 4), window_size=3, strides=(4, 2), out_indices=(0, 1))
STOCK = {
    "mmpretrain.VisionTransformer": dict(
        arch=dict(embed_dims=16, num_layers=2, num_heads=2, feedforward_channels=32),
        img_size=32,
        patch_size=8,
        out_type="featmap",
        layer_scale_init_value=0.5,
    ),
    "mmseg.VisionTransformer": dict(img_size=32, patch_size=8, embed_dims=16, num_layers=2, num_heads=2),
    "mmseg.MixVisionTransformer": dict(
        embed_dims=8,
        num_stages=2,
        num_layers=[1, 1],
        num_heads=[1, 2],
        patch_sizes=[7, 3],
        strides=[4, 2],
        sr_ratios=[2, 1],
        out_indices=(0, 1),
    ),
    "mmdet.SwinTransformer": _SWIN,
    "mmseg.SwinTransformer": _SWIN | dict(qk_scale=0.3),
    "mmpretrain.SwinTransformer": dict(
        arch=dict(embed_dims=8, depths=[2, 2], num_heads=[2, 4]), window_size=3, out_indices=(0, 1)
    ),
}


def stock_config(name, **settings):
    compat.apply(name.split(".")[0])
    return dict(type=name, **STOCK[name] | settings)


def build_stock(name, **settings):
    """With weights large enough that attention is far from uniform."""
    torch.manual_seed(0)
    backbone = MODELS.build(stock_config(name, **settings))
    for parameter in backbone.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    backbone.eval()
    return backbone


def inhibit_by_formula(backbone, monkeypatch, alpha):
    """Makes the stock code compute ISA where it takes a softmax. The returned list collects the matrices."""
    matrices = []

    def formula(scores, *_, **__):
        hidden = scores < -50  # Swin adds −100 to the keys that a shifted window must not see.
        softmax, softmin = (signed.masked_fill(hidden, -torch.inf).softmax(-1) for signed in (scores, -scores))
        matrices.append((softmax - alpha * softmin).relu())
        return matrices[-1]

    monkeypatch.setattr(torch.nn.functional, "softmax", formula)
    for module in backbone.modules():
        if hasattr(module, "scaled_dot_product_attention"):
            module.scaled_dot_product_attention = lambda q, k, v, **_: formula(q @ k.mT / q.shape[-1] ** 0.5) @ v
    return matrices
