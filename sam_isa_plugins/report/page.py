"""A run's report: one HTML page that needs no other file, no script and no network."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from ..io import BINARY, IGNORE, Intensity, MaskClasses, Sample, read_image, read_labels
from ..io.containers.pictures.images import AS_STORED
from ..io.labels.colours import class_colours
from ..measures import LOWER_IS_BETTER
from ..measures.foreground import resize_labels
from . import chart
from .overlay import draw_overlay, tint

_THUMBNAIL = (480, 480)
_TWO_CLASS_ERRORS = {"missed": (255, 190, 0), "wrongly marked": (255, 50, 110)}
_CLASS_ERRORS = {"wrong class": (255, 50, 110)}
_MEANINGS = {
    "Sm": "structure measure",
    "Em": "mean enhanced alignment",
    "wFm": "weighted F-measure",
    "MAE": "mean absolute error",
    "Dice": "mean over thresholds",
    "IoU": "mean over thresholds",
    "Dice@0.5": "of the saved masks",
    "IoU@0.5": "of the saved masks",
    "boundaryF": "agreement of the outlines",
    "BER": "balanced error rate, in %",
    "mIoU": "mean over classes",
    "mDice": "mean over classes",
}


@dataclass(frozen=True)
class Example:
    name: str
    pair: Sample
    predicted: Path  # a label mask, as `save_labels` writes it
    score: float


def write_report(
    path: str | Path,
    *,
    title: str,
    facts: Mapping[str, str],
    scores: Mapping[str, Mapping[str, float]],
    curves: Mapping[str, Sequence[tuple[float, float]]],
    best: Sequence[Example],
    worst: Sequence[Example],
    classes: MaskClasses = BINARY,
    intensity: Intensity = AS_STORED,
    ranked_by: str = "score",
) -> None:
    """`scores` has a row for each evaluated set. A curve with "loss" in its name runs over steps, others over epochs.

    `ranked_by` names the measure that the examples' scores are in.
    """
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    measures = list(dict.fromkeys(name for row in scores.values() for name in row))
    of_classes = {f"{measure}.{name}" for measure in ("IoU", "Dice") for name in classes.names}
    page = templates.get_template("page.html").render(
        title=title,
        facts=facts,
        scores=scores,
        measures=[name for name in measures if name not in of_classes],
        class_names=classes.names if of_classes.intersection(measures) else (),
        meanings=_MEANINGS,
        lower_is_better=LOWER_IS_BETTER,
        charts={name: laid_out for name, curve in curves.items() if (laid_out := chart.lay_out_chart(curve))},
        frame=chart,
        galleries={
            heading: [(example, _draw_panels(example, classes, intensity)) for example in examples]
            for heading, examples in (("Best images", best), ("Worst images", worst))
            if examples
        },
        ranked_by=ranked_by,
        class_colours=dict(list(zip(classes.names, class_colours(classes), strict=True))[classes.has_background :]),
        error_colours=_TWO_CLASS_ERRORS if len(classes) == 2 else _CLASS_ERRORS,
    )
    # A file's name need not be valid Unicode.
    Path(path).write_text(page, encoding="utf-8", errors="replace")


def _draw_panels(example: Example, classes: MaskClasses, intensity: Intensity) -> dict[str, str]:
    thumbnail = Image.fromarray(read_image(example.pair.image, intensity))
    thumbnail.thumbnail(_THUMBNAIL)
    image = np.asarray(thumbnail)
    truth, predicted = (
        resize_labels(labels, image.shape[:2])
        for labels in (example.pair.labels(classes), read_labels(example.predicted, classes))
    )
    wrong = ((predicted != truth) & (truth != IGNORE)).astype(np.uint8)
    errors, kinds = (wrong * (1 + (truth == 0)), _TWO_CLASS_ERRORS) if len(classes) == 2 else (wrong, _CLASS_ERRORS)
    dimmed = np.asarray(thumbnail.convert("L").convert("RGB")) // 2
    panels = {
        "Image": image,
        "Mask": draw_overlay(image, truth, classes),
        "Prediction": draw_overlay(image, predicted, classes),
        "Errors": tint(dimmed, errors, [(0, 0, 0), *kinds.values()]),
    }
    return {name: _data_url(picture) for name, picture in panels.items()}


def _data_url(picture: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=82, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
