"""What a process leaves out when it runs one command and nothing else."""

import subprocess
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


def test_a_mistake_is_one_line_to_the_end_of_the_process(tmp_path):
    """Some libraries complain at exit about objects that were not freed."""
    command = [sys.executable, "-m", "sam_isa_plugins", "finetune", tmp_path / "absent"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (2, f"sam-isa finetune: {command[-1]}: no such folder\n")


@pytest.mark.parametrize(("ending", "status"), [("return 3", 3), ("raise KeyError", 1), ("sys.exit(4)", 4)])
def test_a_quick_end_keeps_the_status_the_output_and_the_commands_handlers(ending, status):
    program = f"""
import atexit, sys, threading
from sam_isa_plugins.cli.startup import run_without_teardown
def command():
    print("buffered")
    threading.Timer(0.1, print, ["thread"]).start()
    atexit.register(print, "handler")
    {ending}
sys.exit(run_without_teardown(command))
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.returncode, run.stdout.split()) == (status, ["buffered", "thread", "handler"])
