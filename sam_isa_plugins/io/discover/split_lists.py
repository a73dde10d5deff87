"""Splits that a file lists: Pascal VOC's ImageSets, and YOLO's data.yaml."""

from collections import defaultdict
from pathlib import Path

from ..annotations.yolo import find_settings
from ..text import read_lines
from .choice import Choice
from .names import SPLITS, folded, stem_of


def listed_splits(choice: Choice) -> dict[str, set[str]] | None:
    """The stems of each split, where a file says which they are."""
    source = choice.labels.source
    listed = _from_yolo(choice, source.path) if source.format == "yolo" else _from_voc(choice.images.path.parent)
    return listed if any(listed.values()) else None


def _from_voc(root: Path) -> dict[str, set[str]]:
    folders = [child for child in root.absolute().iterdir() if child.name.lower() == "imagesets" and child.is_dir()]
    files = {
        path.stem.lower(): path
        for folder in folders
        for path in folder.glob("*/*")
        if (path.parent.name.lower(), path.suffix.lower()) == ("segmentation", ".txt")
    }
    if "train" not in files and "val" not in files and "trainval" in files:
        files["train"] = files["trainval"]
    return {
        split: {folded(line.strip()) for line in read_lines(files[split])} - {""} for split in SPLITS if split in files
    }


def _from_yolo(choice: Choice, labels: Path) -> dict[str, set[str]]:
    """Its paths are often from another machine, so only their last folders count."""
    file, settings = find_settings(labels)
    folder = choice.images.path.absolute()
    listed: dict[str, set[str]] = defaultdict(set)
    for split in SPLITS:
        places = settings.get(split) or []
        for place in map(str, places if isinstance(places, list) else [places]):
            parts = [part for part in Path(place.replace("\\", "/")).parts if part != ".."]
            path = file.parent.joinpath(*parts)
            if path.suffix.lower() == ".txt" and path.is_file():
                lines = [Path(line.strip().replace("\\", "/")) for line in read_lines(path) if line.strip()]
                stems = {stem_of(line) for line in lines if line.parent.name in ("", folder.name)}
            else:
                stems = set(map(stem_of, choice.images.files)) if parts and folder.is_relative_to(path) else set()
            # Small sets name one folder for every split, only because YOLO asks for them.
            listed[split] |= stems - set().union(*(listed[earlier] for earlier in SPLITS if earlier != split))
    return listed
