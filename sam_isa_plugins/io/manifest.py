"""manifest.json: a set's pairs and splits, and what its values mean. Whatever reads the set follows it."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from .annotations.shapes import naming
from .atomic import open_atomically
from .intensity import Intensity
from .labels.classes import MaskClasses, spell_value
from .labels.declaration import OTHER
from .sample import FORMATS, Sample
from .text import read_json

MANIFEST_VERSION = 1


@dataclass(frozen=True)
class Manifest:
    root: Path  # the folder that holds all of the files
    splits: dict[str, list[Sample]]  # train, val, and each test set
    classes: MaskClasses
    shares: tuple[float, ...]
    intensity: Intensity

    @property
    def tests(self) -> dict[str, list[Sample]]:
        return {name: pairs for name, pairs in self.splits.items() if name not in ("train", "val") and pairs}

    @property
    def pairs(self) -> list[Sample]:
        return [pair for pairs in self.splits.values() for pair in pairs]

    def moved_to(self, root: Path) -> "Manifest":
        """The same files below another folder."""

        def moved(path: Path) -> Path:
            if not path.is_relative_to(self.root):
                raise InputError(f"{path} is not below the manifest's root, {self.root}, so it can't move to {root}")
            return root / path.relative_to(self.root)

        if root == self.root:
            return self
        splits = {
            name: [replace(pair, image=moved(pair.image), mask=moved(pair.mask)) for pair in pairs]
            for name, pairs in self.splits.items()
        }
        return replace(self, root=root, splits=splits)

    def save(self, path: Path) -> None:
        """One line for each class and each pair, so that a person can edit it."""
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
            "classes": entries,
            "ignore": list(map(spell_value, classes.ignore)),
            "categories": list(classes.categories),
            **self.intensity.to_dict(),
            "splits": {name: list(map(_entry_of, pairs)) for name, pairs in self.splits.items()},
        }
        with open_atomically(path, "wb") as file:
            # A file's name need not be valid Unicode. Its odd characters become JSON's own escapes.
            file.write(f"{_format(fields)}\n".encode(errors="backslashreplace"))

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        """Relative paths start at `root`, and that at the manifest's own folder."""
        fields = read_json(path)
        if not isinstance(fields, dict) or not fields.keys() >= {"format_version", "classes", "splits"}:
            raise InputError(f"{path}: is no manifest. A COCO file goes after --masks, with --images DIR")
        with naming(str(path)):
            if fields["format_version"] > MANIFEST_VERSION:
                raise ValueError(f"is of format {fields['format_version']}: upgrade sam-isa-plugins")
            root = absolute(path.parent / fields.get("root", ""))
            splits = {name: [_pair_of(entry, root) for entry in pairs] for name, pairs in fields["splits"].items()}
            shares = tuple(float(entry.get("share", 0)) for entry in fields["classes"])
            return cls(
                root, {"train": [], "val": [], **splits}, _classes_of(fields), shares, Intensity.from_dict(fields)
            )


def absolute(path: str | Path) -> Path:
    """Links stay as they are, since a link's name and neighbours are what pairs it."""
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100


def _entry_of(pair: Sample) -> dict[str, str]:
    annotation = (
        {} if pair.format == "mask" else {"format": pair.format, **({"entry": pair.entry} if pair.entry else {})}
    )
    return {"image": str(pair.image), "mask": str(pair.mask), **annotation}


def _pair_of(entry: dict[str, str], root: Path) -> Sample:
    if entry.get("format", "mask") not in FORMATS:
        raise ValueError(f"the format of {entry['image']} is none of {', '.join(FORMATS)}")
    return Sample(root / entry["image"], root / entry["mask"], entry.get("format", "mask"), entry.get("entry", ""))


def _classes_of(fields: dict[str, Any]) -> MaskClasses:
    entries = fields["classes"]
    listed = [[value for value in entry["values"] if value != OTHER] for entry in entries]
    others = [label for label, entry in enumerate(entries) if OTHER in entry["values"]]
    if not all(listed) or len(others) > 1:
        raise ValueError(f"each class needs a value to be written in, and only one can have '{OTHER}' too")
    has_palette = all("colour" in entry for entry in entries)
    return MaskClasses(
        names=tuple(entry["name"] for entry in entries),
        values=tuple(values[0] for values in listed),
        palette=tuple(entry["colour"] for entry in entries) if has_palette else None,
        ignore=tuple(fields.get("ignore") or ()),
        aliases=tuple(tuple(values[1:]) for values in listed),
        other=others[0] if others else None,
        categories=tuple(fields.get("categories") or ()),
    )


def _format(value: Any, indent: str = "") -> str:
    inner = f"{indent}  "
    if isinstance(value, dict):
        lines = [f"{inner}{json.dumps(key, ensure_ascii=False)}: {_format(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + json.dumps(item, ensure_ascii=False) for item in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False)
