"""The training step on several processes under torchrun."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from ..allocator import keep_freed_memory
from ..engine import load_config
from ..engine.machine.choice import Machine
from ..errors import DivergedError, InputError, TrainingError
from ..io.text import cause_of, read_json
from .train import Curves, build_model, run_epochs

# torchrun without its own reports. The process that fails first says why, and the others only follow from that.
_TORCHRUN = (
    "import logging, sys; logging.disable(); sys.excepthook = lambda *_: None; "
    "from torch.distributed.run import main; main()"
)
_PASSED_ON = (InputError, DivergedError, OSError, TrainingError)


def run_epochs_on(processes: int, config: Path, folder: Path, headline: str, epochs: float, machine: Machine) -> Curves:
    """They end when this process does, however that ends: their standard input is a pipe from it."""
    threads = {"OMP_NUM_THREADS": str(max(torch.get_num_threads() // processes, 1))}
    launch = [sys.executable, "-c", _TORCHRUN, "--standalone", f"--nproc_per_node={processes}", "--no_python"]
    # They go without the packages that this process goes without, which are slow to import.
    hidden = {name: None for name, module in sys.modules.items() if module is None}
    start = f"import sys; sys.modules.update({hidden}); from {__name__} import train_as_one_of_many as train; train()"
    launch += [sys.executable, "-c", start]
    sys.stdout.flush()
    with TemporaryDirectory(prefix=".", dir=folder.parent) as results:
        arguments = [config, folder, headline, epochs, machine.device.type, machine.precision, results]
        command = [*launch, json.dumps(list(map(str, arguments)))]
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | threads) as torchrun:
            status = torchrun.wait()
        if status == 0:
            return {name: list(map(tuple, curve)) for name, curve in read_json(Path(results, "curves.json")).items()}
        if Path(results, "error.json").is_file():
            kind, message = read_json(Path(results, "error.json"))
            raise _PASSED_ON[kind](message)
        raise TrainingError("a training process was killed or crashed. Go on with --resume")


def train_as_one_of_many() -> None:
    config, folder, headline, epochs, device, precision, results = json.loads(sys.argv[1])
    threading.Thread(target=_end_with_the_command, daemon=True).start()
    keep_freed_memory()
    try:
        cfg = load_config(config)
        cfg.launcher, cfg.sync_bn = "pytorch", "torch"
        cfg.train_dataloader.batch_size //= int(os.environ["WORLD_SIZE"])
        machine = Machine.choose(f"cuda:{os.environ['LOCAL_RANK']}" if device == "cuda" else device, precision)
        with machine.in_use():
            curves = run_epochs(cfg, build_model(cfg), Path(folder), headline, float(epochs), machine)
            torch.distributed.barrier()
    except Exception as error:
        kind = next((index for index, kind in enumerate(_PASSED_ON) if isinstance(error, kind)), -1)
        with contextlib.suppress(FileExistsError), Path(results, "error.json").open("x") as file:
            json.dump([kind, str(error) if kind >= 0 else f"{type(error).__name__}: {cause_of(error)}"], file)
        os._exit(1)
    if os.environ["RANK"] == "0":
        Path(results, "curves.json").write_text(json.dumps(curves))
    torch.distributed.destroy_process_group()


def _end_with_the_command() -> None:
    os.read(0, 1)
    os._exit(1)
