"""Checks this machine's GPU: the doctor, the GPU tests, a short `finetune` of each kind, and the benchmarks.

It needs no network, ends within nine minutes on a GPU, and writes one file to attach to a report. Without a card it
runs the same steps at toy size on the CPU. The exit status is 1 if a step fails.
"""

import argparse
import multiprocessing
import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from sam_isa_plugins.cli import main as cli
from sam_isa_plugins.cli.startup import collect_garbage_less

ROOT = Path(__file__).resolve().parents[1]
ALL_SECONDS = 510
BENCHMARKS = ("default-training", "default-inference", "isa-vit", "attention", "isa-dino", "sam-huge-bf16")
_MISSED_TARGET = 3  # A step's exit status for it.
_MOST_LINES = 60


class Step(NamedTuple):
    title: str
    function: Callable[[list[str]], int]
    arguments: list[str]
    seconds: float  # It is stopped after these, so that one that hangs leaves time for the others.


class Outcome(NamedTuple):
    verdict: str
    seconds: float
    output: str


def sam_isa(arguments: list[str]) -> int:
    return cli.main(arguments)


def tests(arguments: list[str]) -> int:
    import pytest

    return pytest.main(["-q", "--tb=short", "--disable-warnings", "-p", "no:cacheprovider", *arguments])


def benchmarks(arguments: list[str]) -> int:
    sys.path.insert(0, str(ROOT / "benchmarks"))
    import speed

    return _MISSED_TARGET if speed.main(arguments) else 0


def steps_for(on_gpu: bool, folder: Path) -> list[Step]:
    default, size = ("dinov2-s", 224) if on_gpu else ("timm:test_vit", 32)
    shared = f"--base random --size {size} --epochs {4 if on_gpu else 1} --batch-size {4 if on_gpu else 2}"
    kinds = {
        "the default": f"classes --model {default} --scale whole",
        "tiles, with inhibited attention": f"classes --model {default} --scale 0.8 --attention inhibited",
        "objects": f"objects --objects --model {default} --scale whole",
        "fast": f"classes --model fast --scale whole --size {2 * size}",
        "SAM-Adapter": "classes --model vit-b",
    }
    draw_discs(folder, 24 if on_gpu else 3, 320 if on_gpu else 48)
    steps = [Step("doctor", sam_isa, ["doctor"], 90)]
    for number, (kind, options) in enumerate(kinds.items()):
        data, *rest = options.split()
        arguments = [str(folder / data), *shared.split(), *rest, "--work-dir", str(folder / f"run-{number}")]
        steps.append(Step(f"finetune: {kind}", sam_isa, ["finetune", *arguments], 90))
    # Only the run of `fast` stores its encoder, and the others' random ones are gone.
    inputs = [str(folder / "run-3"), str(folder / "classes/images"), "--out", str(folder / "found")]
    chosen = "test_triton.py::TestKernels", "test_attention.py::test_the_default_on_each_device"
    return [
        *steps,
        Step("predict", sam_isa, ["predict", *inputs], 60),
        Step("tests", tests, [str(ROOT / "tests/ops" / name) for name in chosen], 180),
        Step("benchmarks", benchmarks, [*BENCHMARKS, "--steps", "4"] if on_gpu else ["--toy"], ALL_SECONDS),
    ]


def draw_discs(folder: Path, count: int, side: int) -> None:
    """One set has the discs as a class, and the other has each disc's number."""
    random = np.random.default_rng(0)
    for index in range(count):
        numbers = Image.new("L", (side, side))
        for number, (x, y) in enumerate(random.uniform(0, 0.7 * side, (3, 2)), 1):
            ImageDraw.Draw(numbers).ellipse((x, y, x + 0.3 * side, y + 0.3 * side), fill=number)
        is_disc = np.asarray(numbers) > 0
        image = (random.integers(0, 100, (side, side, 3)) + 120 * is_disc[..., None]).astype(np.uint8)
        for name, mask in (("classes", Image.fromarray(is_disc)), ("objects", numbers)):
            for kind, picture in (("images", Image.fromarray(image)), ("masks", mask)):
                (folder / name / kind).mkdir(parents=True, exist_ok=True)
                picture.save(folder / name / kind / f"{index}.png")


def run(step: Step, seconds: float, log: Path, start_method: str) -> Outcome:
    """Each step has a process of its own, since CUDA can't go on after an error."""
    if seconds <= 0:
        return Outcome("no time left", 0, "")
    log.write_text("")
    process = multiprocessing.get_context(start_method).Process(target=_run_here, args=(step, log))
    start = time.perf_counter()
    process.start()
    try:
        process.join(seconds)
        verdict = {0: "ok", _MISSED_TARGET: "a target is missed", None: "FAILED: too slow"}.get(process.exitcode)
        if process.is_alive() and seconds < step.seconds:
            verdict = "no time left"
    finally:
        with suppress(ProcessLookupError):  # Its workers end with it.
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()
    return Outcome(verdict or "FAILED", time.perf_counter() - start, log.read_bytes().decode(errors="replace"))


def _run_here(step: Step, log: Path) -> None:
    os.setpgrp()
    multiprocessing.set_start_method(None, force=True)  # Data loaders start their workers as they do for a user.
    with log.open("w") as file:
        for stream in (sys.__stdout__, sys.__stderr__):
            os.dup2(file.fileno(), stream.fileno())
    sys.stdout = sys.stderr = open(1, "w", buffering=1, closefd=False)  # noqa: SIM115
    sys.exit(step.function(step.arguments))


def report(machine: str, outcomes: dict[str, Outcome], folder: Path) -> str:
    """It names no folder of this machine, since it is for sharing."""
    lines = [f"# check-gpu: {machine}", "", "| step | verdict | seconds |", "|---|---|---|"]
    lines += [f"| {title} | {outcome.verdict} | {outcome.seconds:.0f} |" for title, outcome in outcomes.items()]
    for title, outcome in outcomes.items():
        # Of a progress bar, only the last state is kept.
        shown = re.sub(r"[^\n]*\r(?!\n)", "", outcome.output).strip().splitlines()[-_MOST_LINES:]
        lines += ["", f"## {title}", "", "```", *shown, "```"]
    text = "\n".join(lines) + "\n"
    places = {str(folder): "TEMPORARY", sys.prefix: "ENVIRONMENT", str(ROOT): "PROJECT", str(Path.home()): "~"}
    for place in sorted(places, key=len, reverse=True):
        text = text.replace(place, places[place]) if len(place) > 1 else text
    return text


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-report.md"))
    args, deadline = parser.parse_args(argv), time.perf_counter() + ALL_SECONDS
    os.environ["HF_HUB_OFFLINE"] = "1"
    collect_garbage_less()
    import torch

    import sam_isa_plugins.finetune  # noqa: F401 (Steps that are forked then need not import the toolboxes again.)

    has_cuda = torch.cuda.is_available()
    on_gpu = has_cuda or torch.backends.mps.is_available()
    machine = torch.cuda.get_device_name() if has_cuda else "Apple GPU" if on_gpu else "no GPU, so toy sizes on the CPU"
    outcomes = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for step in steps_for(on_gpu, folder):
            # A CPU that is shared with other work may take any time.
            seconds = min(step.seconds, deadline - time.perf_counter()) if on_gpu else 20 * step.seconds
            outcome = outcomes[step.title] = run(step, seconds, folder / "log", "spawn" if on_gpu else "fork")
            print(f"{step.title}: {outcome.verdict}, {outcome.seconds:.0f} s", flush=True)
            args.out.write_text(report(machine, outcomes, folder), encoding="utf-8")
    print(f"Report: {args.out}")
    return int(any(outcome.verdict.startswith("FAILED") for outcome in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main())
