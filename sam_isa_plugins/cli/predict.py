"""Write a mask, a probability map and an overlay for each image, at the image's own size."""

import argparse
import errno
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

from ..engine.progress import progress_bar
from ..errors import InputError
from ..inference.output_folder import OutputFolder, is_prediction
from ..inference.overlap import overlapped
from ..io import read_image
from ..io.inputs import find_inputs
from ..io.text import cause_of
from .machine_options import add_machine_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="adapter.safetensors, a training checkpoint, or one from the authors' code")
    parser.add_argument("inputs", nargs="+", type=Path, metavar="input", help="images, or folders of them")
    parser.add_argument("--out", required=True, type=Path, help="the folder for masks/, maps/ and overlays/")
    parser.add_argument("--base", help="the encoder's weights, if no longer where the model says")
    add_machine_arguments(parser)
    parser.add_argument(
        "--import",
        dest="modules",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module that registers the model's own guide",
    )


def run(args: argparse.Namespace) -> int:
    # Here, so that --help answers without mmseg.
    from ..seg import Predictor

    for module in args.modules:
        import_module(module)
    images = find_inputs(args.inputs, lambda path: is_prediction(path, args.out))
    predictor = Predictor(args.model, base=args.base, device=args.device, precision=args.precision)
    folder = OutputFolder(args.out, images.items(), predictor.classes)
    failures = 0
    steps = partial(read_image, intensity=predictor.intensity), predictor.predict_rgb, folder.write
    with progress_bar(len(images), "predicting", "image") as bar:
        for image, written in overlapped(images, *steps, depth=predictor.machine.images_in_flight):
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
