"""What `inspect` and `finetune` print about a data set."""

from collections.abc import Sequence

from prettytable import PrettyTable

from ..io import IGNORE, Inspection, MaskClasses, Sample
from ..io.labels.classes import spell_value
from ..io.labels.codes import Value, code_of
from ..io.labels.declaration import OTHER

_MOST_LINES = 12
_MOST_VALUES = 12


def data_facts(found: Inspection) -> dict[str, str]:
    manifest, survey = found.manifest, found.survey
    facts = {
        "Training": f"{_count(manifest.splits['train'])} from {manifest.root}",
        "Validation": f"{_count(manifest.splits['val'])} {found.validation}",
        **{f"Test set {name}": f"{_count(one)}, scored once at the end" for name, one in manifest.tests.items()},
    }
    if manifest.task != "classes":
        counts = [count.total() for count in survey.object_counts.values()]
        facts[manifest.task.capitalize()] = (
            f"{sum(counts)} in all, up to {max(counts)} in an image; {counts.count(0)} images have none"
        )
    elif manifest.classes.has_background:
        facts["Foreground"] = f"{1 - manifest.shares[0]:.1%} of the pixels; {survey.empty_count} masks have none"
    if intensity := manifest.intensity.describe():
        facts["Intensity"] = intensity
    return facts


def describe_data(found: Inspection) -> str:
    leaks = [_leak(sample, original) for sample, original in found.leaks]
    sections = {
        "Pairs used": _first_lines(found.used),
        "Left out": found.left_out,
        "Too close to the training images, which will flatter the scores": _first_lines(leaks),
    }
    lines = ["\n  ".join([f"{title}:", *entries]) for title, entries in sections.items() if entries]
    lines += [f"{name}: {fact}" for name, fact in {"Given": found.ledger.summary(), **data_facts(found)}.items()]
    lines.append(_class_table(found))
    if any(name.startswith("class_") for name in found.manifest.classes.names):
        lines.append("--classes NAME... names them in this order, and --ignore VALUE marks unlabelled pixels.")
    return "\n".join([*lines, *found.remarks])


def _leak(sample: Sample, original: Sample | None) -> str:
    if original is None:
        return f"{sample} was a training image of the start model"
    return f"{sample} repeats the training image {original}, or is of its group"


def _count(samples: Sequence[Sample]) -> str:
    if volumes := {sample.image for sample in samples if sample.frame is not None}:
        return f"{len(samples)} slices of {len(volumes)} volumes"
    return f"{len(samples)} pairs"


def _class_table(found: Inspection) -> str:
    classes, totals = found.manifest.classes, found.survey.totals
    rows = [
        [name, _values(classes, classes.values_of(label), label == classes.other), _percent(share)]
        for label, (name, share) in enumerate(zip(classes.names, found.manifest.shares, strict=True))
    ]
    if found.manifest.task != "classes" and classes.other:  # The values number objects, so none stands for the class.
        rows[classes.other][1] = OTHER
    if classes.ignore:
        rows.append(
            ["(ignored)", _values(classes, classes.ignore), f"{_percent(totals[IGNORE] / totals.total())} of all"]
        )
    table = PrettyTable(["class", "value", "share"], align="l")
    table.add_rows(rows)
    table.align["share"] = "r"
    if found.manifest.task != "classes":
        counts = found.survey.object_counts.values()
        objects = [
            sum(count[label] for count in counts) if 0 < label < len(classes) else "" for label in range(len(rows))
        ]
        table.add_column(found.manifest.task, objects, align="r")
    return str(table)


def _values(classes: MaskClasses, values: Sequence[Value], other: bool = False) -> str:
    words = [str(spell_value(value)) for value in values[:_MOST_VALUES]] + ["..."] * (len(values) > _MOST_VALUES)
    labels = [classes.categories[code - 1] for code in map(code_of, values) if 0 < code <= len(classes.categories)]
    is_telling = labels and not (len(labels) == 1 and labels[0] in classes.names)
    return ",".join(words + [OTHER] * other) + (f" ({', '.join(labels[:_MOST_VALUES])})" if is_telling else "")


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 or not share else "<0.1%"


def _first_lines(entries: Sequence[str]) -> list[str]:
    more = [f"and {len(entries) - _MOST_LINES} more"] if len(entries) > _MOST_LINES else []
    return [*entries[:_MOST_LINES], *more]
