"""A run's report: one HTML page that needs no other file, no script and no network."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from ..io.labels.codes import Colour
from . import chart
from .panels import thumbnail
from .summary import Summary, spell_score


@dataclass(frozen=True)
class Example:
    name: str
    score: float
    panels: Mapping[str, np.ndarray]  # RGB pictures, by their titles


@dataclass(frozen=True)
class Gallery:
    """`sections` has the examples under each heading. `ranked_by` names the measure that their scores are in."""

    sections: Mapping[str, Sequence[Example]] = field(default_factory=dict)
    ranked_by: str = "score"
    class_colours: Mapping[str, Colour] = field(default_factory=dict)
    error_colours: Mapping[str, Colour] = field(default_factory=dict)


def write_report(
    path: str | Path,
    *,
    title: str,
    facts: Mapping[str, str],
    summaries: Mapping[str, Summary],
    curves: Mapping[str, Sequence[tuple[float, float]]],
    gallery: Gallery,
) -> None:
    """`summaries` has one for each scored set. A curve with "loss" in its name runs over steps, others over epochs."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(number=spell_score, data_url=_data_url)
    sets = summaries.values()
    class_columns = [
        (measure, name, scores) for name, summary in summaries.items() for measure, scores in summary.by_class.items()
    ]
    names = dict.fromkeys(name for summary in sets for name in summary.names)
    page = templates.get_template("page.html").render(
        title=title,
        facts=facts,
        summaries=summaries,
        measures=list(dict.fromkeys(measure for summary in sets for measure in summary.overall)),
        class_columns=class_columns,
        class_names=[name for name in names if any(name in scores for *_, scores in class_columns)],
        meanings={measure: meaning for summary in sets for measure, meaning in summary.meanings.items()},
        units={measure: unit for summary in sets for measure, unit in summary.measured_in.items()},
        lower_is_better={measure for summary in sets for measure in summary.lower_is_better},
        charts={name: laid_out for name, curve in curves.items() if (laid_out := chart.lay_out_chart(curve))},
        frame=chart,
        gallery=gallery,
    )
    # A file's name need not be valid Unicode.
    Path(path).write_text(page, encoding="utf-8", errors="replace")


def _data_url(picture: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(thumbnail(picture)).save(file, "JPEG", quality=82, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
