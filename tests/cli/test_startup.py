"""Only a command that can't need the other toolboxes goes without them."""

import sys
from argparse import Namespace

import pytest

from sam_isa_plugins.cli.startup import hide_unused_packages


@pytest.mark.parametrize(
    ("command", "model", "modules", "hides"),
    [
        ("predict", "run/adapter.safetensors", [], True),
        ("export", ".", [], True),
        ("predict", "hf://owner/name", [], True),
        ("finetune", None, None, True),
        ("predict", "hf://owner/name/epoch_1.pth", [], False),
        ("predict", "epoch_1.pth", [], False),
        ("predict", "adapter.safetensors", ["my_guide"], False),
        ("train", None, None, False),
    ],
)
def test_what_is_hidden(command, model, modules, hides):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sam_isa_plugins.cli.startup.sys", process := Namespace(modules={"transformers": sys}))
        hide_unused_packages(command, Namespace(model=model, modules=modules))
    assert process.modules == {"transformers": sys} | ({"mmdet": None, "mmpretrain": None} if hides else {})
