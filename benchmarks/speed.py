"""Times our models and attention beside their peers, measures their peak memory, and prints a Markdown table.

Each side of a case runs in a process of its own, on random weights and without the network, on a GPU where there
is one. It needs Linux, and peft for the default model's peer. The exit status is 1 if a target is missed.
"""

import argparse
import multiprocessing
import os
import re
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import torch
from speed_models import DINOV2_B, DefaultModel, Detector
from speed_workloads import (
    STOCK_BACKBONES,
    Classifier,
    InhibitedAttention,
    InhibitedBackbone,
    MatrixProduct,
    SamAdapter,
    Workload,
)

from sam_isa_plugins.engine.machine.choice import Machine
from sam_isa_plugins.models.encoders.sam import ARCHITECTURES
from sam_isa_plugins.models.vit.trunk import Architecture
from sam_isa_plugins.ops import hardware
from sam_isa_plugins.ops.attention.paths import BACKEND_VARIABLE, BACKENDS

GB = 1e9


class Measurement(NamedTuple):
    seconds: float
    peak: float  # bytes: of the whole process on a CPU, and what PyTorch allocated on a GPU
    growth: float  # the part of the peak that came after the imports


# What a target can bound, from our measurement and the peer's.
FIGURES: dict[str, Callable[[Measurement, Measurement], float]] = {
    "× as fast": lambda ours, peer: peer.seconds / ours.seconds,
    "× the time": lambda ours, peer: ours.seconds / peer.seconds,
    " of the peak": lambda ours, peer: ours.peak / peer.peak,
    "× the added memory": lambda ours, peer: ours.growth / peer.growth,
    " GB": lambda ours, peer: ours.peak / GB,
}


class Target(NamedTuple):
    figure: str
    bound: float | None = None

    def judge(self, ours: Measurement, peer: Measurement) -> tuple[str, bool]:
        value = FIGURES[self.figure](ours, peer)
        if self.bound is None:
            return f"{value:.2f}{self.figure}", True
        sign, met = ("≥", value >= self.bound) if self.figure == "× as fast" else ("≤", value <= self.bound)
        return f"{value:.2f}{self.figure} (target {sign} {self.bound:g}{'' if met else ', **missed**'})", met


@dataclass(frozen=True)
class Case:
    """A `long` case is there for its memory, and on a CPU it runs once."""

    work: str
    ours: Workload
    peer_name: str
    peer: Workload | None
    targets: tuple[Target, ...]
    long: bool = False


def cpu_cases() -> dict[str, Case]:
    has_bfloat16 = hardware.has_bfloat16(torch.device("cpu"))
    cases = _default_cases(DefaultModel(arch=DINOV2_B, bf16=True) if has_bfloat16 else DefaultModel())
    cases["isa-dino"] = _detector_case(Detector(), Target("× as fast", 2))
    cases |= _model_cases(bf16=False, inference_speed=3, classifier_time=0.8)
    if has_bfloat16:
        cases |= _model_cases(bf16=True, inference_speed=2.8, classifier_time=1.1)
    for name in STOCK_BACKBONES:
        ours, work = InhibitedBackbone(name=name), f"inhibited {name} 512, training step, batch 2"
        cases[name.lower()] = _versus(work, ours, "stock", Target("× the time", 1.15))
        alike = replace(ours, peer=True, same_products=True)
        cases[f"{name.lower()}-alike"] = Case(work, ours, "stock on our products", alike, (Target("× the time"),))
    huge = SamAdapter(architecture=ARCHITECTURES["huge"], with_cp=True)
    work = "ViT-H 1024, training step, `with_cp`"
    cases["sam-huge-memory"] = Case(work, huge, "", None, (Target(" GB", 6),), long=True)
    return cases | _attention_cases(bf16=False)


def _default_cases(training: DefaultModel) -> dict[str, Case]:
    """Without peft, the default model runs alone."""
    model = f"the default, {'_'.join(training.arch.split('_')[:2])} {training.size}, {_precision(training)}"
    works = {
        "default-training": (f"{model}, training step, batch {training.batch}", training),
        "default-inference": (f"{model}, inference", replace(training, train=False, batch=1)),
    }
    if not find_spec("peft"):
        return {name: Case(work, ours, "", None, ()) for name, (work, ours) in works.items()}
    return {name: _versus(work, ours, "timm and peft", Target("× as fast")) for name, (work, ours) in works.items()}


def _detector_case(ours: Detector, target: Target) -> Case:
    work = f"ISA-DINO ViT-S {ours.shape[1]}×{ours.shape[0]}, {_precision(ours)}, training step, batch {ours.batch}"
    return _versus(work, ours, "mmdet's DINO", target)


def _precision(workload: Workload) -> str:
    return "bf16" if workload.bf16 else "float32"


def _model_cases(bf16: bool, inference_speed: float, classifier_time: float) -> dict[str, Case]:
    ending, precision = ("-bf16", "bf16") if bf16 else ("", "float32")
    sam = f"SAM-Adapter ViT-B 1024, {precision}"
    training = Target("× as fast", 2.2), Target(" of the peak", 0.45)
    return {
        f"sam-inference{ending}": _versus(
            f"{sam}, inference", SamAdapter(train=False, bf16=bf16), "baseline", Target("× as fast", inference_speed)
        ),
        f"sam-training{ending}": _versus(f"{sam}, training step", SamAdapter(bf16=bf16), "baseline", *training),
        f"isa-vit{ending}": _versus(
            f"ISA-ViT-S/16, {precision}, training step, batch 16",
            Classifier(batch=16, bf16=bf16),
            "timm",
            Target("× the time", classifier_time),
        ),
    }


def gpu_cases() -> dict[str, Case]:
    huge = SamAdapter(architecture=ARCHITECTURES["huge"], batch=2, bf16=True)
    work = "SAM-Adapter ViT-H 1024, batch 2, bf16, training step"
    in_float32 = replace(huge, peer=True, bf16=False)
    has_bfloat16 = hardware.has_bfloat16(torch.device("cuda"))
    return {
        **_default_cases(DefaultModel(arch=DINOV2_B, size=448, batch=8, bf16=has_bfloat16)),
        "isa-dino": _detector_case(Detector(shape=(800, 1088)), Target("× as fast")),
        "sam-huge-float32": Case(work, huge, "baseline, float32", in_float32, (Target("× as fast", 6),)),
        "sam-huge-bf16": _versus(work, huge, "baseline, bf16", Target("× as fast", 2)),
        "sam-huge-memory": Case(f"{work}, `with_cp`", replace(huge, with_cp=True), "", None, (Target(" GB", 8),)),
        "isa-vit": _versus(
            "ISA-ViT-S/16, batch 256, bf16, training step",
            Classifier(batch=256, bf16=True),
            "timm",
            Target("× the time", 1.1),
        ),
        **_attention_cases(bf16=True),
    }


def toy_cases() -> dict[str, Case]:
    """One small case of each kind, without targets."""
    small, ratio = {"width": 16, "depth": 2, "heads": 2}, Target("× as fast")
    few_layers = {"model.encoder.num_layers": 1, "model.decoder.num_layers": 1, "model.num_queries": 20}
    backbone = {
        "model.backbone.arch": small | {"_delete_": True},
        "model.backbone.global_blocks": [1],
        "model.neck.in_channels": 16,
    }
    sam = SamAdapter(architecture=Architecture(**small, window=2, global_blocks=(1,)), size=32)
    return {
        **_default_cases(DefaultModel(arch="test_vit", size=32, batch=2)),
        "isa-dino": _detector_case(Detector(shape=(64, 64), options=tuple((few_layers | backbone).items())), ratio),
        "sam-training": _versus("SAM-Adapter, training step", sam, "baseline", ratio),
        "isa-vit": _versus(
            "ISA-ViT, training step", Classifier(architecture=Architecture(**small), batch=2), "timm", ratio
        ),
        "attention": _versus("inhibited attention", InhibitedAttention(tokens=64), "plain formula", ratio),
    }


def _attention_cases(bf16: bool) -> dict[str, Case]:
    short = InhibitedAttention(tokens=4096, bf16=bf16)
    work = "inhibited attention, 4096 tokens, forward and backward"
    cases = {"attention": _versus(work, short, "plain formula", Target("× as fast", 3))}
    for factor in (2, 4):
        longer = replace(short, tokens=factor * short.tokens)
        linear = (Target("× the added memory", factor),)
        name, work = f"attention-{longer.tokens}", f"inhibited attention, {longer.tokens} tokens"
        cases[name] = Case(work, longer, "ours at 4096", short, linear, long=True)
    return cases


def _versus(work: str, ours: Workload, peer_name: str, *targets: Target) -> Case:
    return Case(work, ours, peer_name, replace(ours, peer=True), targets)


@cache
def measure(workload: Workload, device: torch.device, steps: int) -> Measurement | None:
    """None where memory runs out, which on a CPU kills the process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(_measure_here, workload, device, steps).result()
        except (torch.cuda.OutOfMemoryError, BrokenProcessPool):
            return None


def _measure_here(workload: Workload, device: torch.device, steps: int) -> Measurement:
    torch.manual_seed(0)
    before = _peak(device)
    step = workload.prepare(device)
    times = []
    for _ in range(steps):
        start = _clock(device)
        step()
        times.append(_clock(device) - start)
    # The fastest step is the one least disturbed, by warming up or by other programs.
    return Measurement(min(times), _peak(device), _peak(device) - before)


def _clock(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def _peak(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated()
    # Not `ru_maxrss`, which starts at the parent's peak.
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def matrix_product_rate(device: torch.device, bf16: bool) -> float:
    """The best that any library reaches here, in FLOP/s."""
    products = [MatrixProduct(side=8192 if device.type == "cuda" else 1024, bf16=bf16)]
    if device.type == "cpu" and hardware.IS_X86 and torch.backends.mkldnn.is_available():
        products.append(replace(products[0], packed=True))
    measurements = [measure(product, device, 16) for product in products]
    if None in measurements:
        raise SystemExit("the process that measures the matrix-product rate died")
    return products[0].flops() / min(measurement.seconds for measurement in measurements)


def table_row(case: Case, device: torch.device, steps: int, is_toy: bool = False) -> tuple[str, bool]:
    run = _measure_here if is_toy else measure
    ours = run(case.ours, device, 1 if case.long and device.type == "cpu" else steps)
    peer = run(case.peer, device, steps) if case.peer else ours
    verdicts = [target.judge(ours, peer) for target in case.targets] if ours and peer else [("no result", False)]

    def cell(workload: Workload, measurement: Measurement | None) -> str:
        if measurement is None:
            return "out of memory"
        flops = None if is_toy else workload.flops()
        share = f"{flops / measurement.seconds / matrix_product_rate(device, workload.bf16):.0%}, " if flops else ""
        added = f" (+{measurement.growth / GB:.2f})" if isinstance(workload, InhibitedAttention) else ""
        return f"{measurement.seconds:.3g} s, {share}{measurement.peak / GB:.2f} GB{added}"

    peer_cell = f"{case.peer_name}: {cell(case.peer, peer)}" if case.peer else ""
    cells = [case.work, cell(case.ours, ours), peer_cell, "; ".join(text for text, _ in verdicts)]
    return f"| {' | '.join(cells)} |", all(met for _, met in verdicts)


def describe(machine: Machine, with_rates: bool) -> str:
    name = f"{hardware.processor_name()} {machine.device_name}" if machine.device.type == "cpu" else machine.device_name
    text = f"{name}; torch {torch.__version__}; attention: {os.environ.get(BACKEND_VARIABLE, BACKENDS[0])}"
    if not with_rates:
        return f"{text}."
    rates = f"{matrix_product_rate(machine.device, False) / 1e9:,.0f} GFLOP/s in float32"
    if hardware.has_bfloat16(machine.device):
        rates += f", {matrix_product_rate(machine.device, True) / 1e9:,.0f} in bf16"
    return f"{text}; best matrix products: {rates}."


def main(argv: list[str] | None = None) -> int:
    on_gpu = Machine.choose().device.type == "cuda"
    machine, cases = (Machine.choose("cuda"), gpu_cases()) if on_gpu else (Machine.choose("cpu"), cpu_cases())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(cases)}; by default all")
    parser.add_argument("--steps", type=int, default=10 if on_gpu else 5, help="the fastest of this many counts")
    parser.add_argument("--toy", action="store_true", help="only show that each kind of case runs, in this process")
    args = parser.parse_args(argv)
    cases = toy_cases() if args.toy else cases
    if unknown := [name for name in args.cases if name not in cases]:
        parser.error(f"no case {unknown[0]!r} on this device: choose from {', '.join(cases)}")
    if args.steps < 1:
        parser.error("--steps must be at least 1")

    names = args.cases or list(cases)
    with_rates = any(cases[name].ours.flops() for name in names)
    print("At toy size, the figures mean nothing." if args.toy else describe(machine, with_rates), end="\n\n")
    print("| work | ours: time, share of the best rate, peak | peer | result |\n|---|---|---|---|", flush=True)
    all_met = True
    for name in names:
        row, met = table_row(cases[name], machine.device, 1 if args.toy else args.steps, args.toy)
        print(row, flush=True)
        all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
