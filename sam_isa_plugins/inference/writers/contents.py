"""What an output folder holds: which input each name stands for, the model's classes, and each file's source."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from ...errors import InputError
from ...io import MaskClasses
from ...io.discover.names import folded
from ...io.folders import IMAGE_SUFFIXES, walk
from ...io.text import read_json
from . import KINDS
from .coco import COCO_FILE
from .journal import Journal
from .sources import UNKNOWN, Sources, Written, digest_of

INDEX, CLASSES = "index.json", "mask-classes.json"
# A data set's own folders often have these names, so nothing else may lie in them, whichever kinds are written.
ALWAYS_GUARDED = ("masks", "maps", "overlays")
# The endings of each kind's files, in folders from before sources.json.
_EARLIER_SUFFIXES = {
    **{kind: {".png"} for kind in ("masks", "maps", "cutouts")},
    "overlays": {".jpg", ".png"},
    "probabilities": {".npy"},
    "coco": IMAGE_SUFFIXES,
    "labelme": IMAGE_SUFFIXES | {".json"},
}


def read_index(folder: Path) -> dict[str, str]:
    """The input that each name stands for."""
    index = read_json(folder / INDEX) if (folder / INDEX).exists() else {}
    if not isinstance(index, dict) or not all(
        isinstance(source, str) and Path(source).is_absolute() and not {"..", "/"} & set(Path(name).parts)
        for name, source in index.items()
    ):
        raise InputError(f"{folder / INDEX} exists and is no index of earlier predictions: choose another --out")
    return index


def stored_classes(folder: Path) -> MaskClasses | None:
    if not (path := folder / CLASSES).is_file():
        return None
    fields = read_json(path)
    try:
        return MaskClasses.from_dict(fields)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_sources(folder: Path, with_journals: bool = True) -> Sources:
    """The journals tell of the files of runs that are still going, or were killed."""
    sources = Sources.read(folder) or _sources_of_earlier_folder(folder, read_index(folder))
    for journal in Journal.all_in(folder) if with_journals else ():
        for line in journal.lines():
            sources.add(line)
    return sources


def files_in(folder: Path, kinds: Iterable[str]) -> Iterator[str]:
    """The path below `folder` of each file in those kinds' folders."""
    for kind in kinds:
        for _, files in walk(folder / kind) if (folder / kind).exists() else ():
            yield from (path.relative_to(folder).as_posix() for path in files)


def predictions_in(out: Path) -> Callable[[Path], bool]:
    """Tells whether a file, by its real path, is an earlier result in `out`."""
    folders = {kind: Path(os.path.realpath(out / kind)) for kind in KINDS}
    recorded = read_sources(out).files

    def is_result(path: Path) -> bool:
        inside = ((kind, folder) for kind, folder in folders.items() if path.is_relative_to(folder))
        # A folder called coco may well be the user's own.
        return any(
            kind in ALWAYS_GUARDED or f"{kind}/{path.relative_to(folder).as_posix()}" in recorded
            for kind, folder in inside
        )

    return is_result


def _sources_of_earlier_folder(folder: Path, index: Mapping[str, str]) -> Sources:
    """A folder from before sources.json has only its index to tell predictions from other files."""
    names, sources = {folded(name): name for name in index}, Sources()
    for place in files_in(folder, _EARLIER_SUFFIXES) if index else ():
        kind, _, below = place.partition("/")
        stem, suffix = os.path.splitext(below)  # noqa: PTH122 (A name has forward slashes on every system.)
        name = names.get(folded(stem))
        if place == COCO_FILE or (name and suffix.lower() in _EARLIER_SUFFIXES[kind]):
            digest = _digest_as_predicted(folder / place) if suffix == ".json" else None
            sources.files[place] = Written(None if place == COCO_FILE else name, UNKNOWN, digest)
    return sources


def _digest_as_predicted(path: Path) -> str:
    """The annotation files of such a folder carry a digest of their own. An edited one gets one that no file has."""
    content = read_json(path)
    carried = content.pop("predictionDigest", None) if isinstance(content, dict) else None
    is_unedited = carried == hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    return digest_of(path) if is_unedited else "edited"
