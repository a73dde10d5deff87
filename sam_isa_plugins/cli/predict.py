"""Write what a model finds in each image: masks, objects, boxes or classes, with overlays and tables."""

import argparse
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..errors import InputError
from ..inference.batch import Batch, reason_for
from ..inference.predictor import Classifier
from ..inference.writers import KINDS, Selection
from ..inference.writers.contents import predictions_in
from ..inference.writers.draft import Result
from ..inference.writers.folder import SET_ASIDE, OutputFolder
from ..inference.writers.sources import Source
from ..io.containers import Container, Input, open_container
from ..io.inputs import find_containers
from ..io.ledger import Item, Ledger
from ..io.progress import progress_bar
from .machine_options import add_machine_arguments
from .model_options import add_model_arguments
from .predict_models import model_file, open_predictor
from .predict_processes import Process, run_on_processes


@dataclass
class _Outcome:
    """What one process has to tell when it is done."""

    failed: list[Path] = field(default_factory=list)
    left_out: dict[Path, str] = field(default_factory=dict)  # what an input holds beyond the planes that were read
    set_aside: int = 0
    found_objects: bool = False
    best_score: float = 0  # of any object, reported or not

    def observe(self, path: Path, result: Result) -> None:
        if candidates := result.prediction.candidates:
            self.best_score = max(self.best_score, float(candidates.scores.max()))
        if result.prediction.objects:
            self.found_objects = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, "an exported .onnx, ")
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="input", help="images, volumes, maps or videos, or folders of them"
    )
    parser.add_argument("--out", required=True, type=Path, help="gets a folder for each kind of result")
    parser.add_argument(
        "--write",
        nargs="+",
        choices=KINDS,
        metavar="KIND",
        help=f"any of {', '.join(KINDS)} (default: masks maps overlays, or what suits a model of objects)",
    )
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="T",
        help="the probability from which a pixel is not background (default: the likeliest class wins), "
        "or an object's least score",
    )
    parser.add_argument("--min-area", type=int, default=0, metavar="PIXELS", help="drop smaller regions or objects")
    parser.add_argument("--tta", action="store_true", help="average with the mirror image")
    parser.add_argument("--stack", choices=("depth", "channels"), help="what a TIFF's pages are, if it doesn't say")
    add_machine_arguments(parser)
    parser.add_argument("--gpus", type=int, default=1, metavar="N", help="share the inputs among N processes")


def run(args: argparse.Namespace) -> int:
    if args.min_area < 0 or args.gpus < 1:
        raise InputError("--min-area can't be negative" if args.min_area < 0 else "--gpus must be at least 1")
    ledger = Ledger()
    inputs = find_containers(args.inputs, predictions_in(args.out), ledger)
    if (outcomes := run_on_processes(partial(_predict_share, args, inputs), args.gpus)) is None:
        return 0  # Under torchrun, the first process reports for all.
    failed = [path for outcome in outcomes for path in outcome.failed]
    ledger.leave_out((file for path in failed for file in inputs[path].files), "that failed")
    for path, reason in (entry for outcome in outcomes for entry in outcome.left_out.items()):
        ledger.leave_out([Item(path, reason)], "file that is not used whole")
    if set_aside := sum(outcome.set_aside for outcome in outcomes):
        print(f"{set_aside} files of unknown source may have been edited, so they were moved to {args.out / SET_ASIDE}")
    if lines := ledger.lines():
        print("Left out:", *lines, sep="\n  ")
        print(ledger.summary())
    best_score = max(outcome.best_score for outcome in outcomes)
    if best_score and not any(outcome.found_objects for outcome in outcomes):
        print(f"No object was found: the best score is {best_score:.2f}. If there are some, try a lower --threshold.")
    print(f"Predicted {len(inputs) - len(failed)} of {len(inputs)} inputs into {args.out}")
    return 1 if failed else 0


def _predict_share(args: argparse.Namespace, inputs: Mapping[Path, Input], process: Process) -> _Outcome:
    predictor, share, outcome = open_predictor(args, process), list(inputs)[process.rank :: process.count], _Outcome()
    if isinstance(predictor, Classifier):
        task, classes, kinds = "classification", None, Selection()
    else:
        task, classes = predictor.description.task, predictor.classes
        kinds = Selection.of(predictor.description, args.write)
    options = {name: getattr(args, name) for name in ("threshold", "min_area", "tta", "stack")}
    source = Source.of(model_file(args.model), task, **options)
    names = {path: one.stem for path, one in inputs.items()}

    def open_input(path: Path) -> Container:
        return open_container(path, inputs[path].siblings, args.stack or predictor.intensity.axis)

    with (
        OutputFolder(args.out, names, source, classes, kinds, share) as folder,
        progress_bar(len(share), "predicting", "image", is_shown=process.rank == 0) as bar,
    ):
        planes: Counter[Path] = Counter()

        def observe(path: Path, result: Result) -> None:
            outcome.observe(path, result)
            planes[path] += 1
            if planes[path] > 1:  # One video or scene may take hours, so the bar shows its parts too.
                bar.set_postfix_str(f"{planes[path]:,} parts of {path.name}", refresh=False)
                bar.update(0)

        for path, done in Batch(predictor, open_input, folder, observe).run(share):
            if error := done.exception():
                bar.write(f"Skipped {path}: {reason_for(error, path)}", file=sys.stderr)
                outcome.failed.append(path)
            else:
                for remark in done.result().remarks:
                    bar.write(remark, file=sys.stderr)
                if left_out := done.result().container.left_out:
                    outcome.left_out[path] = left_out
                if folder.names[path] != names[path]:
                    bar.write(f"{path} is written as {folder.names[path]}, because another image has its stem")
            bar.set_postfix_str("", refresh=False)
            bar.update()
    outcome.set_aside = folder.set_aside
    return outcome
