"""timm's ViT-S/16, plain against inhibited and untrained: top-1, watermark gap and AoO, with their uncertainty."""

import argparse
import contextlib
from pathlib import Path

import numpy as np
import timm
import torch
from mmengine.evaluator import Evaluator
from mmengine.logging import MMLogger
from mmengine.runner import Runner

from sam_isa_plugins.engine import load_config
from sam_isa_plugins.engine.attention_hook import attaching_attention
from sam_isa_plugins.engine.config.model_loading import trained_model


def loader(cfg: dict, kind: str, root: Path) -> torch.utils.data.DataLoader:
    dataset = {**cfg["test_dataloader"]["dataset"], "type": kind, "data_root": str(root)}
    return Runner.build_dataloader({**cfg["test_dataloader"], "dataset": dataset, "num_workers": 0, "batch_size": 8})


def entries(model: torch.nn.Module, batches: torch.utils.data.DataLoader, metric: str) -> list:
    """Prints a metric's scores, and returns what it kept of each sample."""
    evaluator = Evaluator({"type": metric})
    with attaching_attention(model) if metric == "AoOMetric" else contextlib.nullcontext():
        for batch in batches:
            evaluator.process(model.test_step(batch))
    kept = list(evaluator.metrics[0].results)
    print("  " + ", ".join(f"{name} {value:.3f}" for name, value in evaluator.evaluate(len(kept)).items()))
    return kept


def distance_from_timm(model: torch.nn.Module, batch: dict) -> float:
    theirs = timm.create_model("vit_small_patch16_224.augreg_in21k_ft_in1k", pretrained=True).eval()
    inputs = model.data_preprocessor(batch)["inputs"]
    return float((model(inputs) - theirs.to(inputs.device)(inputs)).abs().max())


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imagenet", type=Path, help="a folder with val/")
    parser.add_argument("coco", type=Path, help="a folder with val2017/ and annotations/")
    args = parser.parse_args()
    MMLogger.get_instance("benchmark", log_level="WARNING")
    measured = []
    for name in ("vit", "isa-vit"):
        print(name)
        cfg = load_config(f"{name}-small-p16_augreg_in1k")
        model = trained_model(cfg)
        imagenet = loader(cfg, "ImageNetW", args.imagenet)
        if name == "vit":
            print(f"  largest difference from timm's logits: {distance_from_timm(model, next(iter(imagenet))):.1e}")
        hits = 100.0 * np.array([outcome.rank == 0 for outcome in entries(model, imagenet, "WatermarkMetric")])
        focus = entries(model, loader(cfg, "CocoObjects", args.coco), "AoOMetric")
        shares = np.array([getattr(scores, "share", np.nan) for scores in focus])
        measured.append({"top-1": hits[::2], "watermark gap": hits[1::2] - hits[::2], "AoO": shares})
    print("inhibited − plain, image by image: mean ± standard error")
    for measure, plain in measured[0].items():
        change = measured[1][measure] - plain
        change = change[np.isfinite(change)]
        error = change.std(ddof=1) / len(change) ** 0.5
        print(f"  {measure}: {change.mean():+.3f} ± {error:.3f} over {len(change)} images")


if __name__ == "__main__":
    main()
