"""What the values mean where `score` compares predictions with true labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ....errors import InputError
from ...labels.classes import BINARY, MaskClasses
from ...labels.codes import COLOUR, NOISE, WHITES, code_of
from ...labels.maps import deep_peak
from ...parallel import map_on_all_cores
from ...sample import Sample
from .examine import MaskFinding
from .meaning import Finding, find_meaning
from .paint import Paint
from .questions import UnclearClassesError

_CUT_AT_128 = "Some masks have flat grey areas: levels above 128 count as foreground, the rest as background."


@dataclass(frozen=True)
class ScoredMeaning:
    """What both sides' values mean.

    Attributes:
        classes: those of the true labels.
        of_predictions: the same classes in the values of the predicted masks. None for probability maps.
        white: the value that means 1 in probability maps of more than 8 bits.
        notes: lines for the user.
    """

    classes: MaskClasses
    task: str = "classes"
    of_predictions: MaskClasses | None = None
    white: int | None = None
    notes: list[str] = field(default_factory=list)


def meaning_beside_model(
    findings: Sequence[Finding],
    names: Sequence[str] | None,
    ignore: Sequence[str] | None,
    model: MaskClasses,
    objects: bool = False,
) -> ScoredMeaning:
    """For true labels that are compared with a model whose classes are known."""
    if not (names or ignore) and not any(map(_shows_something, findings)):
        return ScoredMeaning(model)  # Images with nothing in them are how false alarms are counted.
    if len(model) == 2 and isinstance(findings[0], MaskFinding) and not (names or objects):
        if not ignore and (model.other is not None or _fit(findings, model)):
            return ScoredMeaning(model)  # Whatever training had to ask about such masks is answered.
        if model.values == BINARY.values and _are_shades(findings, ignore):
            return ScoredMeaning(replace(BINARY, names=model.names), notes=[_CUT_AT_128])
    meaning = find_meaning(findings, names, ignore, objects=objects, start=model)
    return ScoredMeaning(meaning.classes, meaning.task)


def meaning_of_predictions(
    predictions: Sequence[Sample],
    findings: Sequence[Finding],
    names: Sequence[str] | None,
    ignore: Sequence[str] | None,
) -> ScoredMeaning:
    """For another program's files, which are label masks or probability maps. Each is the `mask` of its sample."""
    try:
        classes: MaskClasses | None = find_meaning(findings, names, ignore).classes
    except InputError as error:  # A model may predict a class that no true mask has, so look at both sides first.
        if not (len(names or ()) > 2 or (not names and isinstance(error, UnclearClassesError))):
            raise
        classes = None
    painted = _painted(predictions, max(len(classes or ()), len(names or ()), 2))
    is_binary, folder = classes is not None and len(classes) == 2, predictions[0].image.parent
    if painted and (not is_binary or _are_labels(painted, classes or BINARY)):
        if not is_binary or (not names and classes != BINARY):
            masks = painted if isinstance(findings[0], MaskFinding) else []
            classes = find_meaning([*findings, *masks], names, ignore).classes
        assert classes is not None
        own = find_meaning(painted, BINARY.names[1:]).classes if len(classes) == 2 else classes
        return ScoredMeaning(classes, of_predictions=classes if _fit(painted, classes) else own)
    peaks = [peak for peak in map_on_all_cores(lambda one: deep_peak(one.image), predictions) if peak is not None]
    white = 255 if max(peaks, default=0) <= 255 else 65535  # Maps of 16 bits that all stay below 256 were 8-bit ones.
    if classes is not None and is_binary:
        return ScoredMeaning(classes, white=white)
    if not names and _are_shades(findings, ignore):
        return ScoredMeaning(BINARY, white=white, notes=[_CUT_AT_128])
    raise InputError(
        f"{findings[0].path.parent}: has {len(classes or names or ())} classes, but {folder} holds probability maps; "
        "give label masks, or --classes object to score all objects as one"
    )


def _shows_something(finding: Finding) -> bool:
    return any(finding.paint.codes) if isinstance(finding, MaskFinding) else bool(finding.shapes)


def _are_shades(findings: Sequence[Finding], ignore: Sequence[str] | None) -> bool:
    """Whether masks have several grey levels up to white. The field's scoring kits cut those at 128."""
    try:
        classes = find_meaning(findings, None, ignore).classes
    except UnclearClassesError:
        return True
    return len(classes) > 2 and classes.values[-1] in WHITES and not classes.ignore


def _painted(predictions: Sequence[Sample], class_count: int) -> list[MaskFinding] | None:
    """What each prediction was painted in, or None as soon as one of them has shades."""
    findings = []
    for sample in predictions:
        try:
            mask = sample.codes()
        except InputError:  # Reading it as a map says what is wrong.
            return None
        finding = MaskFinding.of(mask, sample.codes)
        # Speckled labels can look like shades, but a probability map has far more values than there are classes.
        if not mask.lossy and (not finding.paint.soft or (class_count > 2 and len(mask.counts) <= 2 * class_count)):
            finding = replace(finding, paint=Paint(dict(mask.counts), {}, False), indices=mask.indices, flats=[])
        elif finding.paint.soft:
            return None
        findings.append(finding)
    return findings


def _are_labels(painted: Sequence[MaskFinding], classes: MaskClasses) -> bool:
    """Whether the values stand for two classes, so that a 1 is not a probability of 1/255."""
    codes = {code for finding in painted for code in finding.paint.codes}
    background, foreground = map(code_of, classes.palette or classes.values)
    is_count = len(codes) > 1 and codes == set(range(len(codes))) and max(codes) < NOISE
    is_own = codes <= {background, foreground} or (foreground in codes and (background, foreground) != (0, 255))
    return is_count or is_own or max(codes) >= COLOUR


def _fit(findings: Sequence[Finding], classes: MaskClasses) -> bool:
    known = {*classes.label_of_code, *map(code_of, classes.palette or ())}
    return all(isinstance(finding, MaskFinding) and known.issuperset(finding.paint.codes) for finding in findings)
