"""A study's results as JSON, Markdown, LaTeX and CSV. Whatever a user named stays text in each."""

import csv
import io
import json
import re
from pathlib import Path
from typing import Any

from ..io.atomic import open_atomically
from .study_rows import Results, notes_of, tables_of

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': "''"},
    **{"±": r"$\pm$", "−": "$-$", "–": "--", "×": r"$\times$", "α": r"$\alpha$", "λ": r"$\lambda$"},
}


def write_tables(results: Results, stem: Path) -> None:
    texts = {
        ".json": json.dumps(results, indent=2, ensure_ascii=False) + "\n",
        ".md": as_markdown(results),
        ".tex": as_latex(results),
        ".csv": as_csv(results),
    }
    for suffix, text in texts.items():
        with open_atomically(stem.with_suffix(suffix), "wb") as file:
            file.write(text.encode(errors="backslashreplace"))


def as_markdown(results: Results) -> str:
    def row(cells: list[str]) -> str:
        return f"| {' | '.join(map(_markdown, cells))} |"

    parts = [f"# {_markdown(results['title'])}"]
    for table in tables_of(results):
        if table.title:
            parts.append(f"## {_markdown(table.title)}")
        rule = "|---" + "|--:" * (len(table.heading) - 1) + "|"
        parts.append("\n".join([row(table.heading), rule, *(row(cells) for group in table.groups for cells in group)]))
    return "\n\n".join([*parts, "\n".join(f"- {_markdown(note)}" for note in notes_of(results))]) + "\n"


def as_latex(results: Results) -> str:
    def rows(group: list[list[str]]) -> str:
        return "\n".join(f"{' & '.join(map(_latex, cells))} \\\\" for cells in group)

    parts = [r"% These tables need \usepackage{booktabs}."]
    for table in tables_of(results):
        title = [f"\\noindent\\textbf{{{_latex(table.title)}}}\\par\\nopagebreak"] if table.title else []
        body = "\n\\midrule\n".join(map(rows, [[table.heading], *table.groups]))
        begin = f"\\noindent\\begin{{tabular}}{{l{'r' * (len(table.heading) - 1)}}}"
        parts.append("\n".join([*title, begin, r"\toprule", body, r"\bottomrule", r"\end{tabular}\medskip"]))
    return "\n\n".join([*parts, *map(_latex, notes_of(results))]) + "\n"


def as_csv(results: Results) -> str:
    """A row for each variant and measure, at full precision, and one for each published figure."""
    rows: list[list[Any]] = [["variant", "measure", "mean", "sd", "difference", "low", "high", "source"]]
    rows[0] += [f"seed {seed}" for seed in results["seeds"]]
    for name, measures in results["variants"].items():
        failed = {run["seed"] for run in results["runs"] if run["variant"] == name and run["status"] == "failed"}
        for measure, score in (measures or {"": {"values": [None] * len(results["seeds"])}}).items():
            summary = [*map(score.get, ("mean", "sd", "difference")), *(score.get("interval") or (None, None))]
            values = zip(results["seeds"], score["values"], strict=True)
            by_seed = ["failed" if value is None and seed in failed else value for seed, value in values]
            rows.append([name, measure, *summary, "measured", *by_seed])
    source = ": ".join(filter(None, ["published", results["published"]["source"]]))
    for name, figures in results["published"]["figures"].items():
        for measure, value in figures.items():
            rows.append([name, measure, value, *[None] * 4, source, *[None] * len(results["seeds"])])
    text = io.StringIO()
    csv.writer(text).writerows([list(map(_spreadsheet, row)) for row in rows])
    return text.getvalue()


def _markdown(text: str) -> str:
    # Brackets make a link only before a parenthesis, and underscores stress only at a word's edge.
    return re.sub(r"[\\`*|<>&$~#]|\](?=[(:])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _latex(text: str) -> str:
    # An empty group keeps two hyphens apart, and a first bracket or star from being an argument of the row before.
    parted = re.sub(r"(?<=-)(?=-)|^(?=[\[*])", "\0", " ".join(text.split()))
    return parted.translate(str.maketrans({**_LATEX, "\0": "{}"}))


def _spreadsheet(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell
