"""Score, time and size of exported models in one table, beside segmentation_models.pytorch's U-Net.

The U-Net is on ResNet-18, at the last model's size, and within the same graph of resizing and labelling. All are scored
on the manifest's first test set, or else on its validation images. A time is that of one image at the network's own
size, on onnxruntime with one thread. The models take turns, and each one's fastest run counts.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch

from sam_isa_plugins.checkpoints.description import Description
from sam_isa_plugins.inference import OnnxPredictor
from sam_isa_plugins.inference.onnx.file import write_model
from sam_isa_plugins.inference.onnx.graph import NETWORK_INPUT, NETWORK_OUTPUT, complete
from sam_isa_plugins.inference.onnx.metadata import INPUT, to_metadata
from sam_isa_plugins.inference.scoring import score_samples
from sam_isa_plugins.io import Manifest, Sample
from sam_isa_plugins.ops.hardware import processor_name
from sam_isa_plugins.ops.onnx_tracing import trace

ROUNDS = 6
MEAN, DEVIATION = torch.tensor([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])[..., None, None]


def export_u_net(weights: Path | None, like: Description, out: Path) -> None:
    import segmentation_models_pytorch as smp

    network = smp.Unet("resnet18", encoder_weights=None, classes=len(like.classes))
    if weights:
        network.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
    example = {NETWORK_INPUT: torch.zeros(1, 3, *like.size)}
    trace(network, lambda rgb: network((rgb - MEAN) / DEVIATION), example, out, [NETWORK_OUTPUT])
    complete(model := onnx.load(out), like.size, len(like.classes))
    write_model(model, to_metadata(like), out)


def score(predictor: OnnxPredictor, samples: list[Sample]) -> float:
    records = [entry["record"] for entry in score_samples(predictor, samples, "the images")]
    return predictor.task.summarise(records)[predictor.task.headline]


def milliseconds(predictors: dict[Path, OnnxPredictor], sample: Sample) -> dict[Path, float]:
    times: dict[Path, list[float]] = {name: [] for name in predictors}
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
    parser.add_argument("manifest", type=Path, help="the manifest.json of a run")
    parser.add_argument("models", type=Path, nargs="+", help="files from sam-isa export")
    parser.add_argument("--u-net", type=Path, help="its weights from masks_per_minute.py (default: it is only timed)")
    args = parser.parse_args()
    manifest = Manifest.read(args.manifest)
    samples = next(iter(manifest.tests.values()), manifest.splits["val"])
    predictors = {path: on_one_thread(path) for path in args.models}
    last = predictors[args.models[-1]]
    with tempfile.TemporaryDirectory() as folder:
        export_u_net(args.u_net, last.description, u_net := Path(folder, "U-Net.onnx"))
        predictors[u_net] = on_one_thread(u_net)
        times = milliseconds(predictors, samples[0])
        print(f"{processor_name()}, onnxruntime {onnxruntime.__version__}, {len(samples)} images\n")
        print(f"| model | input | {last.task.headline} | ms | × the U-Net's speed | MB |\n|---|---|---|---|---|---|")
        for path, predictor in predictors.items():
            height, width = predictor.description.size
            scored = f"{score(predictor, samples):.4f}" if path != u_net or args.u_net else ""
            costs = f"{times[path]:.3g} | {times[u_net] / times[path]:.2f} | {path.stat().st_size / 1e6:.1f}"
            print(f"| {path.stem} | {width}×{height} | {scored} | {costs} |", flush=True)


if __name__ == "__main__":
    main()
