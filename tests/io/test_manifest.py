"""Edits to a manifest hold, and a wrong one is named by its key."""

import json
import re
import shutil

import pytest

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import IGNORE, Manifest
from support.layouts import inspect, square, write_files
from support.pictures import save


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    root = tmp_path_factory.mktemp("manifest") / "set"
    write_files(root, "images/#.jpg")
    for number in "123":
        save(root / f"masks/{number}.png", square(1) // 255 + square(10) // 255 * 2 + square(20) // 255 * 3)
    return inspect(root, classes=["background", "stem", "leaf", "pot"]).manifest.to_bytes()


@pytest.fixture
def edited(saved, tmp_path):
    def edit(change):
        change(content := json.loads(saved))
        (tmp_path / "edited.json").write_text(json.dumps(content))
        return tmp_path / "edited.json"

    return edit


@pytest.mark.parametrize("version", [1, 2])
def test_an_edited_root_is_followed(version, edited, tmp_path):
    def move(content):
        for entry in (entry for entries in content["splits"].values() for entry in entries if version == 1):
            entry.update({key: f"{content['root']}/{entry[key]}" for key in ("image", "mask")})
        shutil.copytree(content["root"], tmp_path / "copy")
        content.update(format_version=version, root="copy")

    samples = inspect(edited(move)).manifest.pairs
    assert {path.parent.parent for one in samples for path in (one.image, one.mask)} == {tmp_path / "copy"}


def test_options_beside_a_manifest_keep_its_edits(edited):
    def merge(content):
        content["classes"][1:3] = [dict(name="plant", values=[1, 2])]

    found = inspect(edited(merge), ignore=["3"]).manifest
    assert found.classes.names == ("background", "plant")
    assert found.pairs[0].labels(found.classes)[5, [0, 1, 10, 20]].tolist() == [0, 1, 1, IGNORE]

    def ignore(content):
        content.update(ignore=[3], classes=content["classes"][:3])

    renamed = inspect(edited(ignore), classes=["background", "a", "b"]).manifest.classes
    assert (renamed.names, renamed.ignore) == (("background", "a", "b"), (3,))


def test_an_edited_split_group_and_task_hold(edited):
    def change(content):
        entries = sorted((one for split in content["splits"].values() for one in split), key=lambda one: one["image"])
        grouped = [dict(entry, group=group) for entry, group in zip(entries, "aab", strict=True)]
        content.update(task="objects", splits=dict(train=grouped), note="mine")

    found = inspect(edited(change)).manifest
    assert found.task == "objects" and [sample.image.name for sample in found.splits["val"]] == ["3.jpg"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content.update(root=5), "root must be text, not 5"),
        (lambda content: content.update(format_version="2"), "format_version must be a whole number"),
        (lambda content: content.update(task="cells"), "task is 'cells'"),
        (lambda content: content.update(ignore=255), "ignore must be a list, not 255"),
        (lambda content: content.update(ignored=content.pop("ignore")), "ignored is no key of a manifest; is ignore"),
        (lambda content: content.update(range=["0", 9]), 'range[0] must be a number, not "0"'),
        (lambda content: content.update(channels=1), "channels must be a list"),
        (lambda content: content.update(splits=[]), "splits must be an object"),
        (lambda content: content.update(classes=["a", "b"]), 'classes[0] must be an object, not "a"'),
        (lambda content: content["classes"][1].update(values=1), "classes[1].values must be a list, not 1"),
        (lambda content: content["classes"][2].update(share="9 %"), "classes[2].share must be a number"),
        (lambda content: content["splits"]["val"].append("a.jpg"), "splits.val[1] must be an object"),
        (lambda content: content["splits"]["val"][0].update(mask=None), "splits.val[0].mask is missing"),
        (lambda content: content["splits"]["val"][0].update(format="png"), "splits.val[0].format is 'png'"),
    ],
)
def test_a_wrong_entry_is_named_by_its_key(change, message, edited):
    with pytest.raises(InputError, match=re.escape(f"edited.json: {message}")):
        Manifest.read(edited(change))
