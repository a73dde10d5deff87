"""Scores a folder of predictions against a folder of masks, an annotation file or a manifest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError
from ..io import BINARY, Manifest, MaskClasses, Sample, check_shapes, read_labels, read_map, read_mask
from ..io.annotations.categories import Tally
from ..io.annotations.coco import open_coco
from ..io.discover.search import layout_of_maps
from ..io.labels.census import Note, take_note
from ..io.labels.codes import COLOUR, NOISE, WHITES, code_of, distance, read_codes
from ..io.labels.contents import find_contents
from ..io.labels.maps import deep_peak
from ..io.labels.questions import UnclearClassesError
from ..io.manifest import absolute
from ..io.parallel import map_on_all_cores
from ..io.survey import examine, settle
from ..measures import score_labels, score_map
from .scoring import Record, summarise_records
from .writers.contents import read_index, stored_classes

_STRETCH = "; if the model saw the images stretched to that shape, add --stretch"


@dataclass(frozen=True)
class ScoreOptions:
    protocol: str = "field"
    classes: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    which: str | None = None
    stretch: bool = False


@dataclass(frozen=True)
class FolderScores:
    scores: dict[str, float]
    classes: MaskClasses
    maps: Path
    scored: int
    without_map: list[Path]
    thresholded: bool  # the masks have flat grey levels, and those up to 128 counted as background


def score_folders(maps: Path, masks: Path, options: ScoreOptions) -> FolderScores:
    """`maps` holds probability maps of two classes, or label masks of any number; or is `predict`'s own folder."""
    out, maps = _output_folder(maps, options)
    stored = stored_classes(out) if out else None
    if masks.is_file() and not open_coco(masks):
        manifest = Manifest.read(masks)
        pairs, without_map = _pair_with_manifest(maps, out, manifest)
        of_masks: MaskClasses | None = manifest.classes
    else:
        layout = layout_of_maps(maps, masks, options.which)
        pairs, without_map, of_masks = layout.pairs, layout.spare, stored
    if not options.stretch:
        check_shapes(pairs, _STRETCH)

    found = list(map_on_all_cores(lambda pair: examine(pair, check_shape=False), pairs))
    thresholded, are_labels = False, maps.name == "masks" if stored else None
    if of_masks and not (options.classes or options.ignore) and _fit(of_masks, found):
        classes = of_masks
    else:
        classes, thresholded = _classes_of_both(pairs, found, options, are_labels)
    if are_labels is None:
        are_labels = len(classes) > 2 or _are_labels(_crisp_codes(pairs, 2), classes)
    # With --classes, the user has said what the values mean in both folders.
    of_maps = (
        stored if stored and len(stored) == len(classes) and (len(stored) == 2 or not options.classes) else classes
    )
    if len(classes) > 2 and options.protocol != "field":
        raise InputError(f"the protocol {options.protocol!r} is for two classes, but the masks have {len(classes)}")
    white = None if are_labels else _white_of(pairs)

    def score(pair: Sample) -> Record:
        if len(classes) > 2:
            return score_labels(read_labels(pair.image, of_maps), pair.labels(classes), len(classes))
        mask, valid = pair.foreground(classes)
        levels = read_mask(pair.image, _if_known(of_maps, pair.image)) if are_labels else read_map(pair.image, white)
        return score_map(levels, mask, options.protocol, valid)

    scores = summarise_records(list(map_on_all_cores(score, pairs)), classes.names, options.protocol)
    return FolderScores(scores, classes, maps, len(pairs), without_map, thresholded)


def _output_folder(maps: Path, options: ScoreOptions) -> tuple[Path | None, Path]:
    """The folder that `predict` wrote, if `maps` is it or in it, and then the part of it that suits the classes."""
    out = absolute(maps).parent if absolute(maps).name in ("masks", "maps") else maps
    if not (stored := stored_classes(out)):
        return None, maps
    if len(stored) > 2 and (not options.classes or len(options.classes) > 2):
        return out, out / "masks"
    return out, out / "maps" if out is maps else absolute(maps)


def _pair_with_manifest(maps: Path, out: Path | None, manifest: Manifest) -> tuple[list[Sample], list[Path]]:
    if out is None:
        raise InputError(f"{maps}: is not from `sam-isa predict`, so give the folder of masks and not a manifest")
    by_image = {pair.image.resolve(): pair for pair in manifest.pairs}
    pairs = []
    for name, image in read_index(out).items():
        if (predicted := maps / f"{name}.png").exists():
            if (pair := by_image.pop(Path(image).resolve(), None)) is None:
                raise InputError(f"{predicted}: its image, {image}, is not in the manifest")
            pairs.append(replace(pair, image=predicted))
    if not pairs:
        raise InputError(f"{maps}: holds no images")
    return pairs, sorted(by_image)


def _fit(classes: MaskClasses, found: Sequence[Note | Tally]) -> bool:
    """A model of two classes may be scored on masks of another form. Past two, a strange value is named when read."""
    notes = [note for note in found if isinstance(note, Note)]
    known = {*classes.label_of_code, *map(code_of, classes.palette or ())}
    return len(classes) > 2 or all(
        code in known
        or (note.indices.get(code) in known and classes.palette is not None)
        or (note.contents.soft and any(distance(code, other) < NOISE for other in known))
        or (classes.other is not None and not note.contents.soft)
        for note in notes
        for code in note.contents.sure
    )


def _classes_of_both(
    pairs: list[Sample], found: list[Note | Tally], options: ScoreOptions, are_labels: bool | None
) -> tuple[MaskClasses, bool]:
    """The classes, and whether flat grey levels are cut at 128. A model may predict a class that no mask has."""
    names, maps, masks = options.classes, pairs[0].image.parent, pairs[0].mask.parent
    if names and len(names) <= 2:
        return settle(found, names, options.ignore), False
    try:
        classes: MaskClasses | None = settle(found, None, options.ignore)
    except InputError as error:
        if not (names or isinstance(error, UnclearClassesError)):
            raise
        classes = None
    codes = None if are_labels is False else _crisp_codes(pairs, max(len(classes or ()), len(names or ())))
    if names and codes is None:
        raise InputError(f"{maps}: holds probability maps, but {len(names)} classes are scored on label masks")
    is_binary = classes is not None and len(classes) == 2
    if names or (codes is not None and not is_binary) or (classes != BINARY and _are_labels(codes, classes or BINARY)):
        in_maps = map_on_all_cores(lambda pair: take_note(pair.image, exact=True), pairs)
        return settle([*found, *(in_maps if pairs[0].format == "mask" else ())], names, options.ignore), False
    if classes is not None and is_binary:
        return classes, False
    if classes is not None and (classes.values[-1] not in WHITES or classes.ignore):
        raise InputError(
            f"{masks}: has {len(classes)} classes, but {maps} holds probability maps; give label masks, "
            "or --classes object to score all objects as one"
        )
    return BINARY, True


def _crisp_codes(pairs: list[Sample], class_count: int) -> set[int] | None:
    """The values in the predictions, or None as soon as one of them is soft."""
    found: set[int] = set()
    for pair in pairs:
        try:
            mask = read_codes(pair.image)
        except InputError:  # Reading it as a map says what is wrong.
            return None
        # Speckled labels can look like shades, but a probability map has far more values than there are classes.
        if class_count > 2 and not mask.lossy and len(mask.counts) <= 2 * class_count:
            found.update(mask.counts)
        elif (contents := find_contents(mask)).soft:
            return None
        else:
            found.update(contents.codes)
    return found


def _are_labels(codes: set[int] | None, classes: MaskClasses) -> bool:
    """Whether the values of crisp predictions stand for classes, so that a 1 is not a probability of 1/255."""
    if not codes:
        return False
    background, foreground = map(code_of, classes.palette or classes.values)
    is_count = len(codes) > 1 and codes == set(range(len(codes))) and max(codes) < NOISE
    is_own = codes <= {background, foreground} or (foreground in codes and (background, foreground) != (0, 255))
    return is_count or is_own or max(codes) >= COLOUR


def _if_known(classes: MaskClasses, path: Path) -> MaskClasses | None:
    """Another model's masks may have a form of their own."""
    return classes if _fit(classes, [take_note(path, exact=True)]) else None


def _white_of(pairs: list[Sample]) -> int | None:
    """Maps of 16 bits that all stay below 256 were 8-bit ones."""
    peaks = [peak for peak in map_on_all_cores(lambda pair: deep_peak(pair.image), pairs) if peak is not None]
    return 255 if max(peaks, default=0) <= 255 else 65535
