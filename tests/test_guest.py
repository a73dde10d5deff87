"""Importing the plugin changes nothing for a model that holds no part of ours."""

import argparse
import pickle
import re
import sys

import pytest
import torch
from mmengine.logging import HistoryBuffer
from mmengine.runner.checkpoint import _load_checkpoint

import sam_isa_plugins.engine  # noqa: F401
from support.detection import write_coco
from support.sam import write_shapes
from support.seg import COMPILED_MMCV, ROOT, finish, start

pytestmark = pytest.mark.cross_section
PLUGINS = ["sam_isa_plugins.seg", "sam_isa_plugins.det", "sam_isa_plugins.cls"]


@pytest.mark.skipif(not COMPILED_MMCV, reason="without the plugin, the toolboxes import only beside compiled mmcv")
def test_stock_models_train_save_load_and_score_the_same_with_the_plugin_and_without(tmp_path):
    write_coco(tmp_path / "coco", count=3)
    write_shapes(tmp_path / "shapes", 3, values=(0, 1))
    workflow = [sys.executable, "-m", "support.stock_workflow", tmp_path]
    for process in [start(*workflow, tmp_path / "without"), start(*workflow, tmp_path / "with", *PLUGINS)]:
        finish(process)
    alone, hosting = (pickle.loads((tmp_path / name / "seen.pkl").read_bytes()) for name in ("without", "with"))
    assert alone["files"]["namespace"] == 0.1 and alone["files"]["offline"] == {"weight": [1]}
    assert all(alone[toolbox]["augmented"] != alone[toolbox]["tested"] for toolbox in ("mmseg", "mmdet"))
    assert [(part, key) for part in alone for key in alone[part] if alone[part][key] != hosting[part][key]] == []


# Prints each name in the stack that importing the plugin points at something else.
CHANGED_NAMES = f"""
import importlib, sys
from sam_isa_plugins.compat import blip_import, mmcv_ops
mmcv_ops.apply(), blip_import.apply()
import mmdet.apis, mmdet.models, mmpretrain.models, mmseg.apis, mmseg.models, torch, PIL.Image

def names():
    stack = ("torch", "mmengine", "mmcv", "mmseg", "mmdet", "mmpretrain", "PIL")
    modules = {{name: module for name, module in sys.modules.items() if name.partition(".")[0] in stack}}
    owners = dict(modules)
    for name, module in modules.items():
        own = (value for value in vars(module).values() if type.__instancecheck__(type, value))
        owners |= {{f"{{name}}.{{value.__name__}}": value for value in own if vars(value).get("__module__") == name}}
    return {{owner: dict(vars(value)) for owner, value in owners.items()}}

before = names()
for plugin in {PLUGINS}:
    importlib.import_module(plugin)
for owner, after in names().items():
    for name, value in after.items() if owner in before else ():
        is_code = isinstance(value, staticmethod | type(names))
        if (is_code or name in before[owner]) and value is not before[owner].get(name) and not name.startswith("__"):
            print(f"changed {{owner.rpartition('.')[2]}}.{{name}}")
print("global hooks", sum(len(v) for k, v in vars(torch.nn.modules.module).items() if k.startswith("_global") and v))
"""


def test_the_docs_list_everything_that_the_import_replaces():
    printed = finish(start(sys.executable, "-c", CHANGED_NAMES))
    changed = {name.partition(".")[2] for name in re.findall(r"^changed (\S+)", printed, re.MULTILINE)}
    section = (ROOT / "docs/architecture.md").read_text().partition("## What importing the plugin changes")[2]
    assert "build_optim_wrapper" in changed and "global hooks 0" in printed
    assert {name for name in changed if f"{name}`" not in section} == set(), printed


@pytest.mark.skipif(not hasattr(torch.serialization, "safe_globals"), reason="this torch loads anything")
def test_what_the_user_allows_loads_beside_mmengines_log_buffers(tmp_path):
    torch.save({"args": argparse.Namespace(rate=0.1), "log": HistoryBuffer([2.0], [1])}, tmp_path / "theirs.pth")
    with torch.serialization.safe_globals([argparse.Namespace]):
        loaded = _load_checkpoint(str(tmp_path / "theirs.pth"))
    assert (loaded["args"].rate, loaded["log"].current()) == (0.1, 2)
