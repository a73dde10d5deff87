"""Tests the ISA paper's four claims on small ViTs, trained from scratch on drawn shapes with a misleading background.

The runs of one seed share their pictures, batches and starting weights, so the rules are compared seed by seed.
A run that is finished is kept in --out and not repeated.
"""

import argparse
import contextlib
import dataclasses
import json
import time
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from isa_study_task import AGREEMENT, CLASSES, SIDE, Pictures, draw
from matplotlib.figure import Figure
from scipy import stats
from torch import Tensor, nn

from sam_isa_plugins.engine.weight_decay import exempt_alpha
from sam_isa_plugins.io.atomic import open_atomically
from sam_isa_plugins.measures.focus import share_on_mask
from sam_isa_plugins.models import ISAViT
from sam_isa_plugins.models.attention_maps import AttentionRecorder

RULES = {
    "softmax": "softmax",
    "rectified": "inhibited",
    "signed": {"rule": "inhibited", "rectify": False},
    "differential": "differential",
}
MEASURES = {
    "accuracy": "accuracy, %",
    "misled_accuracy": "accuracy on misleading stripes, %",
    "AoO": "AoO, %",
    "score_deviation": "deviation of the last scores",
}
ARCHITECTURE, PATCH = {"width": 48, "depth": 3, "heads": 3, "mlp_ratio": 2}, 4
STEPS, BATCH, RATE, DECAY = 800, 64, 3e-3, 0.05
TEST_PICTURES, TEST_SEED, MAPPED_PICTURES = 2000, 10**6, 200

Run = dict[str, float]


class Classifier(nn.Module):
    def __init__(self, rule: str) -> None:
        super().__init__()
        self.backbone = ISAViT(
            ARCHITECTURE, attention=RULES[rule], patch_size=PATCH, out_type="avg_featmap", positions="sincos"
        )
        self.head = nn.Linear(ARCHITECTURE["width"], CLASSES)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.backbone(images)[-1])


def trained(rule: str, seed: int, steps: int) -> Classifier:
    torch.manual_seed(seed)
    start, model = Classifier("softmax"), Classifier(rule)
    model.load_state_dict(model.state_dict() | start.state_dict())
    optimizer = torch.optim.AdamW(model.parameters(), RATE, weight_decay=DECAY, foreach=True)
    exempt_alpha(optimizer, model)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, steps, pct_start=0.1, cycle_momentum=False)
    for step in range(steps):
        batch = draw(BATCH, AGREEMENT, seed=TEST_SEED * (seed + 2) + step)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(batch.images), batch.labels).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        schedule.step()
    return model.eval()


@torch.no_grad()
def measured(model: Classifier, rule: str) -> Run:
    def accuracy(pictures: Pictures) -> float:
        predictions = torch.cat([model(images).argmax(1) for images in pictures.images.split(250)])
        return 100 * (predictions == pictures.labels).float().mean().item()

    usual, misleading = draw(TEST_PICTURES, AGREEMENT, TEST_SEED), draw(TEST_PICTURES, 0.0, TEST_SEED + 1)
    with contextlib.closing(AttentionRecorder(model.backbone)) as recorder:
        model(usual.images[:MAPPED_PICTURES])
        block = recorder.take()
    maps = [block.map(index, (SIDE, SIDE)) for index in range(MAPPED_PICTURES)]
    shares = [
        share_on_mask(values, mask.numpy(), stride) for (values, stride), mask in zip(maps, usual.masks, strict=False)
    ]
    parts = 2 if rule == "differential" else 1  # It has a matrix of scores for each half of a head.
    scores = [
        rows
        for q, k in zip(block.q.chunk(parts, -1), block.k.chunk(parts, -1), strict=True)
        for index in range(MAPPED_PICTURES)
        for rows in dataclasses.replace(block, q=q, k=k).scores(index, (SIDE, SIDE))
    ]
    return {
        "accuracy": accuracy(usual),
        "misled_accuracy": accuracy(misleading),
        "AoO": 100 * fmean(share.value for share in shares if share),
        "AoO_chance": 100 * fmean(share.chance for share in shares if share),
        "score_deviation": torch.cat(scores).std().item(),
    }


def run(rule: str, seed: int, steps: int, folder: Path) -> Run:
    path = folder / f"{rule}_{steps}-steps_seed-{seed}.json"
    if not path.exists():
        start = time.process_time()
        result = measured(trained(rule, seed, steps), rule) | {"cpu_seconds": time.process_time() - start}
        with open_atomically(path, "w") as file:
            json.dump(result, file)
        print(f"{rule}, seed {seed}:", ", ".join(f"{name} {value:.2f}" for name, value in result.items()), flush=True)
    return json.loads(path.read_text())


def differences(runs: dict[str, list[Run]], rule: str, measure: str) -> np.ndarray:
    return np.array([ours[measure] - plain[measure] for ours, plain in zip(runs[rule], runs["softmax"], strict=True)])


def margin(values: np.ndarray) -> float:
    """Half the width of the mean's 95 % interval, by Student's t."""
    return float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))


def table(runs: dict[str, list[Run]]) -> str:
    def cell(rule: str, measure: str) -> str:
        mean = f"{fmean(result[measure] for result in runs[rule]):.2f}"
        change = differences(runs, rule, measure)
        return mean if rule == "softmax" else f"{mean} ({change.mean():+.2f} ± {margin(change):.2f})".replace("-", "−")

    rows = [["rule", *MEASURES.values()], *([rule, *(cell(rule, name) for name in MEASURES)] for rule in runs)]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def figure(runs: dict[str, list[Run]]) -> Figure:
    others = [rule for rule in runs if rule != "softmax"]
    drawing = Figure(figsize=(12, 2.6), layout="constrained")
    drawing.suptitle("Difference from softmax: each seed, and the mean with its 95 % interval")
    for axes, (measure, title) in zip(drawing.subplots(1, len(MEASURES), sharey=True), MEASURES.items(), strict=True):
        axes.axvline(0, color="grey", linewidth=1)
        for row, rule in enumerate(others):
            change = differences(runs, rule, measure)
            axes.plot(change, np.full(len(change), row + 0.2), ".", color="C0", alpha=0.6)
            axes.errorbar(change.mean(), row, xerr=margin(change), fmt="o", color="black", capsize=3)
        axes.set(xlabel=title, yticks=range(len(others)), yticklabels=others, ylim=(len(others) - 0.5, -0.5))
    return drawing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("work_dirs/isa_study"), help="for the runs and study.png")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10))
    parser.add_argument("--rules", nargs="*", choices=list(RULES)[1:], default=list(RULES)[1:], help="besides softmax")
    parser.add_argument("--steps", type=int, default=STEPS)
    args = parser.parse_args()
    torch.set_num_threads(1)  # A model this small gains nothing from more, and they would change the figures.
    args.out.mkdir(parents=True, exist_ok=True)
    runs = {rule: [run(rule, seed, args.steps, args.out) for seed in args.seeds] for rule in ["softmax", *args.rules]}
    if len(args.seeds) > 1 and args.rules:
        print(f"Means of {len(args.seeds)} seeds. In brackets, the difference from softmax with its 95 % interval.")
        print(f"Flat attention has an AoO of {runs['softmax'][0]['AoO_chance']:.1f} %.\n\n{table(runs)}")
        figure(runs).savefig(args.out / "study.png")


if __name__ == "__main__":
    main()
