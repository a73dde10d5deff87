"""ImageNet top-1 of stock backbones with timm's weights, before and right after `inhibited`, untrained."""

import argparse
import copy
from collections.abc import Callable, Iterator
from pathlib import Path

import timm
import torch
from mmengine.registry import MODELS
from PIL import Image
from torch import Tensor, nn

from sam_isa_plugins import compat
from sam_isa_plugins.checkpoints.sources import rename_keys
from sam_isa_plugins.models.isa.conversion import inhibited

VIT = "vit_small_patch16_224.augreg_in21k_ft_in1k"
SWIN = "swin_tiny_patch4_window7_224.ms_in1k"
VIT_KEYS = [
    (r"^blocks", "layers"),
    (r"norm(\d)", r"ln\1"),
    (r"^norm", "ln1"),
    (r"mlp\.fc1", "ffn.layers.0.0"),
    (r"mlp\.fc2", "ffn.layers.1"),
    (r"embed\.proj", "embed.projection"),
]
MMSEG_VIT_KEYS = [*VIT_KEYS, (r"attn\.qkv\.", "attn.attn.in_proj_"), (r"attn\.proj", "attn.attn.out_proj")]
# timm merges patches at the start of a stage, the toolboxes at the end of the one before.
SWIN_KEYS = [(rf"layers\.{stage + 1}\.down", f"layers.{stage}.down") for stage in range(3)]

Pool = Callable[[Tensor], Tensor]


def loaded(weights: dict[str, Tensor], **config: object) -> nn.Module:
    backbone = MODELS.build(config)
    backbone.load_state_dict(dict(backbone.named_buffers()) | weights)
    backbone.eval()
    return backbone


def stock_backbones() -> Iterator[tuple[str, nn.Module, Pool, nn.Module]]:
    """Each backbone, how its last output becomes one vector, and the timm model that has its classifier."""
    from mmdet.models.backbones.swin import swin_converter

    vit = timm.create_model(VIT, pretrained=True).eval()
    weights = {key: value for key, value in vit.state_dict().items() if not key.startswith("head")}
    backbone = loaded(rename_keys(weights, VIT_KEYS), type="mmpretrain.VisionTransformer", arch="deit-small")
    yield "mmpretrain ViT-S/16", backbone, lambda token: token, vit

    backbone = loaded(
        rename_keys(weights, MMSEG_VIT_KEYS),
        type="mmseg.VisionTransformer",
        embed_dims=384,
        num_heads=6,
        patch_bias=True,
        final_norm=True,
        output_cls_token=True,
        norm_cfg=dict(type="LN", eps=1e-6),
    )
    yield "mmseg ViT-S/16", backbone, lambda map_and_token: map_and_token[1], vit

    swin = timm.create_model(SWIN, pretrained=True).eval()
    weights = swin_converter(rename_keys(swin.state_dict(), SWIN_KEYS))
    weights = rename_keys(weights, [(r"^backbone\.", ""), (r"^norm", "norm3")])
    for toolbox in ("mmdet", "mmseg"):
        backbone = loaded(weights, type=f"{toolbox}.SwinTransformer", out_indices=(3,))
        yield f"{toolbox} Swin-T", backbone, lambda features: features.mean((2, 3)), swin


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imagenet", type=Path, help="a folder with val/ and meta/val.txt")
    root = parser.parse_args().imagenet
    samples = [line.split() for line in (root / "meta/val.txt").read_text().splitlines()]
    for toolbox in ("mmdet", "mmseg", "mmpretrain"):
        compat.apply(toolbox)

    for name, stock, pool, source in stock_backbones():
        prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(source))
        backbones = stock, inhibited(copy.deepcopy(stock))
        before = after = unchanged = 0
        for file, label in samples:
            image = prepare(Image.open(root / "val" / file).convert("RGB"))[None]
            old, new = (int(source.get_classifier()(pool(each(image)[-1])).argmax()) for each in backbones)
            before += old == int(label)
            after += new == int(label)
            unchanged += old == new
        print(f"{name}: of {len(samples)} images, {before} right before, {after} after; {unchanged} unchanged")


if __name__ == "__main__":
    main()
