"""What `inspect` and `finetune` print about a data set."""

from collections.abc import Sequence

from prettytable import PrettyTable

from ..io import IGNORE, Inspection, MaskClasses
from ..io.labels.classes import spell_value
from ..io.labels.codes import Value, code_of
from ..io.labels.declaration import OTHER

_MOST_LINES = 12
_MOST_VALUES = 12


def data_facts(found: Inspection) -> dict[str, str]:
    manifest, intensity = found.manifest, found.manifest.intensity
    facts = {
        "Training": f"{len(manifest.splits['train'])} pairs from {manifest.root}",
        "Validation": f"{len(manifest.splits['val'])} pairs {found.validation}",
        **{f"Test set {name}": f"{len(pairs)} pairs, scored once at the end" for name, pairs in manifest.tests.items()},
    }
    if manifest.classes.has_background:
        facts["Foreground"] = f"{1 - manifest.shares[0]:.1%} of the pixels; {found.survey.empty_count} masks have none"
    if intensity.channels:
        facts["Channels"] = ", ".join(map(str, intensity.channels))
    if intensity.span:
        facts["Intensity"] = f"{intensity.span[0]:g} is black and {intensity.span[1]:g} white"
    return facts


def describe_data(found: Inspection) -> str:
    leaks = [f"{image} repeats the training image {original}" for image, original in found.leaks]
    sections = {"Pairs used": found.used, "Left out": found.left_out, "Copies, which will flatter the scores": leaks}
    lines = [line for title, entries in sections.items() if entries for line in (f"{title}:", *_indented(entries))]
    lines += [f"{name}: {fact}" for name, fact in data_facts(found).items()]
    classes, totals = found.manifest.classes, found.survey.totals
    rows = [
        [name, _values(classes, classes.values_of(label), label == classes.other), _percent(share)]
        for label, (name, share) in enumerate(zip(classes.names, found.manifest.shares, strict=True))
    ]
    if classes.ignore:
        rows.append(
            ["(ignored)", _values(classes, classes.ignore), f"{_percent(totals[IGNORE] / totals.total())} of all"]
        )
    lines.append(_table(["class", "value", "share"], rows))
    if any(name.startswith("class_") for name in classes.names):
        lines.append("--classes NAME... names them in this order, and --ignore VALUE marks unlabelled pixels.")
    return "\n".join(lines)


def _values(classes: MaskClasses, values: Sequence[Value], other: bool = False) -> str:
    words = [str(spell_value(value)) for value in values[:_MOST_VALUES]] + ["..."] * (len(values) > _MOST_VALUES)
    labels = [classes.categories[code - 1] for code in map(code_of, values) if 0 < code <= len(classes.categories)]
    is_telling = labels and not (len(labels) == 1 and labels[0] in classes.names)
    return ",".join(words + [OTHER] * other) + (f" ({', '.join(labels[:_MOST_VALUES])})" if is_telling else "")


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 or not share else "<0.1%"


def _indented(entries: Sequence[str]) -> list[str]:
    more = [f"and {len(entries) - _MOST_LINES} more"] if len(entries) > _MOST_LINES else []
    return [f"  {entry}" for entry in (*entries[:_MOST_LINES], *more)]


def _table(heads: list[str], rows: list[list[str]]) -> str:
    table = PrettyTable(heads, align="l")
    table.align[heads[-1]] = "r"
    table.add_rows(rows)
    return str(table)
