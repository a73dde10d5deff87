"""Puts the steps together, for a whole set or for a mask that is read alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ....errors import InputError
from ...annotations.categories import are_boxes, find_class
from ...annotations.shapes import Skipped
from ...labels.classes import BINARY, MaskClasses, is_background
from ...labels.codes import COLOUR, NOISE, WHITES, CodedMask, code_of
from ...labels.declaration import Declaration
from .categories import ShapeFinding, decide_categories
from .class_lists import find_class_list
from .decide import decide_classes
from .examine import MaskFinding

Finding = MaskFinding | ShapeFinding
# Higher grey levels are no sign of indices: CVC-ClinicDB's masks have a frame of 11 around a white polyp.
_GREY_INDICES = 8
_NNUNET_IGNORE = "ignore"


@dataclass(frozen=True)
class Meaning:
    """What a set's labels mean.

    Attributes:
        task: "classes", "objects", or "boxes" where the labels are boxes alone.
        skipped: the annotation entries that are not used.
        read_files: the files that gave the classes their names.
        look_like_objects: whether the labels tell objects of one class apart.
    """

    classes: MaskClasses
    task: str = "classes"
    skipped: list[Skipped] = field(default_factory=list)
    read_files: list[Path] = field(default_factory=list)
    look_like_objects: bool = False


def find_meaning(
    findings: Sequence[Finding],
    names: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    *,
    objects: bool = False,
    classes: MaskClasses | None = None,
    start: MaskClasses | None = None,
) -> Meaning:
    """The entry to all guessing about a set's values.

    Args:
        names, ignore, objects: as --classes, --ignore and --objects give them.
        classes: where they are settled already, as in a manifest.
        start: those of a model to go on from. Labels that fit them and name no others get their names and values.
    """
    masks = [finding for finding in findings if isinstance(finding, MaskFinding)]
    drawn = [finding for finding in findings if isinstance(finding, ShapeFinding)]
    boxes = not masks and are_boxes([kind for finding in drawn for _, kind, _ in finding.shapes])
    read_files = {finding.names_file for finding in drawn if finding.names_file}
    if classes is None and masks:
        declared = Declaration.parse(names, ignore)
        if not names and (listed := _from_class_lists(masks, declared)):
            declared, read_files = listed[0], read_files | listed[1]
        classes = start if start and not declared.names and not ignore and _fit(masks, start, objects) else None
        classes = _with_shapes(
            classes or decide_classes(masks, declared, objects).with_background_first(), masks, drawn
        )
    classes = classes or decide_categories(drawn, names, ignore, start, boxes).with_background_first()
    if (objects or boxes) and not classes.has_background:
        raise InputError(
            f"--classes: objects lie on a background, so call the first class that, not {classes.names[0]}"
        )

    skipped = [entry for finding in drawn for entry in finding.skipped]
    skipped += [
        Skipped(finding.path, entry, "is only a box or two points, in a set of outlines")
        for finding in (() if boxes else drawn)
        for _, kind, entry in finding.shapes
        if kind == "box"
    ]
    repeats = (count for finding in drawn for count in Counter(label for label, _, _ in finding.shapes).values())
    look_like_objects = classes.other == 1 == len(classes) - 1 or max(repeats, default=0) > 1
    task = "boxes" if boxes else "objects" if objects else "classes"
    return Meaning(classes, task, skipped, sorted(read_files), look_like_objects)


def classes_of_lone_mask(mask: CodedMask) -> MaskClasses:
    """A mask without a set is a foreground on black, unless it lacks black or has white beside small indices."""
    by_index = bool(mask.indices) and max(mask.counts) >= COLOUR
    numbers = set(mask.indices.values() if by_index else mask.counts)
    top_index = max(numbers.difference(WHITES), default=0)
    has_void = not numbers.isdisjoint(WHITES) and 0 < top_index < (NOISE if by_index else _GREY_INDICES)
    starts_light = mask.indices.get(max(mask.border, key=mask.border.__getitem__)) == 0 != mask.indices.get(0)
    if len(numbers) == 1 or (min(mask.counts) < (NOISE if mask.lossy else 1) and not has_void and not starts_light):
        return BINARY
    return decide_classes([MaskFinding.of(mask)], Declaration.parse(BINARY.names[1:], None))


def _numbers(masks: Sequence[MaskFinding]) -> set[int]:
    """The values that the masks were painted in. A palette gives its indices."""
    return {mask.indices.get(code, code) for mask in masks for code in mask.paint.codes}


def _from_class_lists(masks: Sequence[MaskFinding], declared: Declaration) -> tuple[Declaration, set[Path]] | None:
    """What --classes would say, where each folder of masks has a list that names its values."""
    ignored, used = set(map(code_of, declared.ignore)), _numbers(masks)
    painted = (used - ignored - set(WHITES) - {0}) or (used - ignored - {0})
    lists = [find_class_list(folder, painted) for folder in sorted({mask.path.parent for mask in masks})]
    if not painted or not (found := [one for one in lists if one]):
        return None
    names = {0: BINARY.names[0]} | found[0][1]
    for file, own in found:
        if differing := [code for code in painted if own[code] != names[code]]:
            raise InputError(f"{file} and {found[0][0]} give the value {differing[0]} different names")
    void = [code for code in sorted(used - ignored) if names.get(code) == _NNUNET_IGNORE]
    values: dict[str, list[int]] = {}
    for code in sorted((used | {0}) & names.keys() - ignored - set(void)):
        values.setdefault(names[code], []).append(code)
    if len(values) < 2:
        return None
    listed = Declaration(tuple(values), tuple(map(tuple, values.values())), (*declared.ignore, *void))
    return listed, {file for file, _ in found}


def _fit(masks: Sequence[MaskFinding], classes: MaskClasses, objects: bool) -> bool:
    """Whether the masks are painted in the values of these classes, as a model's corrected predictions are."""
    shown = {code for mask in masks for code in mask.paint.codes}
    by_colour = classes.palette is not None and shown <= set(map(code_of, classes.palette))
    labels = {classes.label_of_code.get(number) for number in _numbers(masks)}
    fits = by_colour or (None not in labels and bool(labels & set(range(1, len(classes)))))
    return fits and not objects


def _with_shapes(classes: MaskClasses, masks: Sequence[MaskFinding], drawn: Sequence[ShapeFinding]) -> MaskClasses:
    """In a set of masks and annotation files, the shapes' labels must say which of the masks' classes they are."""
    labels = sorted({label for finding in drawn for label in finding.pixels if not is_background(label)})
    if len(classes) == 2 and len(labels) == 1:
        return classes
    if unknown := [label for label in labels if find_class(label, classes) is None]:
        first = next(finding.path for finding in drawn if unknown[0] in finding.pixels)
        raise InputError(
            f"{first}: the label {unknown[0]!r} is none of the classes of the masks in {masks[0].path.parent} "
            f"({', '.join(classes.names)}); name those with --classes"
        )
    return classes
