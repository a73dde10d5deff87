"""The last step: writes the adapter file, scores it as `predict` and `score` would, and reports."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import nn

from ..checkpoints.adapter_file import write_adapter_file
from ..checkpoints.hub import HubFile
from ..checkpoints.local_base import without_local_paths
from ..inference.examples import choose_examples
from ..inference.scoring import Scored, score_samples, summarise_scored
from ..io.atomic import open_atomically
from ..report.data import data_facts
from ..report.model_card import write_model_card
from ..report.page import write_report
from ..report.summary import Summary
from ..seg import Predictor
from .prepare import Prepared
from .train import Curves, as_trained_model
from .work_dir import WorkDir


def finish(
    run: Prepared,
    module: nn.Module,
    curves: Curves,
    work_dir: WorkDir,
    say: Callable[[str], Any],
    folds: Sequence[Sequence[Scored]] = (),
) -> dict[str, Any]:
    """`folds` has what each fold scored, for a model that was trained on all images and so has no validation."""
    manifest, headline = run.data.manifest, run.plan.task.headline
    write_adapter_file(work_dir.adapter, as_trained_model(without_local_paths(run.plan.description), module))
    predictor = Predictor.around(module, run.plan.description, run.machine)

    def summary_of(scored: Sequence[Scored]) -> Summary:
        return summarise_scored(predictor.task, scored, headline)

    title, samples = ("cross-validation", manifest.splits["train"]) if folds else ("validation", manifest.splits["val"])
    held_out = [entry for fold in folds for entry in fold]
    held_out = held_out or score_samples(predictor, samples, title, work_dir.validation, work_dir.adapter)
    tests = {name: summary_of(score_samples(predictor, test, name)) for name, test in manifest.tests.items()}
    summaries = {title: summary_of(held_out), **tests}
    files = list(dict.fromkeys(entry["image"] for entry in held_out))
    origins = {
        name: {"origin": f"from {test[0].image.parent}", "count": len(test)} for name, test in manifest.tests.items()
    }
    metrics = {
        **summaries[title].to_dict(),
        "images": {"origin": run.data.validation, "count": len(files), "files": files},
        "tests": {name: {**summary.to_dict(), "images": origins[name]} for name, summary in tests.items()},
        **({"folds": [summary_of(fold).to_dict() for fold in folds]} if folds else {}),
    }
    with open_atomically(work_dir.metrics, "w") as file:
        json.dump(metrics, file, indent=2)

    shares = zip(manifest.classes.names, manifest.shares, strict=True)
    classes = ", ".join(f"{name} ({share:.1%})" for name, share in shares)
    charts = {"training loss by step": curves["loss"], f"validation {headline} by epoch": curves[headline]}
    write_report(
        work_dir.report,
        title=work_dir.path.resolve().name,
        facts={**data_facts(run.data), "Classes": classes, **run.facts()},
        summaries=summaries,
        curves={name: curve for name, curve in charts.items() if curve},
        gallery=choose_examples(predictor.task, held_out, samples, headline),
    )
    if not work_dir.card.exists():  # A finished run may be resumed after its card was edited.
        _write_card(run, work_dir, summaries)
    with open_atomically(work_dir.scored, "w") as file:
        json.dump(held_out, file)
    for name, summary in summaries.items():
        say(f"{name} ({summary.count} {summary.unit}):\n{summary.describe()}")
    return metrics


def _write_card(run: Prepared, work_dir: WorkDir, summaries: Mapping[str, Summary]) -> None:
    """The card is for other people, so it names no file of this machine."""
    base, splits, facts = str(run.plan.settings.base), run.data.manifest.splits, run.facts()
    write_model_card(
        work_dir.card,
        title=work_dir.path.resolve().name,
        repository=HubFile.named(base).repository if base.startswith("hf://") else None,
        facts={
            "Encoder": run.plan.recipe.preset.title,
            "Data": ", ".join(f"{len(samples)} images in {name}" for name, samples in splits.items() if samples),
            **{name: facts[name] for name in ("Images", "Schedule")},
        },
        summaries=summaries,
    )
