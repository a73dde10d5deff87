"""manifest.json: a set's samples and splits, and what its values mean. Whatever reads the set follows it."""

import difflib
import json
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from .annotations.formats import FORMATS
from .annotations.shapes import naming
from .atomic import open_atomically
from .intensity import Intensity
from .labels.classes import MaskClasses, parse_value, spell_value
from .labels.declaration import OTHER
from .sample import Sample
from .text import read_json

MANIFEST_VERSION = 2
TASKS = ("classes", "objects", "boxes")

_INTENSITY_KEYS = ("channels", "range", "percentiles", "neighbours", "unit")
_KEYS = ("format_version", "root", "task", "classes", "ignore", "categories", "splits", *_INTENSITY_KEYS)
_TYPE_NAMES = {
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list",
    dict: "an object",
}
_REQUIRED = object()


@dataclass(frozen=True)
class Manifest:
    root: Path  # the folder that holds all of the files
    splits: dict[str, list[Sample]]  # train, val, and each test set
    classes: MaskClasses
    shares: tuple[float, ...]
    intensity: Intensity
    task: str = "classes"  # one of TASKS

    @property
    def tests(self) -> dict[str, list[Sample]]:
        return {name: samples for name, samples in self.splits.items() if name not in ("train", "val") and samples}

    @property
    def pairs(self) -> list[Sample]:
        """The samples of all splits."""
        return [sample for samples in self.splits.values() for sample in samples]

    def moved_to(self, root: Path) -> "Manifest":
        """The same files below another folder."""

        def moved(path: Path) -> Path:
            if not path.is_relative_to(self.root):
                raise InputError(f"{path} is not below the manifest's root, {self.root}, so it can't move to {root}")
            return root / path.relative_to(self.root)

        if root == self.root:
            return self
        splits = {name: [sample.with_paths(moved) for sample in samples] for name, samples in self.splits.items()}
        return replace(self, root=root, splits=splits)

    def to_bytes(self) -> bytes:
        """JSON with one line for each class and each sample, so that a person can edit it."""
        classes = self.classes
        entries = [
            {
                "name": name,
                "values": [*map(spell_value, classes.values_of(label)), *([OTHER] if label == classes.other else [])],
                "share": self.shares[label],
                **({"colour": spell_value(classes.palette[label])} if classes.palette else {}),
            }
            for label, name in enumerate(classes.names)
        ]
        fields = {
            "format_version": MANIFEST_VERSION,
            "root": str(self.root),
            "task": self.task,
            "classes": entries,
            "ignore": list(map(spell_value, classes.ignore)),
            "categories": list(classes.categories),
            **self.intensity.to_dict(),
            "splits": {name: [_entry_of(one, self.root) for one in samples] for name, samples in self.splits.items()},
        }
        # A file's name need not be valid Unicode. Its odd characters become JSON's own escapes.
        return f"{_format(fields)}\n".encode(errors="backslashreplace")

    def save(self, path: Path) -> None:
        with open_atomically(path, "wb") as file:
            file.write(self.to_bytes())

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        """Relative paths start at `root`, and that at the manifest's own folder."""
        content = read_json(path)
        if not isinstance(content, dict) or not content.keys() >= {"format_version", "classes", "splits"}:
            raise InputError(f"{path}: is no manifest. A COCO file goes after --masks, with --images DIR")
        with naming(str(path)):
            fields = _Fields(content, "", _KEYS)
            if (version := fields.get("format_version", int)) > MANIFEST_VERSION:
                raise ValueError(f"is of format {version}: upgrade sam-isa-plugins")
            if (task := fields.get("task", str, "classes")) not in TASKS:
                raise ValueError(f"task is {task!r}, which is none of {', '.join(TASKS)}")
            root = absolute(path.parent / Path(fields.get("root", str, "")).expanduser())
            listed = _Fields(fields.get("splits", dict), "splits", ("train", "val"))
            splits = {
                name: [_sample_of(entry, root) for entry in listed.objects(name, _SAMPLE_KEYS)]
                for name in dict.fromkeys(["train", "val", *listed.content])
            }
            manifest = cls(root, splits, *_classes_of(fields), _intensity_of(fields), task)
            return _follow_root(manifest) if version == 1 and content.get("root") else manifest


def absolute(path: str | Path) -> Path:
    """Links stay as they are, since a link's name and neighbours are what pairs it."""
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100


class _Fields:
    """A JSON object that a person may have edited. Whatever is wrong in it is named by its key."""

    def __init__(self, content: dict[str, Any], place: str, known: Collection[str]) -> None:
        self.content, self.prefix = content, f"{place}." if place else ""
        # Other keys may be a person's notes, but a misspelt one would be an edit without effect.
        for key in content.keys() - set(known):
            if meant := difflib.get_close_matches(key.lower(), set(known) - content.keys(), cutoff=0.8):
                raise ValueError(f"{self.prefix}{key} is no key of a manifest; is {meant[0]} meant?")

    def get(self, key: str, kind: type, default: Any = _REQUIRED) -> Any:
        if self.content.get(key) is not None:
            return _checked(self.content[key], kind, self.prefix + key)
        if default is _REQUIRED:
            raise ValueError(f"{self.prefix}{key} is missing")
        return default

    def list_of(self, key: str, kind: type) -> list[Any]:
        items = enumerate(self.get(key, list, []))
        return [_checked(item, kind, f"{self.prefix}{key}[{index}]") for index, item in items]

    def objects(self, key: str, known: Collection[str]) -> list["_Fields"]:
        items = enumerate(self.list_of(key, dict))
        return [_Fields(item, f"{self.prefix}{key}[{index}]", known) for index, item in items]

    def parsed(self, key: str, parse: Callable[[Any], Any], value: Any) -> Any:
        with naming(self.prefix + key):
            return parse(value)


def _checked(value: Any, kind: type, key: str) -> Any:
    if type(value) is not kind and (kind, type(value)) != (float, int):
        raise ValueError(f"{key} must be {_TYPE_NAMES[kind]}, not {json.dumps(value, ensure_ascii=False)[:60]}")
    return value


_SAMPLE_KEYS = ("image", "mask", "format", "entry", "frame", "group", "parts", "siblings")


def _entry_of(sample: Sample, root: Path) -> dict[str, Any]:
    def relative(path: Path) -> str:
        return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)

    entry = {
        "image": relative(sample.image),
        "mask": relative(sample.label_path),
        "format": sample.format if sample.is_drawn else None,
        "entry": sample.entry or None,
        "frame": sample.frame,
        "group": sample.group or None,
        "parts": [{"class": name, "mask": relative(path)} for name, path in sample.parts] or None,
        "siblings": list(map(relative, sample.siblings)) or None,
    }
    return {key: value for key, value in entry.items() if value is not None}


def _sample_of(entry: _Fields, root: Path) -> Sample:
    if (form := entry.get("format", str, "mask")) not in (forms := ("mask", "masks", *FORMATS)):
        raise ValueError(f"{entry.prefix}format is {form!r}, which is none of {', '.join(forms)}")
    parts = entry.objects("parts", ("class", "mask"))
    return Sample(
        root / entry.get("image", str),
        root / entry.get("mask", str),
        form,
        entry.get("entry", str, ""),
        entry.get("frame", int, None),
        entry.get("group", str, ""),
        tuple((part.get("class", str, ""), root / part.get("mask", str)) for part in parts),
        tuple(root / path for path in entry.list_of("siblings", str)),
    )


def _classes_of(fields: _Fields) -> tuple[MaskClasses, tuple[float, ...]]:
    """The classes, and the share of each."""
    entries = fields.objects("classes", ("name", "values", "share", "colour"))
    values = [
        [entry.parsed("values", parse_value, value) for value in entry.get("values", list) if value != OTHER]
        for entry in entries
    ]
    others = [label for label, entry in enumerate(entries) if OTHER in entry.content["values"]]
    if not all(values) or len(others) > 1:
        raise ValueError(f"classes: each needs a value to be written in, and only one can have '{OTHER}' too")
    colours = [one.parsed("colour", parse_value, one.content["colour"]) for one in entries if "colour" in one.content]
    classes = MaskClasses(
        names=tuple(entry.get("name", str) for entry in entries),
        values=tuple(listed[0] for listed in values),
        palette=tuple(colours) if len(colours) == len(entries) else None,
        ignore=tuple(fields.parsed("ignore", parse_value, value) for value in fields.get("ignore", list, [])),
        aliases=tuple(tuple(listed[1:]) for listed in values),
        other=others[0] if others else None,
        categories=tuple(fields.list_of("categories", str)),
    )
    return classes, tuple(float(entry.get("share", float, 0)) for entry in entries)


def _intensity_of(fields: _Fields) -> Intensity:
    for key, kind in (("channels", int), ("range", float), ("percentiles", float)):
        fields.list_of(key, kind)
    fields.get("neighbours", bool, False)
    fields.get("unit", str, None)
    return Intensity.from_dict(fields.content)


def _follow_root(manifest: Manifest) -> Manifest:
    """Format 1 listed absolute paths. If none is below `root`, that was edited, and the files are looked for there."""
    paths = [path for sample in manifest.pairs for path in (sample.image, sample.label_path)]
    if not paths or any(path.is_relative_to(manifest.root) for path in paths):
        return manifest
    common = Path(os.path.commonpath([path.parent for path in paths]))
    for earlier in (common, *common.parents):
        if (manifest.root / paths[0].relative_to(earlier)).exists():
            return replace(manifest, root=earlier).moved_to(manifest.root)
    raise ValueError(f"root is {manifest.root}, but {paths[0].relative_to(common)} is not below it")


def _format(value: Any, indent: str = "") -> str:
    inner = f"{indent}  "
    if isinstance(value, dict):
        lines = [f"{inner}{json.dumps(key, ensure_ascii=False)}: {_format(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + json.dumps(item, ensure_ascii=False) for item in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False)
