"""Sorts the files below a folder into images and possible labels: by their names, and else by their looks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...errors import InputError
from ..annotations.formats import FORMATS
from ..annotations.labelme import may_be_labelme, picture_named_by
from ..folders import IMAGE_SUFFIXES, of_kind, unread_among, walk
from .known_sets import known_as
from .names import Role, gist, is_plainly_images, role_of, stem_of
from .sources import Files, Images, Likelihood, Source, look_like_masks
from .stems import last_word, leading_role, match_by_ending

# A folder with more text or JSON files than this has one for each image, so the first say what all of them are.
_SAMPLED = 32


@dataclass
class Inventory:
    files: list[Path] = field(default_factory=list)  # all that were found
    images: list[Images] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    unread: list[Path] = field(default_factory=list)  # pictures in formats that we don't decode
    damaged: dict[Path, InputError] = field(default_factory=dict)  # files that may have been the labels
    excluded: dict[Path, str] = field(default_factory=dict)  # pictures that a known set leaves out, with its title
    _annotated: set[Path] = field(default_factory=set)
    _looks: dict[tuple[str, ...], bool | None] = field(default_factory=dict)

    def add(self, folders: Iterable[Files], role: Role | None = None) -> None:
        """`folders` have all their files. A `role` is the user's word for what their pictures are."""
        pictures = []
        for folder in folders:
            self.files += folder.files
            self.unread += unread_among(folder.files)
            if role != "images":
                self._add_annotations(folder)
            if files := of_kind(folder.files, IMAGE_SUFFIXES):
                pictures.append(replace(folder, files=files))
        # The name of a folder that holds everything, as an archive's does, tells nothing apart.
        everything = [files.parts for files in (*pictures, *self.sources)]
        shared = next((i for i, names in enumerate(zip(*everything, strict=False)) if len(set(names)) > 1), None)
        start = min(map(len, everything), default=0) if shared is None else shared
        for folder in pictures:
            if role == "images":
                self.images.append(Images(folder.path, folder.parts, folder.files))
            elif role == "masks":
                self.sources.append(Source(folder.path, folder.parts, folder.files))
            else:
                is_named = "images" in map(role_of, folder.parts[-1:])
                self._add_pictures(folder, folder.parts[-1:] if is_named else folder.parts[start:])
        if role is None:
            self._add_held_pictures()
            self._find_flat_images(start)

    def drop_excluded(self) -> None:
        self.excluded = {file: title for file in self.files if (title := known_as("excluded", file.name))}
        kept = [replace(one, files=[file for file in one.files if file not in self.excluded]) for one in self.images]
        self.images = [images for images in kept if images.files]

    def _add_annotations(self, folder: Files) -> None:
        for name, form in FORMATS.items():
            if not (files := of_kind(folder.files, form.suffixes)):
                continue
            stems = set(map(stem_of, of_kind(folder.files, IMAGE_SUFFIXES)))
            # Those without a picture come first: a COCO file or a tool's settings may lie among LabelMe's.
            sampled = sorted(files, key=lambda file: stem_of(file) in stems)[:_SAMPLED]
            own = (file for file in sampled if self.recognises(name, file))
            # The first files in a folder of YOLO labels may all be empty.
            is_named = form.absent_is_empty and not stems and "masks" in map(role_of, (*folder.parts, folder.path.name))
            if form.entries:
                for file in own:
                    entries = list(map(Path, form.entries(file)))
                    self.sources.append(Source(file, (*folder.parts, file.stem), [file], name, entries))
                    self._annotated.add(folder.path)
            elif is_named or any(own):
                self.sources.append(Source(folder.path, folder.parts, files, name))
                self._annotated.add(folder.path)

    def recognises(self, form: str, file: Path) -> bool:
        try:
            return FORMATS[form].recognises(file)
        except InputError as error:
            self.damaged[file] = error
            return False

    def _add_pictures(self, folder: Files, telling: tuple[str, ...]) -> None:
        name, role = next(((name, role) for name in reversed(telling) if (role := role_of(name))), ("", None))
        masks = self._masks_among(folder, role)
        if masks:
            self.sources.append(Source(folder.path, folder.parts, sorted(masks)))
        elif role != "images":
            # A folder called `labelme` or `segmentation` may hold photographs beside their annotation files.
            is_named = role == "masks" and folder.path not in self._annotated
            if is_named or (self._look_like_masks(folder, (), folder.files) and not self._are_outlined(folder)):
                self.sources.append(Source(folder.path, folder.parts, folder.files))
                return
        by_name = Likelihood.CALLED_IMAGES if is_plainly_images(name) else Likelihood.CALLED_SIMILARLY
        images = [file for file in folder.files if file not in masks]
        self.images.append(
            Images(folder.path, folder.parts, images, by_name if role == "images" else Likelihood.UNNAMED)
        )

    def _are_outlined(self, folder: Files) -> bool:
        """Whether LabelMe's files name these pictures as theirs, as they do scans, which look like masks."""
        beside = (source for source in self.sources if source.format == "labelme" and source.path == folder.path)
        return any(picture_named_by(file) in folder.files for source in beside for file in source.files[:_SAMPLED])

    def _masks_among(self, folder: Files, role: Role | None) -> set[Path]:
        """The masks in a folder that holds their images too: a.jpg beside a_mask.png."""
        words = Counter(last_word(stem_of(file)) for file in folder.files)
        kinds: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for file in folder.files:
            stem, word = stem_of(file), last_word(stem_of(file))
            is_named = "masks" in (leading_role(stem), role_of(word))
            is_ending = words[word] >= max(2, len(folder.files) / 8) and not word.isdecimal()
            kinds["mask" if is_named else "", word if is_ending else "", file.suffix.lower()].append(file)
        if len(kinds) < 2:
            return set()
        looks = {kind: kind[0] == "mask" or self._look_like_masks(folder, kind, files) for kind, files in kinds.items()}
        if role == "masks" and False not in looks.values():
            return set()
        if all(looks.values()):  # The images are drawings.
            looks = {kind: kind[0] == "mask" for kind in kinds}
        masks = [file for kind, files in kinds.items() if looks[kind] for file in files]
        images = sorted(set(folder.files).difference(masks))
        if not (images and masks):
            return set()
        ways = match_by_ending(images, masks).values()
        return set(masks) if 2 * sum(map(len, ways)) >= min(len(masks), len(images)) else set()

    def _look_like_masks(self, folder: Files, kind: tuple[str, ...], files: list[Path]) -> bool | None:
        """Once for folders that differ only in split or number."""
        key = (*map(gist, folder.parts), *kind)
        if key not in self._looks:
            self._looks[key] = look_like_masks(files)
        return self._looks[key]

    def _add_held_pictures(self) -> None:
        """A LabelMe file without a picture beside it, or in a folder of pictures, holds its own."""
        by_folder = {images.path: images for images in self.images}
        elsewhere = {(images.split, stem_of(file)) for images in self.images for file in images.files}
        for source in [source for source in self.sources if source.format == "labelme"]:
            if beside := by_folder.get(source.path):
                stems = set(map(stem_of, beside.files))
                beside.files.extend(
                    file for file in source.files if stem_of(file) not in stems and may_be_labelme(file)
                )
            elif 2 * sum((source.split, stem_of(file)) in elsewhere for file in source.files) < len(source.files):
                self.images.append(Images(source.path, source.parts, list(filter(may_be_labelme, source.files))))

    def _find_flat_images(self, start: int) -> None:
        """Where everything looks like a mask, the folders that are not called so are drawings or scans."""
        if not self.images:
            unnamed = [s for s in self.sources if s.format == "mask" and "masks" not in map(role_of, s.parts[start:])]
            self.images = [Images(source.path, source.parts, source.files, Likelihood.UNNAMED) for source in unnamed]
            self.sources = [source for source in self.sources if source not in unnamed]


def folders_below(root: Path, parts: tuple[str, ...] = ()) -> list[Files]:
    return [Files(folder, (*parts, *folder.relative_to(root).parts), files) for folder, files in walk(root)]


def _starts_like_yolo(file: Path) -> bool:
    with file.open("rb") as text:
        return re.match(rb"\W*\d+\s+-?[01]\.\d", text.read(32)) is not None
