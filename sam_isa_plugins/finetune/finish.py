"""The last step: writes the adapter file, scores it as `predict` and `score` would, and reports."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from torch import nn

from ..checkpoints.adapter_file import write_adapter_file
from ..checkpoints.hub import HubFile
from ..inference.prediction import Prediction
from ..inference.prefetch import is_large, prefetched
from ..inference.scoring import Record, score_against_pair, summarise_records
from ..inference.writers.output_folder import OutputFolder
from ..io import Sample, read_image
from ..io.atomic import open_atomically
from ..io.progress import progress_bar
from ..measures import LOWER_IS_BETTER
from ..report import Example, write_report
from ..report.model_card import write_model_card
from ..report.text import data_facts, describe_scores
from ..seg import Predictor
from .prepare import Prepared
from .train import Curves, as_trained_model
from .work_dir import WorkDir

EXAMPLES = 6


def finish(
    run: Prepared, module: nn.Module, curves: Curves, work_dir: WorkDir, say: Callable[[str], Any]
) -> dict[str, Any]:
    write_adapter_file(work_dir.adapter, as_trained_model(run.plan.description, module))
    predictor = Predictor.around(module, run.plan.description, run.machine)
    manifest, headline = run.data.manifest, run.plan.task.headline
    names, pairs = manifest.classes.names, manifest.splits["val"]
    folder = OutputFolder(work_dir.validation, ((pair.image, pair.image.stem) for pair in pairs), manifest.classes)
    records = _score(predictor, pairs, "validation", folder)
    scores = summarise_records(records, names)
    tests = {name: summarise_records(_score(predictor, test, name), names) for name, test in manifest.tests.items()}
    metrics = {
        **scores,
        "headline": headline,
        "images": {"origin": run.data.validation, "count": len(pairs), "files": [str(pair.image) for pair in pairs]},
        "tests": {
            name: {**tests[name], "images": {"origin": f"from {test[0].image.parent}", "count": len(test)}}
            for name, test in manifest.tests.items()
        },
    }
    with open_atomically(work_dir.metrics, "w") as file:
        json.dump(metrics, file, indent=2)

    examples = [
        Example(pair.image.name, pair, folder.path("masks", pair.image), score)
        for pair, record in zip(pairs, records, strict=True)
        if (score := _score_of_one(record, names, headline)) is not None
    ]
    examples.sort(key=lambda example: example.score, reverse=headline not in LOWER_IS_BETTER)
    count = min(EXAMPLES, (len(examples) + 1) // 2)
    shares = ", ".join(f"{name} ({share:.1%})" for name, share in zip(names, manifest.shares, strict=True))
    write_report(
        work_dir.report,
        title=work_dir.path.resolve().name,
        facts={**data_facts(run.data), "Classes": shares, **run.facts()},
        scores={"validation": scores, **tests},
        curves={
            "training loss by step": curves["loss"],
            f"validation {headline} by epoch": curves[headline],
        },
        best=examples[:count],
        worst=examples[count:][::-1][:count],
        classes=manifest.classes,
        intensity=manifest.intensity,
        ranked_by=headline,
    )
    if not work_dir.card.exists():  # A finished run may be resumed after its card was edited.
        _write_card(run, work_dir, {"validation": scores, **tests})
    for name, split, of_split in (("validation", "val", scores), *((name, name, row) for name, row in tests.items())):
        say(f"{name} ({len(manifest.splits[split])} images):\n{describe_scores(of_split, names)}")
    return metrics


def _write_card(run: Prepared, work_dir: WorkDir, scores: dict[str, dict[str, float]]) -> None:
    """It is for other people, so it names no file of this machine."""
    base, splits, facts = str(run.plan.settings.base), run.data.manifest.splits, run.facts()
    write_model_card(
        work_dir.card,
        title=work_dir.path.resolve().name,
        repository=HubFile.named(base).repository if base.startswith("hf://") else None,
        facts={
            "Encoder": run.plan.recipe.preset.title,
            "Data": ", ".join(f"{len(pairs)} images in {name}" for name, pairs in splits.items()),
            **{name: facts[name] for name in ("Images", "Schedule")},
        },
        scores=scores,
        names=run.data.manifest.classes.names,
    )


def _score(
    predictor: Predictor, pairs: Sequence[Sample], name: str, folder: OutputFolder | None = None
) -> list[Record]:
    def write_and_score(pair: Sample, pixels: np.ndarray, prediction: Prediction) -> Record:
        if folder is not None:
            folder.write(pair.image, pixels, prediction)
        return score_against_pair(prediction, pair, predictor.classes)

    records = []
    steps = lambda pair: read_image(pair.image, predictor.intensity), lambda _, rgb: predictor.predict_rgb(rgb)
    with progress_bar(len(pairs), f"scoring {name}", "image") as bar:
        for _, record in prefetched(
            pairs, *steps, write_and_score, predictor.images_in_flight, lambda pair: is_large(pair.image)
        ):
            records.append(record.result())
            bar.update()
    return records


def _score_of_one(record: Record, names: Sequence[str], measure: str) -> float | None:
    is_labelled = any(record["union"]) if len(names) > 2 else bool(record)
    return summarise_records([record], names)[measure] if is_labelled else None
