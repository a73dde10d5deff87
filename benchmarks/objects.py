"""Time and memory of finding and scoring objects as one image grows, beside the time of the network.

The image is a mosaic of the most crowded squares of a labelled set. Times are the process's own, in core seconds.
"""

import argparse
import math
import resource
import time
from dataclasses import replace

import numpy as np

from sam_isa_plugins.io import DataOptions, inspect_data
from sam_isa_plugins.io.objects import Objects
from sam_isa_plugins.measures.objects import score_objects, summarise_objects
from sam_isa_plugins.seg import Predictor

SIDE, KINDS_OF_SQUARE = 256, 8

Square = tuple[np.ndarray, Objects]


def crowded_squares(data: str) -> list[Square]:
    manifest, squares = inspect_data(DataOptions([data], objects=True)).manifest, []
    for sample in (sample for samples in manifest.splits.values() for sample in samples):
        if min(sample.shape) >= SIDE:
            numbers = sample.objects(manifest.classes).resized(sample.shape).numbered()[:SIDE, :SIDE]
            squares.append((sample.pixels(manifest.intensity)[:SIDE, :SIDE], Objects.from_numbered(numbers)))
    return sorted(squares, key=lambda square: -len(square[1]))[:KINDS_OF_SQUARE]


def mosaic(squares: list[Square], megapixels: float) -> Square:
    count = max(round(1000 * math.sqrt(megapixels) / SIDE), 1)
    image, runs, total = np.empty((count * SIDE, count * SIDE, 3), np.uint8), [], 0
    for index, (top, left) in enumerate(np.indices((count, count)).reshape(2, -1).T * SIDE):
        pixels, objects = squares[index % len(squares)]
        image[top : top + SIDE, left : left + SIDE] = pixels
        runs.append(objects.runs + np.array([total, top, left, left], np.int32))
        total += len(objects)
    return image, Objects.from_runs(image.shape, np.concatenate(runs), total)


def row(predictor: Predictor, image: np.ndarray, truth: Objects) -> list[object]:
    segmenter, in_network = predictor.segmenter, []

    def timed_network(tiles: np.ndarray) -> np.ndarray:
        start = time.process_time()
        maps = segmenter.network(tiles)
        in_network.append(time.process_time() - start)
        return maps

    predictor.segmenter = replace(segmenter, network=timed_network)
    start = time.process_time()
    prediction = predictor.predict_rgb(image)
    predicted = time.process_time()
    record = score_objects(prediction.objects, truth, prediction.candidates)
    scores, scoring = summarise_objects([record], predictor.classes.names), time.process_time() - predicted
    predictor.segmenter = segmenter
    network, gigabytes = sum(in_network), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    decoding = predicted - start - network
    times = [f"{network:.1f} s", f"{decoding:.1f} s", f"{decoding / network:.2f}", f"{scoring:.1f} s"]
    counts = [f"{len(objects):,}" for objects in (truth, prediction.objects)]
    return [f"{math.prod(truth.shape) / 1e6:.0f}", *counts, f"{scores['F1']:.2f}", *times, f"{gigabytes:.1f} GB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="from sam-isa finetune --objects, in tiles")
    parser.add_argument("data", help="a set of one class of objects")
    parser.add_argument("--megapixels", type=float, nargs="+", default=[10, 100])
    args = parser.parse_args()
    predictor, squares = Predictor(args.model), crowded_squares(args.data)
    print(
        "| megapixels | true objects | found | F1 | network | blending and decoding | ratio | scoring | peak memory |"
    )
    print("|---" * 9 + "|")
    for megapixels in sorted(args.megapixels):  # The peak of memory only rises.
        print("|", " | ".join(map(str, row(predictor, *mosaic(squares, megapixels)))), "|", flush=True)


if __name__ == "__main__":
    main()
