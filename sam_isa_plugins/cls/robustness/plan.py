"""Finds the benchmarks that the given folders allow, and cuts them into parts that are saved one by one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import InputError
from ..corruptions import IMAGENET_C, IMAGENET_C_BAR
from ..datasets.imagenet_c import describe_missing, find_corruptions

BENCHMARKS = {
    "imagenet": "ImageNet-1k and ImageNet-W",
    "imagenet_r": "ImageNet-R",
    "waterbirds": "Waterbirds",
    "imagenet_c": "ImageNet-C",
    "imagenet_c_bar": "ImageNet-C-bar",
}
CORRUPTIONS = {"imagenet_c": IMAGENET_C, "imagenet_c_bar": IMAGENET_C_BAR}


@dataclass(frozen=True)
class Part:
    benchmark: str
    dataset: dict
    metric: str

    @property
    def title(self) -> str:
        return ", ".join([BENCHMARKS[self.benchmark], *self.dataset.get("corruptions", [])])


@dataclass
class Plan:
    """`skipped` says why a benchmark does not run, and `incomplete` what one that runs in part lacks."""

    parts: list[Part] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    incomplete: dict[str, str] = field(default_factory=dict)


def option_of(benchmark: str) -> str:
    return "--" + benchmark.replace("_", "-")


def make_plan(folders: Mapping[str, Path | None], *, imagenet_model: bool, waterbirds_model: bool) -> Plan:
    plan = Plan()
    for benchmark in BENCHMARKS:
        folder = folders.get(benchmark)
        if folder is None:
            plan.skipped[benchmark] = f"no {option_of(benchmark)} folder was given"
        elif not folder.is_dir():
            raise InputError(f"{option_of(benchmark)} {folder}: no such folder")
        elif benchmark == "waterbirds" and not waterbirds_model:
            plan.skipped[benchmark] = "it needs a classifier of 2 classes: give --waterbirds-checkpoints"
        elif benchmark != "waterbirds" and not imagenet_model:
            plan.skipped[benchmark] = "it needs a classifier of ImageNet's 1000 classes"
        else:
            _add_parts(plan, benchmark, folder.resolve())
    if not plan.parts:
        reasons = "; ".join(f"{BENCHMARKS[benchmark]}: {reason}" for benchmark, reason in plan.skipped.items())
        raise InputError(f"nothing to run. {reasons}")
    return plan


def _add_parts(plan: Plan, benchmark: str, folder: Path) -> None:
    def add(dataset: str, metric: str, **options: object) -> None:
        plan.parts.append(Part(benchmark, {"type": dataset, "data_root": str(folder), **options}, metric))

    match benchmark:
        case "imagenet":
            add("ImageNetW", "WatermarkMetric", split="val" if (folder / "val").is_dir() else "")
        case "imagenet_r":
            add("ImageNetR", "ImageNetRMetric")
        case "waterbirds":
            add("Waterbirds", "WaterbirdsMetric", split="test")
        case _:
            found = find_corruptions(folder, CORRUPTIONS[benchmark])
            if not found.whole:
                raise InputError(f"{folder} holds no whole corruption: {describe_missing(found.missing)}")
            if found.missing:
                plan.incomplete[benchmark] = f"{folder} lacks {describe_missing(found.missing)}"
            for name in found.whole:
                add(
                    "ImageNetC" if benchmark == "imagenet_c" else "ImageNetCBar", "CorruptionMetric", corruptions=[name]
                )
