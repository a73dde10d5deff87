"""ImageNet top-1 of pretrained classifiers, before and right after `inhibited`, untrained."""

import argparse
import copy
from collections.abc import Callable
from pathlib import Path

import timm
import torch
from PIL import Image
from torch import Tensor, nn

from sam_isa_plugins.models import inhibited

MODELS = (
    "timm/vit_small_patch16_224.augreg_in21k_ft_in1k",
    "timm/deit_small_patch16_224.fb_in1k",
    "timm/swin_tiny_patch4_window7_224.ms_in1k",
    "google/vit-base-patch16-224",
)


def classifier(name: str) -> tuple[nn.Module, Callable[[Image.Image], Tensor]]:
    """The model in its own library's classes, and that library's preparation of an image."""
    if name.startswith("timm/"):
        model = timm.create_model(name.removeprefix("timm/"), pretrained=True).eval()
        return model, timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    processor = AutoImageProcessor.from_pretrained(name)
    model = AutoModelForImageClassification.from_pretrained(name).eval()
    return model, lambda image: processor(image, return_tensors="pt").pixel_values[0]


def predictions(model: nn.Module, images: Tensor) -> Tensor:
    outputs = map(model, images.split(8))
    return torch.cat([getattr(output, "logits", output).argmax(1) for output in outputs])


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imagenet", type=Path, help="a folder with val/ and meta/val.txt")
    parser.add_argument("models", nargs="*", default=MODELS, help="names on the Hugging Face hub")
    args = parser.parse_args()
    samples = [line.split() for line in (args.imagenet / "meta/val.txt").read_text().splitlines()]
    labels = torch.tensor([int(label) for _, label in samples])
    for name in args.models:
        stock, prepare = classifier(name)
        images = torch.stack([prepare(Image.open(args.imagenet / "val" / file).convert("RGB")) for file, _ in samples])
        before, after = (predictions(model, images) for model in (stock, inhibited(copy.deepcopy(stock))))
        right_before, right_after, same = (
            int(each.sum()) for each in (before == labels, after == labels, before == after)
        )
        print(
            f"{name}: of {len(labels)}, {right_before} right before, {right_after} after; {same} unchanged", flush=True
        )


if __name__ == "__main__":
    main()
