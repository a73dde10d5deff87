"""Guesses what the values in a set's labels mean, and asks where the files can't say.

For masks, `examine` notes the values that each was painted in (see `paint`), `denoise` undoes what JPEG, blurring and
palettes did to them across the set, and `decide` makes classes of the rest. For shapes, `categories` does all three.
"""

from collections.abc import Sequence

from ....errors import InputError
from ...labels.classes import BINARY, MaskClasses
from ...labels.codes import COLOUR, NOISE, WHITES, CodedMask
from ...labels.declaration import Declaration
from .categories import ShapeFinding, decide_categories
from .decide import decide_classes
from .examine import MaskFinding

Finding = MaskFinding | ShapeFinding
# Higher grey levels are no sign of indices: CVC-ClinicDB's masks have a frame of 11 around a white polyp.
_GREY_INDICES = 8


def settle_classes(
    findings: Sequence[Finding], names: Sequence[str] | None, ignore: Sequence[str] | None
) -> MaskClasses:
    """`names` and `ignore` are as --classes and --ignore take them."""
    masks = [finding for finding in findings if isinstance(finding, MaskFinding)]
    shapes = [finding for finding in findings if isinstance(finding, ShapeFinding)]
    if masks and shapes:
        raise InputError(f"{masks[0].path} is a mask and {shapes[0].path} holds shapes, but a set has one or the other")
    return (
        decide_categories(shapes, names, ignore) if shapes else decide_classes(masks, Declaration.parse(names, ignore))
    )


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
