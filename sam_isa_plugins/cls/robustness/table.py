"""The robustness table, as JSON and as text: each score's mean and deviation over the runs."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev

from ...errors import InputError
from ..corruptions import ALEXNET, Errors, corruption_means
from ..datasets.base import read_text
from .evaluation import Result
from .plan import BENCHMARKS, CORRUPTIONS, Plan

# The paper's columns first. Each corruption's error follows them.
HEADLINES = {
    "imagenet/top1": "IN-1k top-1",
    "imagenet/cross_entropy": "IN-1k cross-entropy",
    "imagenet/gap": "IN-W gap",
    "imagenet/carton_gap": "IN-W carton gap",
    "imagenet_r/top1": "IN-R top-1",
    "waterbirds/top1": "Waterbirds top-1",
    "waterbirds/group0": "  group 0: land bird on land",
    "waterbirds/group1": "  group 1: land bird on water",
    "waterbirds/group2": "  group 2: water bird on land",
    "waterbirds/group3": "  group 3: water bird on water",
    "waterbirds/worst_group": "  worst group",
    "imagenet_c/mCE": "IN-C mCE",
    "imagenet_c/relative_mCE": "IN-C relative mCE",
    "imagenet_c/mean_error": "IN-C mean error",
    "imagenet_c_bar/mCE": "IN-C-bar mCE",
    "imagenet_c_bar/relative_mCE": "IN-C-bar relative mCE",
    "imagenet_c_bar/mean_error": "IN-C-bar mean error",
}
CORRUPTION_ROWS = {
    f"{benchmark}/{name}": f"{BENCHMARKS[benchmark].replace('ImageNet', 'IN')} error, {name}"
    for benchmark, names in CORRUPTIONS.items()
    for name in names
}
_NEEDED_FOR = {
    "imagenet/carton_gap": "an image of a carton (class 478)",
    "waterbirds/worst_group": "images of all four groups",
    "imagenet_c/relative_mCE": "--imagenet, for the clean error",
    "imagenet_c_bar/mCE": "a --baseline that errs under every corruption",
    "imagenet_c_bar/relative_mCE": "--imagenet, and a --baseline that errs more under every corruption than without",
}


def read_baseline(path: Path) -> Errors:
    """ImageNet-C-bar's errors from another model's robustness.json."""
    text = read_text(path)
    try:
        means = {name: float(score["mean"]) for name, score in json.loads(text)["scores"].items()}
        errors = {name: means[f"imagenet_c_bar/{name}"] for name in CORRUPTIONS["imagenet_c_bar"]}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a robustness.json with all of ImageNet-C-bar ({error!r})") from error
    return Errors(errors, 100 - means["imagenet/top1"] if "imagenet/top1" in means else None)


def make_table(plan: Plan, results: Sequence[Result], baseline: Errors | None) -> dict:
    by_run: dict[int, dict[str, float]] = defaultdict(dict)
    images: Counter[str] = Counter()
    for result in results:
        benchmark = result.part.benchmark
        images[benchmark] += result.samples // 2 if benchmark == "imagenet" else result.samples
        for run, scores in enumerate(result.scores):
            by_run[run] |= {f"{benchmark}/{name}": value for name, value in scores.items()}
    over_runs = defaultdict(list)
    for scores in by_run.values():
        for name, value in (scores | _corruption_means(scores, baseline)).items():
            over_runs[name].append(value)
    whole = images.keys() - plan.incomplete.keys()
    return {
        "scores": {
            name: {"mean": fmean(values), "std": stdev(values) if len(values) > 1 else None, "runs": values}
            for name, values in over_runs.items()
        },
        "images": dict(images),
        "skipped": plan.skipped,
        "incomplete": plan.incomplete,
        "unavailable": {
            name: need for name, need in _NEEDED_FOR.items() if name not in over_runs and name.split("/")[0] in whole
        },
    }


def format_table(table: dict) -> str:
    rows = [("", "score", "runs", "images")]
    for name, label in (HEADLINES | CORRUPTION_ROWS).items():
        if score := table["scores"].get(name):
            digits = 3 if name.endswith("cross_entropy") else 1
            spread = "" if score["std"] is None else f" ± {score['std']:.{digits}f}"
            of_whole_set = name.endswith(("top1", "/gap", "mean_error"))
            images = str(table["images"][name.split("/")[0]]) if of_whole_set else ""
            rows.append((label, f"{score['mean']:.{digits}f}{spread}", str(len(score["runs"])), images))
    width = max(len(label) for label, *_ in rows)
    lines = [f"{label:{width}}{score:>16}{runs:>6}{images:>9}".rstrip() for label, score, runs, images in rows]
    notes = [f"Skipped {BENCHMARKS[name]}: {reason}." for name, reason in table["skipped"].items()]
    notes += [f"No means over {BENCHMARKS[name]}: {fault}." for name, fault in table["incomplete"].items()]
    notes += [f"No {HEADLINES[name].strip()}: it needs {need}." for name, need in table["unavailable"].items()]
    return "\n".join([*lines, "", *notes]).rstrip() + "\n"


def _corruption_means(scores: dict[str, float], baseline: Errors | None) -> dict[str, float]:
    clean = 100 - scores["imagenet/top1"] if "imagenet/top1" in scores else None
    means: dict[str, float] = {}
    for benchmark, against in (("imagenet_c", ALEXNET), ("imagenet_c_bar", baseline)):
        if all(f"{benchmark}/{name}" in scores for name in CORRUPTIONS[benchmark]):
            errors = Errors({name: scores[f"{benchmark}/{name}"] for name in CORRUPTIONS[benchmark]}, clean)
            means |= {f"{benchmark}/{name}": value for name, value in corruption_means(errors, against).items()}
    return means
