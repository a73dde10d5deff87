"""`finetune`'s default beside `--model vit-b` and segmentation_models.pytorch's U-Net, each given the same minutes.

`--model fast` is run too, on its own budget.
All train and are scored on one manifest: on its first test set, or else on its validation split. The U-Net
(ResNet-18 from ImageNet) gets the default's views and losses, and trains until its time is up. It needs
`pip install segmentation-models-pytorch`. Results that are in the work directory already are not made again.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

CAMVID = "sky building pole road pavement tree sign fence car person bicyclist"
SAMPLES = {
    "Kvasir-SEG": ("kvasir", "--task polyp"),
    "CAMO": ("CAMO", "--task camouflage"),
    "CamVid": ("as-downloaded/CamVid", f"--classes {CAMVID} --ignore 11"),
    "DRIVE": ("as-downloaded/DRIVE", "--masks 1st_manual"),
    "SBU": ("SBU-shadow", "--task shadow"),
}
CONTENDERS = ("default", "fast", "vit-b", "u-net")

Result = dict[str, Any]


def finetune(folder: Path, *arguments: Any) -> Result:
    start = time.perf_counter()
    command = [sys.executable, "-m", "sam_isa_plugins", "finetune", *map(str, arguments), "--work-dir", str(folder)]
    subprocess.run(command, check=True, stdout=sys.stderr)
    metrics = json.loads((folder / "metrics.json").read_text())
    scores, measure = next(iter(metrics["tests"].values()), metrics), metrics["headline"]
    return {"measure": measure, "score": scores[measure], "seconds": time.perf_counter() - start}


def sam(folder: Path, default: Path, seconds: float, *arguments: Any) -> Result:
    """With as many epochs as fit. Two short runs tell an epoch's time from that of starting and finishing."""
    options = [default / "manifest.json", *arguments, "--model", "vit-b", "--epochs"]
    one = finetune(folder.with_name(f"{folder.name}-one-epoch"), *options, 1)["seconds"]
    few = max(2, int(seconds / one / 3))
    epoch = (finetune(folder.with_name(f"{folder.name}-few-epochs"), *options, few)["seconds"] - one) / (few - 1)
    return finetune(folder, *options, max(1, 1 + round((seconds - one) / epoch)))


def u_net(default: Path, seconds: float, measure: str) -> Result:
    import segmentation_models_pytorch as smp
    import timm
    import torch
    from mmengine.registry import MODELS, init_default_scope
    from mmengine.runner import Runner

    from sam_isa_plugins.engine import load_config
    from sam_isa_plugins.engine.machine.choice import Machine
    from sam_isa_plugins.inference.scoring import score_samples, summarise_scored
    from sam_isa_plugins.io import Manifest
    from sam_isa_plugins.seg import Predictor
    from sam_isa_plugins.seg.trained import read_trained_model

    start, cfg, machine = time.perf_counter(), load_config(default / "config.py"), Machine.choose()
    manifest = Manifest.read(default / "manifest.json")
    init_default_scope("mmseg")
    torch.manual_seed(cfg.randomness.seed)
    network = smp.Unet("resnet18", encoder_weights=None, classes=len(manifest.classes))
    network.encoder.load_state_dict(timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict())
    # mmseg's segmentor lends its preprocessing, losses and tiles, so that only the networks differ.
    model = MODELS.build(cfg.model)
    model.backbone = network.to(memory_format=torch.channels_last)
    model.decode_head.decoder = torch.nn.Identity()
    model.decode_head.forward = lambda logits: logits.float()
    model.decode_head.loss = lambda logits, samples, _: model.decode_head.loss_by_feat(logits.float(), samples)
    model.to(machine.device)
    optimiser, loader = torch.optim.AdamW(network.parameters()), Runner.build_dataloader(cfg.train_dataloader, seed=0)
    done, epoch = 0.0, 0
    while done < 1:
        loader.sampler.set_epoch(epoch := epoch + 1)
        for batch in loader:
            if (done := (time.perf_counter() - start) / seconds) >= 1:
                break
            optimiser.param_groups[0]["lr"] = 1e-3 * min(10 * done, 1 - done)
            with torch.autocast(machine.device.type, torch.bfloat16, enabled=machine.dtype == torch.bfloat16):
                loss, _ = model.parse_losses(model(**model.data_preprocessor(batch, True), mode="loss"))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    torch.save(network.state_dict(), default.with_name("u-net.pt"))  # benchmarks/deployment.py exports it.
    predictor = Predictor.around(model, read_trained_model(default / "adapter.safetensors").description, machine)
    pairs = next(iter(manifest.tests.values()), manifest.splits["val"])
    score = summarise_scored(predictor.task, score_samples(predictor, pairs, "the U-Net")).scores[measure]
    return {"measure": measure, "score": score, "seconds": time.perf_counter() - start}


def results_on(name: str, args: argparse.Namespace) -> dict[str, Result]:
    folder, (data, options) = args.work_dir / f"{name}-{args.seed}", SAMPLES[name]
    task = options.split() if options.startswith("--task") else []
    results: dict[str, Result] = {}
    for contender in CONTENDERS:
        if not (file := folder / f"{contender}.json").is_file() and contender in ("default", *args.peers):
            if contender in ("default", "fast"):
                model = ["--model", "fast"] if contender == "fast" else []
                result = finetune(folder / contender, args.data / data, *options.split(), *model, "--seed", args.seed)
            elif contender == "vit-b":
                result = sam(
                    folder / contender, folder / "default", results["default"]["seconds"], *task, "--seed", args.seed
                )
            else:
                result = u_net(folder / "default", results["default"]["seconds"], results["default"]["measure"])
            file.write_text(json.dumps(result))
        if file.is_file():
            results[contender] = json.loads(file.read_text())
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"holds {', '.join(data for data, _ in SAMPLES.values())}")
    parser.add_argument("--work-dir", type=Path, required=True)
    parser.add_argument("--samples", nargs="+", choices=SAMPLES, default=list(SAMPLES))
    parser.add_argument("--peers", nargs="*", choices=CONTENDERS[1:], default=CONTENDERS[1:])
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rows = {name: results_on(name, args) for name in args.samples}
    print(f"| sample | measure | {' | '.join(CONTENDERS)} |\n{'|---' * (len(CONTENDERS) + 2)}|")
    for name, results in rows.items():
        cells = (results.get(contender) for contender in CONTENDERS)
        shown = (f"{cell['score']:.3f} in {cell['seconds'] / 60:.1f} min" if cell else "" for cell in cells)
        print(f"| {name} | {results['default']['measure']} | {' | '.join(shown)} |")


if __name__ == "__main__":
    main()
