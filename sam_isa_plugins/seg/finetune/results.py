"""Scores the adapter file as `predict` and `score` would, and writes `metrics.json` and `report.html`."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...engine.progress import progress_bar
from ...io import Pair, read_image
from ...io.atomic import open_atomically
from ...measures import LOWER_IS_BETTER
from ...report import Example, write_report
from ..prediction_folder import PredictionFolder
from ..predictor import Predictor
from ..scoring import Record, score_against_file, summarise_records
from .data import Data

EXAMPLES = 6


def write_results(work_dir: Path, data: Data, facts: dict[str, str], headline: str) -> dict[str, Any]:
    predictor = Predictor(work_dir / "adapter.safetensors")
    classes, pairs = predictor.classes, data.val.pairs
    folder = PredictionFolder(work_dir / "validation", ((pair.image, pair.image.stem) for pair in pairs), classes)
    records = _score(predictor, pairs, "validation", folder)
    scores = summarise_records(records, classes.names)
    tests = {name: summarise_records(_score(predictor, test, name), classes.names) for name, test in data.tests.items()}
    metrics = {
        **scores,
        "headline": headline,
        "images": {"origin": data.val.origin, "count": len(pairs), "files": [str(pair.image) for pair in pairs]},
        "tests": {
            name: {**tests[name], "images": {"origin": f"from {test[0].image.parent}", "count": len(test)}}
            for name, test in data.tests.items()
        },
    }
    with open_atomically(work_dir / "metrics.json", "w") as file:
        json.dump(metrics, file, indent=2)

    examples = [
        Example(pair.image.name, pair.image, pair.mask, folder.path("masks", pair.image), score)
        for pair, record in zip(pairs, records, strict=True)
        if (score := _score_of_one(record, classes.names, headline)) is not None
    ]
    examples.sort(key=lambda example: example.score, reverse=headline not in LOWER_IS_BETTER)
    count = min(EXAMPLES, (len(examples) + 1) // 2)
    write_report(
        work_dir / "report.html",
        title=work_dir.resolve().name,
        facts=facts,
        scores={"validation": scores, **tests},
        curves=_curves(work_dir / "training", headline),
        best=examples[:count],
        worst=examples[count:][::-1][:count],
        classes=classes,
        ranked_by=headline,
    )
    return metrics


def _score(
    predictor: Predictor, pairs: Sequence[Pair], name: str, folder: PredictionFolder | None = None
) -> list[Record]:
    records = []
    with progress_bar(len(pairs), f"scoring {name}", "image") as bar:
        for pair in pairs:
            pixels = read_image(pair.image)
            prediction = predictor(pixels)
            if folder is not None:
                folder.write(pair.image, pixels, prediction)
            records.append(score_against_file(prediction, str(pair.mask), predictor.classes))
            bar.update()
    return records


def _score_of_one(record: Record, names: Sequence[str], measure: str) -> float | None:
    is_labelled = any(record["union"]) if len(names) > 2 else bool(record)
    return summarise_records([record], names)[measure] if is_labelled else None


def _curves(training: Path, headline: str) -> dict[str, list[tuple[float, float]]]:
    """From the runner's logs, one for each start. What a resumed run did again replaces the earlier entry."""
    titles = {"loss": "training loss by step", headline: f"validation {headline} by epoch"}
    points: dict[str, dict[float, float]] = defaultdict(dict)
    for log in sorted(training.glob("*/vis_data/scalars.json")):
        for line in log.read_text().split("\n")[:-1]:  # A kill may have cut the last line short.
            entry = json.loads(line)
            for key in titles.keys() & entry.keys():
                points[key][entry["step"]] = entry[key]
    return {title: sorted(points[key].items()) for key, title in titles.items() if points[key]}
