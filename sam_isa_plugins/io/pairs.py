"""Images and the masks that belong to them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from .parallel import map_on_all_cores
from .pixels.decode import decode, read_header
from .pixels.images import list_images

_MASK_SUFFIX = re.compile(r"[_-]mask$", re.IGNORECASE)


@dataclass(frozen=True)
class Pair:
    image: Path
    mask: Path


def pair_folders(images: str | Path, masks: str | Path) -> list[Pair]:
    """Pairs by stem. Spare masks are allowed, since one folder of them may serve several splits."""
    image_files, mask_files = list_images(images), list_images(masks)
    if Path(images).samefile(masks):
        mask_files = [path for path in mask_files if has_mask_suffix(path)]
        image_files = [path for path in image_files if not has_mask_suffix(path)]
    # COD10K's pictures without a camouflaged animal are no part of the benchmark.
    image_files = [path for path in image_files if "-noncam-" not in path.name.lower()]
    if not image_files:
        raise InputError(f"{images}: holds no images")
    return pair_files(image_files, mask_files, Path(masks))


def pair_files(images: Sequence[Path], masks: Sequence[Path], mask_folder: Path) -> list[Pair]:
    by_stem: dict[str, list[Path]] = defaultdict(list)
    image_stems = Counter(map(_stem, images))
    for mask in masks:
        stem = _stem(mask)
        by_stem[stem if stem in image_stems else _MASK_SUFFIX.sub("", stem)].append(mask)
    pairs, unpaired = [], []
    owners: dict[Path, Path] = {}
    for image in images:
        stem = _stem(image)
        found = by_stem.get(stem) or by_stem.get(_MASK_SUFFIX.sub("", stem), [])
        if image_stems[stem] > 1:  # Stems that differ only in case may still be different pictures.
            found = [mask for mask in found if mask.stem.startswith(image.stem)] or found
        if len(found) > 1:
            raise InputError(f"{image}: has {len(found)} masks in {mask_folder}: {name_some(found)}")
        if not found:
            unpaired.append(image)
        elif owners.setdefault(found[0], image) != image:
            raise InputError(f"{found[0]}: is the mask of two files, {owners[found[0]]} and {image}")
        else:
            pairs.append(Pair(image, found[0]))
    if unpaired:
        raise InputError(f"{unpaired[0].parent}: no mask in {mask_folder} for {name_some(unpaired)}")
    return pairs


def check_shapes(pairs: Iterable[Pair]) -> None:
    """Reads headers only. A mask may have another scale than its image, or be a few pixels off."""
    problems = [problem for problem in map_on_all_cores(_shape_problem, pairs) if problem]
    if problems:
        raise InputError(problems[0] + (f" (and {len(problems) - 1} more)" if problems[1:] else ""))


def has_mask_suffix(path: Path) -> bool:
    return _MASK_SUFFIX.search(path.stem) is not None


def name_some(paths: Sequence[Path]) -> str:
    names = ", ".join(path.name for path in paths[:3])
    return names if len(paths) <= 3 else f"{names} and {len(paths) - 3} more"


def _stem(path: Path) -> str:
    # macOS writes accents as separate characters, other systems don't.
    return unicodedata.normalize("NFC", path.stem).casefold()


def _shape_problem(pair: Pair) -> str | None:
    image, mask = read_header(pair.image), read_header(pair.mask)
    size, mask_size = (image.width, image.height), (mask.width, mask.height)
    if _same_shape(size, mask_size):
        return None
    problem = f"{pair.mask}: its shape, {mask.width}×{mask.height}, is not that of {pair.image}, {size[0]}×{size[1]}"
    if not _same_shape(size[::-1], mask_size):
        return problem
    if image.turned != mask.turned:
        return f"{problem}; only one of them has an EXIF rotation, so turn the mask to match the upright image"
    # A PNG may have its EXIF tag after the pixels.
    return None if _same_shape(*(decode(path).pixels.shape[:2] for path in (pair.image, pair.mask))) else problem


def _same_shape(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether they are up to 4 pixels apart, or within 3 % (or a pixel) once at the smaller one's scale."""
    if max(abs(a - b) for a, b in zip(first, second, strict=True)) <= 4:
        return True
    small, large = sorted((first, second), key=max)
    long_side = 0 if small[0] >= small[1] else 1
    expected = large[1 - long_side] * small[long_side] / large[long_side]
    return abs(small[1 - long_side] - expected) <= max(1, 0.03 * expected)
