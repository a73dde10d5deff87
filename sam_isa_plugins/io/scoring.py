"""Scores a folder of predictions against a folder of masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..measures import score_labels, score_map, summarise, summarise_classes
from .classes import BINARY, MaskClasses
from .codes import COLOUR, WHITES, code_of, read_codes
from .contents import NOISE, find_contents
from .discovery import UnclearClassesError, discover_classes
from .masks import read_labels, read_map, read_mask, read_mask_and_valid
from .pairs import Pair, pair_files
from .parallel import map_on_all_cores
from .pixels.images import list_images


@dataclass(frozen=True)
class FolderScores:
    scores: dict[str, float]
    scored: int
    without_map: list[Path]
    thresholded: bool  # the masks have flat grey levels, and those up to 128 counted as background


def score_folders(
    maps: str | Path, masks: str | Path, protocol: str = "field", names: Sequence[str] | None = None
) -> FolderScores:
    """`maps` holds probability maps of two classes, or label masks of any number."""
    map_files, mask_files = list_images(maps), list_images(masks)
    if not map_files:
        raise InputError(f"{maps}: holds no images")
    pairs = pair_files(map_files, mask_files, Path(masks))
    classes = _classes_of_masks(pairs)
    codes = _label_codes(map_files, max(len(classes or ()), len(names or ())))
    are_labels = codes is not None and _are_labels(codes, classes)
    named = max(len(names), 2) if names else None
    thresholded = False
    if named and named > 2 and codes is None:
        raise InputError(f"{maps}: holds probability maps, but {named} classes are scored on label masks")
    if (named or 0) > 2 or (are_labels and not named and classes != BINARY):
        # A model may predict a class that none of these masks has.
        classes = discover_classes([pair.mask for pair in pairs], names, predicted=map_files)
    elif classes is None:
        classes = BINARY
    elif len(classes) > 2:
        thresholded = classes.values[-1] in WHITES
        if not (thresholded or named):
            raise InputError(
                f"{masks}: has {len(classes)} classes, but {maps} holds probability maps; give label masks, "
                "or --classes background foreground to score all objects as one"
            )
        classes = BINARY
    if len(classes) > 2:
        scores = _score_label_masks(pairs, classes, protocol)
    else:
        scores = _score_maps(pairs, classes, protocol, are_labels)
    return FolderScores(scores, len(pairs), sorted(set(mask_files) - {pair.mask for pair in pairs}), thresholded)


def _label_codes(maps: list[Path], class_count: int) -> set[int] | None:
    """The values in the predictions, or None as soon as one of them is soft."""

    def codes_of(path: Path) -> list[int] | None:
        mask = read_codes(path)
        # Speckled labels can look like shades, but a probability map has far more values than there are classes.
        if class_count > 2 and not mask.lossy and len(mask.counts) <= 2 * class_count:
            return list(mask.counts)
        contents = find_contents(mask)
        return None if contents.soft else contents.codes

    found: set[int] = set()
    for codes in map_on_all_cores(codes_of, maps):
        if codes is None:
            return None
        found.update(codes)
    return found


def _classes_of_masks(pairs: list[Pair]) -> MaskClasses | None:
    try:
        return discover_classes([pair.mask for pair in pairs])
    except UnclearClassesError:
        return None


def _are_labels(codes: set[int], classes: MaskClasses | None) -> bool:
    """Whether the values of crisp predictions stand for classes, so that a 1 is not a probability of 1/255."""
    if classes is None or len(classes) > 2 or max(codes) >= COLOUR:
        return True
    background, foreground = map(code_of, classes.palette or classes.values)
    is_count = len(codes) > 1 and codes == set(range(len(codes))) and max(codes) < NOISE
    return is_count or codes <= {background, foreground} or (foreground in codes and classes != BINARY)


def _score_maps(pairs: list[Pair], classes: MaskClasses, protocol: str, are_labels: bool) -> dict[str, float]:
    def score(pair: Pair) -> dict[str, float]:
        mask, valid = read_mask_and_valid(pair.mask, classes)
        return score_map(read_mask(pair.image, classes) if are_labels else read_map(pair.image), mask, protocol, valid)

    return summarise(map_on_all_cores(score, pairs), protocol)


def _score_label_masks(pairs: list[Pair], classes: MaskClasses, protocol: str) -> dict[str, float]:
    if protocol != "field":
        raise InputError(f"the protocol {protocol!r} is for two classes, but the masks have {len(classes)}")

    def score(pair: Pair) -> dict[str, list[int]]:
        return score_labels(read_labels(pair.image, classes), read_labels(pair.mask, classes), len(classes))

    return summarise_classes(map_on_all_cores(score, pairs), classes.names)
