"""Write a mask, a probability map and an overlay for each image, at the image's own size."""

import argparse
import errno
import sys
from functools import partial
from pathlib import Path

from ..errors import InputError
from ..inference import OnnxPredictor
from ..inference.onnx.metadata import SUFFIX
from ..inference.predictor import BasePredictor
from ..inference.prefetch import is_large, prefetched
from ..inference.writers.output_folder import ALL_KINDS, KINDS, OutputFolder, predictions_in
from ..io import read_image
from ..io.inputs import find_inputs
from ..io.progress import progress_bar
from ..io.text import cause_of
from .machine_options import add_machine_arguments
from .model_options import add_model_arguments, import_modules


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, "an exported .onnx, ")
    parser.add_argument("inputs", nargs="+", type=Path, metavar="input", help="images, or folders of them")
    parser.add_argument("--out", required=True, type=Path, help="gets a folder for each kind of result")
    parser.add_argument(
        "--write",
        nargs="+",
        choices=ALL_KINDS,
        default=KINDS,
        metavar="KIND",
        help=f"any of {', '.join(ALL_KINDS)} (default: the first three)",
    )
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="T",
        help="the probability from which a pixel is not background (default: the likeliest class wins)",
    )
    parser.add_argument(
        "--tta", action="store_true", help="average with the mirror image; not for classes such as left and right"
    )
    add_machine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    images = find_inputs(args.inputs, predictions_in(args.out))
    predictor = _predictor(args)
    failures = 0
    with (
        OutputFolder(args.out, images.items(), predictor.classes, args.write) as folder,
        progress_bar(len(images), "predicting", "image") as bar,
    ):
        steps = (
            partial(read_image, intensity=predictor.intensity),
            partial(folder.predict, predictor),
            lambda image, pixels, prediction: folder.write(image, pixels, prediction()),
        )
        for image, written in prefetched(images, *steps, predictor.images_in_flight, is_large):
            try:
                written.result()
            except Exception as error:  # Whatever is the matter with one image, the others are done.
                if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise
                is_named = isinstance(error, InputError) and str(error).startswith(str(image))
                bar.write(f"Skipped {error}" if is_named else f"Skipped {image}: {cause_of(error)}", file=sys.stderr)
                failures += 1
            else:
                if folder.names[image] != images[image]:
                    bar.write(f"{image} is written as {folder.names[image]}, because another image has its stem")
            bar.update()
    print(f"Predicted {len(images) - failures} of {len(images)} images into {args.out}")
    return 1 if failures else 0


def _predictor(args: argparse.Namespace) -> BasePredictor:
    options = {"device": args.device, "threshold": args.threshold, "tta": args.tta}
    if args.model.lower().endswith(SUFFIX):
        if args.base or args.precision not in ("auto", "float32"):
            raise InputError(f"{args.model} holds its encoder and runs in float32: leave out --base and --precision")
        return OnnxPredictor(args.model, **options)
    # Here, so that --help and exported models need no PyTorch.
    from ..seg import Predictor

    import_modules(args)
    return Predictor(args.model, base=args.base, precision=args.precision, **options)
