"""The second step: undoes what JPEG, blurring and palettes have made of the values across a set."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

from ...labels.codes import COLOUR, NOISE, code_of, colour_of, distance
from ...labels.declaration import Declaration
from .examine import MaskFinding
from .questions import ask_about_blurred

# JPEG and noise move the value of a flat area by less than this.
_DRIFT = 8


def few_of(masks: Sequence[MaskFinding]) -> float:
    """How many masks may be odd ones, which must not change what the others mean."""
    return max(0.05 * len(masks), len(masks) > 2)


def without_noise(masks: list[MaskFinding], declared: Declaration) -> list[MaskFinding]:
    if not declared.has_values:
        _require_distinct_levels(masks, len(declared.names))
    return _without_smudges(_merge_shades(masks, [code_of(value) for value in declared.listed]))


def palette_of(masks: Sequence[MaskFinding]) -> dict[int, int]:
    """Each index's colour code, where the set's palettes agree. Grey files of bare indices may stand among them."""
    votes = Counter((code, mask.indices[code]) for mask in masks for code in mask.paint.codes if code in mask.indices)
    index_of = {code: index for (code, index), _ in sorted(votes.items(), key=lambda vote: (vote[1], vote[0]))}
    colour_at = {index: code for code, index in index_of.items()}
    with_palette = [mask for mask in masks if mask.indices]
    renumbered = sum(any(index_of.get(code, i) != i for code, i in mask.indices.items()) for mask in with_palette)
    known = index_of.keys() | (colour_at.keys() if index_of.get(0) == 0 else set())
    agree = len(colour_at) == len(index_of) and renumbered <= few_of(with_palette)
    return colour_at if agree and all(known.issuperset(mask.paint.codes) for mask in masks) else {}


def by_index(masks: list[MaskFinding], palette: Mapping[int, int]) -> list[MaskFinding]:
    new_codes = {index: index for index in palette} | {code: index for index, code in palette.items()}
    return [mask.recoded(new_codes) for mask in masks]


def _require_distinct_levels(masks: list[MaskFinding], named_classes: int) -> None:
    """Asks where blurred masks have classes that lie closer together than noise spreads them."""
    seen_in = Counter(code for mask in masks for code in mask.flats)
    common = sorted(code for code, count in seen_in.items() if count >= 0.1 * len(masks))  # The others are chance.
    indices = [code for code in common if 0 < code < _DRIFT and 0 in common]
    close = [max(pair) for pair in combinations(common, 2) if _DRIFT <= distance(*pair) < NOISE and named_classes != 2]
    # Beside white, a dark level is a smudge.
    unclear = indices + [code for code in close if code >= NOISE or 255 not in seen_in]
    if unclear and len(seen_in) > 2:
        raise ask_about_blurred(next(mask.path for mask in masks if unclear[0] in mask.flats), sorted(seen_in))


def _merge_shades(masks: list[MaskFinding], listed: Sequence[int]) -> list[MaskFinding]:
    """Gives one code to the values that noise has spread: a declared one, a clean mask's, or else the commonest."""
    anchors = [*listed, *sorted({code for mask in masks if not mask.paint.soft for code in mask.paint.sure})]
    shades: Counter[int] = Counter()
    for mask in masks:
        if mask.paint.soft:
            shades.update(mask.paint.sure | mask.paint.unsure)
    merged = {}
    for code in sorted(shades, key=lambda code: (-shades[code], code)):
        pure = _pure(code)
        if all(distance(anchor, pure) >= NOISE for anchor in anchors):
            anchors.append(pure)
        merged[code] = min(anchors, key=lambda anchor: distance(anchor, pure))
    return [mask.recoded(merged) if mask.paint.soft else mask for mask in masks]


def _pure(code: int) -> int:
    """JPEG returns (255, 0, 0) as (254, 0, 0)."""
    if 255 < code < COLOUR:
        return code
    red, green, blue = (0 if level < _DRIFT else 255 if level > 255 - _DRIFT else level for level in colour_of(code))
    return code_of((red, green, blue))


def _without_smudges(masks: list[MaskFinding]) -> list[MaskFinding]:
    """Where white has soft edges it is paint, and dark levels beside it are no indices: CVC-ClinicDB's frame."""
    with_white = [mask for mask in masks if 255 in mask.paint.codes]
    if sum(mask.paint.soft for mask in with_white) <= few_of(with_white):
        return masks
    return [mask.without(range(1, NOISE)) if 255 in mask.paint.sure else mask for mask in masks]
