"""Score, time and size of exported models in one table: `fast`, the default, its int8 file, and a U-Net.

The runs are `finetune`'s on one data set, and all are scored on the first one's test or validation images. The U-Net is
segmentation_models.pytorch's, on ResNet-18, in the same graph of resizing and labelling. A time is that of one image at
the network's own size, on onnxruntime with one thread. The models take turns, and each one's fastest round counts.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch

from sam_isa_plugins.checkpoints.description import Description
from sam_isa_plugins.inference import OnnxPredictor
from sam_isa_plugins.inference.onnx.file import write_model
from sam_isa_plugins.inference.onnx.graph import NETWORK_INPUT, NETWORK_OUTPUT, complete
from sam_isa_plugins.inference.onnx.int8 import RealImages, write_int8
from sam_isa_plugins.inference.onnx.metadata import INPUT, to_metadata
from sam_isa_plugins.inference.scoring import score_samples
from sam_isa_plugins.io import Manifest, Sample
from sam_isa_plugins.ops.hardware import processor_name
from sam_isa_plugins.ops.onnx_tracing import trace
from sam_isa_plugins.seg.export import export

ROUNDS = 10
MEAN, DEVIATION = torch.tensor([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])[..., None, None]


def export_u_net(weights: Path | None, like: Description, out: Path) -> None:
    import segmentation_models_pytorch as smp

    network = smp.Unet("resnet18", encoder_weights=None, classes=len(like.classes))
    if weights:
        network.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
    size = tuple(-(-side // 32) * 32 for side in like.size)
    example = {NETWORK_INPUT: torch.zeros(1, 3, *size)}
    trace(network, lambda rgb: network((rgb - MEAN) / DEVIATION), example, out, [NETWORK_OUTPUT])
    complete(model := onnx.load(out), size, len(like.classes))
    write_model(model, to_metadata(replace(like, size=size)), out)


def score(predictor: OnnxPredictor, samples: list[Sample]) -> float:
    records = [entry["record"] for entry in score_samples(predictor, samples, "the images")]
    return predictor.task.summarise(records)[predictor.task.headline]


def milliseconds(predictors: dict[str, OnnxPredictor], sample: Sample) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in predictors}
    for _ in range(ROUNDS):
        for name, predictor in predictors.items():
            height, width = predictor.description.size
            image = np.ascontiguousarray(predictor.prepare(sample.pixels(predictor.intensity))[:height, :width])
            for _ in range(2):  # The first run brings the weights into the cache.
                start = time.process_time()
                predictor.session.run(None, {INPUT: image})
                times[name].append(1e3 * (time.process_time() - start))
    return {name: min(each) for name, each in times.items()}


def on_one_thread(path: Path) -> OnnxPredictor:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return OnnxPredictor(path, session=onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("default", type=Path, help="the folder of a run with the default model")
    parser.add_argument("fast", type=Path, help="the folder of a run with --model fast")
    parser.add_argument("--u-net", type=Path, help="its weights from masks_per_minute.py (default: it is only timed)")
    args = parser.parse_args()
    manifest = Manifest.read(args.default / "manifest.json")
    samples = next(iter(manifest.tests.values()), manifest.splits["val"])
    with tempfile.TemporaryDirectory() as folder:
        names = "`--model fast`", "the default", "the default, `--int8`", "U-Net, ResNet-18"
        fast, default, int8, u_net = paths = [Path(folder, f"{number}.onnx") for number in range(len(names))]
        export(args.fast, fast)
        export(args.default, default)
        write_int8(default, int8, RealImages.of_run(args.default / "manifest.json"))
        export_u_net(args.u_net, OnnxPredictor(default).description, u_net)
        predictors = {name: on_one_thread(path) for name, path in zip(names, paths, strict=True)}
        times = milliseconds(predictors, samples[0])
        print(f"{processor_name()}, onnxruntime {onnxruntime.__version__}, {len(samples)} images\n")
        print(f"| model | input | {predictors[names[0]].task.headline} | ms | × the U-Net's speed | MB |")
        print("|---|---|---|---|---|---|")
        for (name, predictor), path in zip(predictors.items(), paths, strict=True):
            height, width = predictor.description.size
            scored = f"{score(predictor, samples):.4f}" if path != u_net or args.u_net else ""
            costs = f"{times[name]:.3g} | {times[names[-1]] / times[name]:.2f} | {path.stat().st_size / 1e6:.1f}"
            print(f"| {name} | {width}×{height} | {scored} | {costs} |", flush=True)


if __name__ == "__main__":
    main()
