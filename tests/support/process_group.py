"""Runs a function on several gloo processes. They are forked from one server, which imports the stack once."""

import faulthandler
import json
import multiprocessing
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from mmengine.config import config as mm_config
from torch.multiprocessing import start_processes

from sam_isa_plugins.cli.main import main
from sam_isa_plugins.engine import build_runner, evaluate
from support.seg import forget_runners, free_port


def on_processes(count, function, *arguments):
    """What `function` returns on each rank. A rank that fails or hangs ends them all."""
    _preload()
    with TemporaryDirectory() as folder:
        shared = (count, free_port(), folder, function, arguments)
        start_processes(_as_rank, shared, count, start_method="forkserver")
        return [json.loads(Path(folder, str(rank)).read_text()) for rank in range(count)]


def in_own_process(*arguments):
    """Runs `sam-isa` in a process that may be killed, and returns its exit status."""
    _preload()
    process = multiprocessing.get_context("forkserver").Process(target=_exit_with, args=(arguments,))
    process.start()
    process.join()
    return process.exitcode


def _preload():
    toolboxes = [f"sam_isa_plugins.{name}" for name in ("cls", "det", "seg")]
    multiprocessing.set_forkserver_preload(
        [*toolboxes, "mmseg.datasets", "mmseg.engine", "mmdet.engine", "torch._dynamo"]
    )


def _prepare_process():
    faulthandler.dump_traceback_later(900, exit=True)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    torch.set_num_threads(1)
    mm_config.FormatCode = lambda text, **_: (text, False)  # Formatting a config takes longer than a tiny run.


def _exit_with(arguments):
    _prepare_process()
    sys.exit(main(list(map(str, arguments))))


def _as_rank(rank, count, port, folder, function, arguments):
    import support.classification  # noqa: F401 (registers the tests' backbone)

    _prepare_process()
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(count))
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=port)
    Path(folder, str(rank)).write_text(json.dumps(function(*arguments)))


def evaluate_each(configs):
    return [evaluate(_launched(cfg)) for cfg in configs]


def train_each(configs):
    """The strengths of inhibition and the patch embedding, after each training."""
    trained = []
    for cfg in configs:
        backbone = build_runner(_launched(cfg)).train().module.backbone
        alphas = [parameter.item() for name, parameter in backbone.named_parameters() if name.endswith("alpha")]
        trained.append((alphas, backbone.patch_embed.proj.bias.tolist()))
    return trained


def command(*arguments):
    return main([*map(str, arguments), "--launcher", "pytorch"])


def _launched(cfg):
    forget_runners()
    cfg.launcher = "pytorch"
    return cfg
