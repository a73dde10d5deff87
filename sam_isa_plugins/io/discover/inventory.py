"""Sorts the files below a folder into images and possible labels: by their names, and else by their looks."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from ...errors import InputError
from ..annotations.formats import FORMATS
from ..annotations.labelme import holds_picture, may_be_labelme, picture_named_by
from ..containers import gather_inputs
from ..folders import IMAGE_SUFFIXES, VIDEO_SUFFIXES, of_kind, suffix_of, unread_among, walk
from .known_sets import known_as
from .names import Role, gist, is_plainly_images, role_of, stem_of
from .sources import Files, Images, Likelihood, Source, look_like_masks
from .stems import any_could_pair, last_word, leading_role, match_by_ending

# A folder with more annotation files or subfolders than this has one for each image or clip, so the first say what all
# of them are.
_SAMPLED = 32
# By these files, a folder is one that inspect or finetune wrote.
_OF_A_RUN = {"manifest.json", "sheet.jpg"}


@dataclass
class Inventory:
    """`is_whole_set` is False where the labels may also serve images that the user didn't give."""

    is_whole_set: bool = True
    files: list[Path] = field(default_factory=list)  # all that were found
    images: list[Images] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    unusable: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))  # by their reason
    damaged: dict[Path, InputError] = field(default_factory=dict)  # files that may have been the labels
    excluded: dict[Path, str] = field(default_factory=dict)  # pictures that a known set leaves out, with its title
    made_of: dict[Path, tuple[Path, ...]] = field(default_factory=dict)  # the files of a series, or of all channels
    siblings: dict[Path, tuple[Path, ...]] = field(default_factory=dict)  # the files of an image's further channels
    _annotated: set[Path] = field(default_factory=set)
    _looks: dict[tuple[str, ...], bool | None] = field(default_factory=dict)
    _photographs_in: Counter[Path] = field(default_factory=Counter)  # the subfolders that have looked like them
    _could_pair: Callable[[], bool] = bool  # whether any picture could be another's mask, by their names

    def add(self, folders: list[Files], role: Role | None = None) -> None:
        """`folders` have all their files. A `role` is the user's word for what their pictures are."""
        self.files += [file for folder in folders for file in folder.files]
        folders = self._without_runs(folders) if role is None else folders
        for folder in folders if role != "images" else ():
            self._add_annotations(folder)
        pictures = self._containers_in(folders)
        self._could_pair = cache(lambda: any_could_pair([folder.files for folder in pictures]))
        # The name of a folder that holds everything, as an archive's does, tells nothing apart.
        everything = [files.parts for files in (*pictures, *self.sources)]
        shared = next((i for i, names in enumerate(zip(*everything, strict=False)) if len(set(names)) > 1), None)
        start = min(map(len, everything), default=0) if shared is None else shared
        for folder in pictures:
            if role == "images":
                self.images.append(self._as_images(folder, folder.files, Likelihood.CALLED_IMAGES))
            elif role == "masks" and (self._are_outlined(folder) or self._are_listed(folder)):
                self.unusable["that annotation files beside them name as their images"] += folder.files
            elif role == "masks":
                self.sources.append(Source(folder.path, folder.parts, folder.files))
            else:
                is_named = "images" in map(role_of, folder.parts[-1:])
                self._add_pictures(folder, folder.parts[-1:] if is_named else folder.parts[start:])
        if role is None:
            self._add_held_pictures()
            self._find_flat_images(start)
        # Where each object has a mask file, an image without objects has an empty folder.
        empty = (folder for folder in folders if not folder.files and "masks" in map(role_of, folder.parts[-2:]))
        self.sources += [Source(one.path, one.parts, []) for one in empty if not any(one.path.iterdir())]

    def files_of(self, paths: Iterable[Path]) -> list[Path]:
        """All the files that these images or masks are read from."""
        return [file for path in paths for file in self.made_of.get(path, (path,))]

    def drop_excluded(self) -> None:
        self.excluded = {file: title for file in self.files if (title := known_as("excluded", file.name))}
        kept = [replace(one, files=[file for file in one.files if file not in self.excluded]) for one in self.images]
        self.images = [images for images in kept if images.files]

    def _without_runs(self, folders: list[Files]) -> list[Files]:
        """A run that was started in the data's folder has left pictures and masks there."""
        runs = {folder.path for folder in folders[1:] if {file.name for file in folder.files} >= _OF_A_RUN}
        inside = [folder for folder in folders if runs and not runs.isdisjoint((folder.path, *folder.path.parents))]
        self.unusable["from an earlier run"] += [file for folder in inside for file in folder.files]
        return [folder for folder in folders if folder not in inside]

    def _containers_in(self, folders: list[Files]) -> list[Files]:
        """The pictures and volumes of each folder. A folder that is one DICOM series counts as a file of its parent."""
        found = {folder.path: replace(folder, files=[]) for folder in folders}
        for folder in folders:
            self.unusable["in a format that can't be read; save them as PNG, JPEG or TIFF"] += unread_among(
                folder.files
            )
            self.unusable["of video, which only predict reads"] += of_kind(folder.files, VIDEO_SUFFIXES)
            inputs = gather_inputs([file for file in folder.files if suffix_of(file) not in VIDEO_SUFFIXES])
            self.made_of |= {one.path: one.files for one in inputs if one.files != (one.path,)}
            self.siblings |= {one.path: one.siblings for one in inputs if one.siblings}
            paths = [one.path for one in inputs]
            is_series = paths == [folder.path] and folder is not folders[0]
            found[folder.path.parent if is_series else folder.path].files.extend(paths)
        return [folder for folder in found.values() if folder.files]

    def _as_images(self, folder: Files, files: list[Path], likelihood: Likelihood) -> Images:
        return Images(folder.path, folder.parts, files, likelihood, self.siblings)

    def _add_annotations(self, folder: Files) -> None:
        for name, form in FORMATS.items():
            if not (files := of_kind(folder.files, set(form.suffixes))):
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
        self.images.append(self._as_images(folder, images, by_name if role == "images" else Likelihood.UNNAMED))

    def _are_outlined(self, folder: Files) -> bool:
        """Whether LabelMe's files name these pictures as theirs, as they do scans, which look like masks."""
        beside = (source for source in self.sources if source.format == "labelme" and source.path == folder.path)
        return any(picture_named_by(file) in folder.files for source in beside for file in source.files[:_SAMPLED])

    def _are_listed(self, folder: Files) -> bool:
        """Whether a COCO or VIA file beside these pictures lists them as its images."""
        beside = (source for source in self.sources if source.entries and source.path.parent == folder.path)
        return any(entry.name == folder.files[0].name for source in beside for entry in source.entries or ())

    def _masks_among(self, folder: Files, role: Role | None) -> set[Path]:
        """The masks in a folder that holds their images too: a.jpg beside a_mask.png."""
        words = Counter(last_word(stem_of(file)) for file in folder.files)
        kinds: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for file in folder.files:
            stem, word = stem_of(file), last_word(stem_of(file))
            is_named = "masks" in (leading_role(stem), role_of(word))
            is_ending = words[word] >= max(2, len(folder.files) / 8) and not word.isdecimal()
            kinds["mask" if is_named else "", word if is_ending else "", suffix_of(file)].append(file)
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
        """Decodes a few files, once for folders that differ only in split or number, and only if it could matter."""
        if self._photographs_in[folder.path.parent] >= _SAMPLED or not self._could_pair():
            return False
        key = (*map(gist, folder.parts), *kind)
        if key not in self._looks:
            self._looks[key] = look_like_masks(files)
            self._photographs_in[folder.path.parent] += not self._looks[key]
        return self._looks[key]

    def _add_held_pictures(self) -> None:
        """A LabelMe file without a picture beside it, or in a folder of pictures, holds its own."""
        by_folder = {images.path: images for images in self.images}
        elsewhere = {(images.split, stem_of(file)) for images in self.images for file in images.files}
        for source in [source for source in self.sources if source.format == "labelme"]:
            if beside := by_folder.get(source.path):
                stems = set(map(stem_of, beside.files))
                beside.files.extend(file for file in source.files if stem_of(file) not in stems and _may_hold(file))
                continue
            is_apart = 2 * sum((source.split, stem_of(file)) in elsewhere for file in source.files) >= len(source.files)
            if not is_apart and (holders := list(filter(_may_hold, source.files))):
                self.images.append(Images(source.path, source.parts, holders))

    def _find_flat_images(self, start: int) -> None:
        """Where everything looks like a mask, the folders that are not called so are drawings or scans."""
        if not self.images:
            unnamed = [s for s in self.sources if s.format == "mask" and "masks" not in map(role_of, s.parts[start:])]
            self.images = [self._as_images(source, source.files, Likelihood.UNNAMED) for source in unnamed]
            self.sources = [source for source in self.sources if source not in unnamed]


def folders_below(root: Path, parts: tuple[str, ...] = ()) -> list[Files]:
    return [Files(folder, (*parts, *folder.relative_to(root).parts), files) for folder, files in walk(root)]


def _may_hold(file: Path) -> bool:
    """Whether it is a LabelMe file with a picture in it. A damaged file counts, so that it is named when it is read."""
    return holds_picture(file) or (may_be_labelme(file) and picture_named_by(file) is None)
