"""The two classes of a mask that is read without a set."""

from dataclasses import replace

from .classes import BINARY, MaskClasses
from .codes import COLOUR, NOISE, WHITES, CodedMask, distance, value_of
from .contents import RARE, find_contents
from .questions import ask_for_background, ask_whether_ignored

# A grey mask that reaches this level is cut at 128, as the field's scoring kits cut it.
BRIGHT = 192
# Higher grey levels are no sign of indices: CVC-ClinicDB's masks have a frame of 11 around a white polyp.
_GREY_INDICES = 8


def classes_of_lone_mask(mask: CodedMask) -> MaskClasses:
    """Whatever is painted on the background is foreground."""
    if (void := _void_code(mask)) is not None:
        painted = next(code for code in mask.counts if code not in (0, void))
        return replace(BINARY, values=(0, value_of(painted)), ignore=(value_of(void),), other=1)
    darkest = min(mask.counts, key=lambda code: (distance(code, 0), code))
    at_border = max(mask.border, key=mask.border.__getitem__)
    if mask.indices.get(at_border) == 0 and at_border != darkest and distance(darkest, 0) < NOISE:
        raise ask_for_background(mask.path, at_border, darkest)
    if darkest == 0 or len(mask.counts) == 1:
        return BINARY
    contents = find_contents(mask)
    if (contents.soft or mask.lossy) and (max(mask.counts) < COLOUR or distance(darkest, 0) < NOISE):
        return BINARY
    background = darkest if max(mask.counts) < COLOUR or distance(darkest, 0) < NOISE else at_border
    painted = max(contents.codes, key=lambda code: (distance(code, background), code), default=background)
    if len(contents.codes) < 2 or painted == background:
        return BINARY
    return replace(BINARY, values=(value_of(background), value_of(painted)), other=None if contents.soft else 1)


def _void_code(mask: CodedMask) -> int | None:
    """The code that means "ignore": 255 beside small indices."""
    by_index = max(mask.counts) >= COLOUR
    numbers = mask.indices if by_index else {code: code for code in mask.counts}
    voids = [code for code, number in numbers.items() if number in WHITES]
    painted = [code for code, number in numbers.items() if code != 0 and number not in WHITES]
    if len(voids) != 1 or mask.lossy or not painted:
        return None
    if not 0 < max(numbers[code] for code in painted) < (NOISE if by_index else _GREY_INDICES):
        return None
    contents = find_contents(mask)
    if contents.soft or set(contents.codes) <= {0, *voids}:
        return None
    if not by_index and sum(mask.counts[code] for code in painted) < RARE * mask.counts[voids[0]]:
        raise ask_whether_ignored(mask.path, painted, voids[0])
    return voids[0]
