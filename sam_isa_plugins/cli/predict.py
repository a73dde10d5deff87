"""Write a mask, a probability map and an overlay for each image, at the image's own size."""

import argparse
import sys
from pathlib import Path

from ..checkpoints.hub import ADAPTER_FILE, HubFile
from ..errors import InputError
from ..inference import OnnxPredictor
from ..inference.batch import predict_into
from ..inference.onnx.metadata import SUFFIX
from ..inference.predictor import BasePredictor
from ..inference.writers import KINDS, kinds_for
from ..inference.writers.contents import predictions_in
from ..inference.writers.folder import SET_ASIDE, OutputFolder
from ..inference.writers.sources import Source
from ..io.inputs import find_inputs
from ..io.progress import progress_bar
from .machine_options import add_machine_arguments
from .model_options import add_model_arguments, import_modules


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, "an exported .onnx, ")
    parser.add_argument("inputs", nargs="+", type=Path, metavar="input", help="images, or folders of them")
    parser.add_argument("--out", required=True, type=Path, help="gets a folder for each kind of result")
    parser.add_argument(
        "--write",
        nargs="+",
        choices=KINDS,
        metavar="KIND",
        help=f"any of {', '.join(KINDS)} (default for a model of classes: the first three)",
    )
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="T",
        help="the probability from which a pixel is not background (default: the likeliest class wins)",
    )
    parser.add_argument("--min-area", type=int, default=0, metavar="PIXELS", help="drop smaller regions or objects")
    parser.add_argument("--tta", action="store_true", help="average with the mirror image")
    add_machine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    images = find_inputs(args.inputs, predictions_in(args.out))
    predictor = _predictor(args)
    predictor.min_area, description = args.min_area, predictor.description
    options = {"threshold": args.threshold, "min_area": args.min_area, "tta": args.tta}
    source, failures = Source.of(_model_file(args.model), description.task, **options), 0
    with (
        OutputFolder(args.out, images, source, predictor.classes, kinds_for(description, args.write)) as folder,
        progress_bar(len(images), "predicting", "image") as bar,
    ):
        for image, reason in predict_into(folder, predictor, list(images)):
            if reason:
                bar.write(f"Skipped {image}: {reason}", file=sys.stderr)
                failures += 1
            elif folder.names[image] != images[image]:
                bar.write(f"{image} is written as {folder.names[image]}, because another image has its stem")
            bar.update()
    if folder.set_aside:
        print(f"{folder.set_aside} files of unknown source, which may be edited, are now in {args.out / SET_ASIDE}")
    print(f"Predicted {len(images) - failures} of {len(images)} images into {args.out}")
    return 1 if failures else 0


def _model_file(model: str) -> Path:
    path = HubFile.named(model, ADAPTER_FILE).fetch() if model.startswith("hf://") else Path(model).expanduser()
    return path / ADAPTER_FILE if path.is_dir() else path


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
