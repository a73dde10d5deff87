"""The steps of a fine-tuning run, and the files in its folder."""

import io
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmseg.registry import MODELS

from ...engine import build_runner, load_config
from ...engine.progress import ProgressHook
from ...engine.runner import resume_from
from ...errors import InputError
from ..trained import read_trained_model, write_adapter_file
from .data import find_data
from .machine import describe_machine
from .recipe import headline_measure, make_config, with_defaults, write_config
from .results import write_results
from .settings import Settings


def finetune(
    settings: Settings, work_dir: Path, *, resume: bool = False, say: Callable[[str], Any] = print
) -> dict[str, Any]:
    """Trains, and returns what it writes to `metrics.json`. The model is the last epoch's: nothing is selected."""
    settings, stored_settings = settings.with_absolute_paths(), work_dir / "settings.json"
    continuing = resume and stored_settings.is_file()
    if continuing:
        settings = settings.continuing(stored_settings)
    elif work_dir.exists() and not (
        work_dir.is_dir() and all(path.name.startswith(".") for path in work_dir.iterdir())
    ):
        advice = "add --resume to continue its run, or choose" if stored_settings.is_file() else "choose"
        raise InputError(f"{work_dir} is not empty: {advice} another --work-dir")
    settings.check()
    settings = with_defaults(settings)

    data = find_data(settings)
    facts = data.facts()
    config_file = work_dir / "config.py"
    cfg = make_config(settings, data)
    if continuing and config_file.is_file():
        stored = load_config(config_file)
        if stored.train_dataloader.dataset.classes != cfg.train_dataloader.dataset.classes:
            raise InputError(f"the masks' classes have changed since {work_dir} was started: choose another --work-dir")
        cfg = stored
    facts["Model"] = f"SAM {settings.model} at {settings.size}×{settings.size}, from {settings.base}"
    facts["Schedule"] = f"{settings.epochs} epochs, batch {settings.batch_size}, seed {settings.seed}"
    facts["Machine"] = describe_machine(cfg)
    for name, fact in facts.items():
        say(f"{name}: {fact}")
    say(f"Work directory: {work_dir}")

    if not config_file.is_file():
        # Before anything is written, so that a wrong --base leaves the folder free for the next try.
        MODELS.build(cfg.model.backbone)
        work_dir.mkdir(parents=True, exist_ok=True)
        settings.save(stored_settings)
        write_config(cfg, config_file)
    headline = headline_measure(settings, data)
    checkpoint = _train(load_config(config_file), work_dir / "training", headline)
    write_adapter_file(work_dir / "adapter.safetensors", read_trained_model(checkpoint))
    return write_results(work_dir, data, facts, headline)


def _train(cfg: Config, folder: Path, headline: str) -> Path:
    """Returns the last checkpoint. `config.py` names no work directory, so that running it can't overwrite this."""
    cfg.work_dir = str(folder)
    # mmengine's logger keeps the stream that it is made with, so from here on it speaks to its file alone.
    with redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="mm(seg|engine)")
        resume_from(cfg)
        runner = build_runner(cfg)
    runner.register_hook(ProgressHook([headline]))
    runner.train()
    return folder / f"epoch_{runner.max_epochs}.pth"
