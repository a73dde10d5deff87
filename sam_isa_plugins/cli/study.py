"""Run variants by seeds, and write their means and paired differences as results.{json,md,tex,csv,png}."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from mmengine.config import DictAction

from ..errors import InputError
from ..report.study_rows import with_unit
from ..report.study_tables import as_markdown
from ..study import Launch, Run, plan_runs, read_study, run_study
from ..study.definition import MAX_GPUS
from . import finetune
from .machine_options import add_machine_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a study's YAML file, or the name of a shipped one")
    parser.add_argument("--work-dir", type=Path, help="for the runs and the results (default: work_dirs/STUDY)")
    parser.add_argument("--gpus", type=int, default=1, metavar="N", help="for each run; on a CPU, N processes")
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action=DictAction,
        metavar="KEY=VALUE",
        help="options for every variant, such as data_root=/datasets. STAGE:KEY=VALUE is for one stage or test",
    )
    parser.add_argument("--seeds", nargs="+", type=int, metavar="SEED", help="in place of the file's")
    parser.add_argument("--skip", nargs="+", default=[], metavar="NAME", help="variants, stages or tests to leave out")
    parser.add_argument("--dry-run", action="store_true", help="check everything, list the runs, and write nothing")
    parser.add_argument("--only", type=int, metavar="K", help="only the run numbered K, from 0, as for a job array")
    add_machine_arguments(parser, precision=None)


def run(args: argparse.Namespace) -> int:
    study = read_study(args.file, args.cfg_options, args.seeds, args.skip)
    count = len(study.variants) * len(study.seeds)
    if args.only is not None and not 0 <= args.only < count:
        raise InputError(f"--only {args.only}: the runs of {study.path} are numbered from 0 to {count - 1}")
    if not 1 <= args.gpus <= MAX_GPUS:
        raise InputError(f"--gpus {args.gpus}: a run uses one machine, and from 1 to {MAX_GPUS} of its GPUs")
    work_dir = (args.work_dir or Path("work_dirs") / study.path.stem).absolute()
    if sys.stderr.isatty():
        print(f"Checking the settings, weights and data of {count} runs", file=sys.stderr)
    runs = plan_runs(study, Launch(parse_finetune, args.gpus, args.device, args.precision), work_dir)
    if args.dry_run:
        print(_describe_plan(runs))
        return 0
    results = run_study(study, runs, work_dir, args.only, lambda line: print(line, flush=True))
    print(f"\n{as_markdown(results)}\nWritten to {work_dir / 'results'}.{{json,md,tex,csv,png}}")
    return int(any(run.status != "finished" for run in runs if args.only in (None, run.number)))


class _FinetuneParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def parse_finetune(words: list[str]) -> tuple[Any, str, str]:
    parser = _FinetuneParser(add_help=False, allow_abbrev=False)
    finetune.add_arguments(parser)
    args = parser.parse_args(words)
    return finetune.settings_from(args), args.device, args.precision


def _describe_plan(runs: Sequence[Run]) -> str:
    lines, costs = [], {}
    for run in runs:
        left = ", ".join(task.step.title for task in run.tasks if task.result is None)
        lines.append(f"[{run.number}] {run.variant}, seed {run.seed}: {f'to do: {left}' if left else 'finished'}")
        for task in run.tasks:
            if of_model := task.costs or (task.result or {}).get("costs"):
                counts = ", ".join(f"{with_unit(count)} {name.replace('_', ' ')}" for name, count in of_model.items())
                costs[f"{run.variant}, {task.step.title}"] = counts
    lines += [f"{model}: {counts}" for model, counts in costs.items()]
    return "\n".join([*lines, f"All {len(runs)} runs are in order. --only takes 0 to {len(runs) - 1}."])
