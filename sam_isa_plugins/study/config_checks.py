"""Builds all that a config's step will use, so that a wrong setting or a missing file shows before anything trains."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DATASETS, init_default_scope
from mmengine.runner import Runner
from torch import Tensor

from ..engine import build_runner
from ..engine.machine.choice import Machine
from ..engine.machine.config import machine_for
from ..engine.own_data import own_datasets
from ..engine.runner.building import require_weights
from ..errors import InputError
from .configs import config_of
from .costs import costs_of
from .fingerprints import content_of, fingerprint, fingerprint_of_samples
from .steps import Step

_PARTS = ("train", "val", "test")


class ConfigChecks:
    """Steps share most of their data sets, so each is listed once."""

    def __init__(self) -> None:
        self._datasets: dict[str, tuple[Any, str]] = {}
        self._model: dict[str, Any] = {}  # Only the latest is kept, since it may take gigabytes.

    def identify(self, step: Step) -> Any:
        """What the step's result depends on. This lists its data."""
        cfg = config_of(step)
        data = [self._dataset(cfg, part)[1] for part in _PARTS if cfg.get(f"{part}_dataloader")]
        return cfg._cfg_dict, data, step.launch.precision, step.launch.gpus if step.kind == "train" else None

    def build(self, step: Step) -> dict[str, float]:
        """Returns the model's costs, if the step is its stage's own test."""
        cfg = config_of(step)
        cfg.launcher = "pytorch" if step.launch.gpus > 1 else "none"
        machine = machine_for(cfg, step.launch.device, step.launch.precision)
        if machine.device.type != "cpu" and step.launch.gpus > (cards := max(torch.cuda.device_count(), 1)):
            raise InputError(f"it asks for {step.launch.gpus} GPUs, and this machine has {cards}")
        if step.kind == "test" and not step.start:
            require_weights(cfg, cfg.get("load_from"))
        if step.start:  # That checkpoint doesn't exist yet.
            cfg.load_from = None
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder, Machine.choose("cpu", "float32").in_use():
            cfg.work_dir, cfg.launcher, cfg.visualizer = folder, "none", None  # Its backends may start an online log.
            cfg.experiment_name = Path(folder).name  # mmengine would share the logs of runners made in one second.
            runner = self._runner(cfg)
            loaders = {part: self._loader(cfg, part) for part in _PARTS if cfg.get(f"{part}_dataloader")}
            for part, loader in loaders.items():
                setattr(runner, f"_{part}_dataloader", loader)
                getattr(runner, f"{part}_loop")
            if step.kind == "train":
                runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
                runner.build_param_scheduler(runner.param_schedulers or [])
            if not step.start:  # The weights that it starts from are there, and fit.
                runner.model.init_weights()
                runner.load_or_resume()
            if step.kind != "test" or step.name != step.stage:
                return {}
            costs = _costs(runner.model, loaders["test"])
            is_trained = step.start == step.stage
            return costs if is_trained or not costs else costs | {"trained_parameters": 0}

    def _runner(self, cfg: Config) -> Runner:
        key = repr([cfg.model, cfg.get("data_preprocessor")])
        model = None if any(own_datasets(cfg)) else self._model.get(key)  # Own data decides its model's classes.
        self._model.clear()
        runner = build_runner(cfg, model)
        self._model[key] = runner.model
        return runner

    def _loader(self, cfg: Config, part: str) -> Any:
        in_this_process = {"num_workers": 0, "persistent_workers": False, "prefetch_factor": None}
        settings = {**cfg[f"{part}_dataloader"], **in_this_process, "dataset": self._dataset(cfg, part)[0]}
        return Runner.build_dataloader(settings)

    def _dataset(self, cfg: Config, part: str) -> tuple[Any, str]:
        settings = cfg[f"{part}_dataloader"]["dataset"]
        if (key := fingerprint(cfg.get("default_scope"), settings)) not in self._datasets:
            init_default_scope(cfg.get("default_scope", "mmengine"))
            dataset = DATASETS.build(settings)
            if not len(dataset):
                raise InputError(f"{part}_dataloader has no samples")
            dataset[0]  # This tries the pipeline.
            self._datasets[key] = dataset, fingerprint_of_samples(_samples_of(dataset))
        return self._datasets[key]


def _samples_of(dataset: Any) -> Iterator[Any]:
    """Each sample's entry, with its image's size on disk and its mask's content."""
    if not hasattr(dataset, "get_data_info"):
        yield len(dataset)
        return
    # Some data sets name places in an archive or a store, which can't be looked up here.
    has_files = Path(dataset.get_data_info(0).get("img_path") or "").is_file()
    for index in range(len(dataset)):
        sample = dataset.get_data_info(index)
        yield sample
        if has_files:
            try:
                yield Path(sample["img_path"]).stat().st_size
            except FileNotFoundError:
                raise InputError(f"{sample['img_path']}: no such file") from None
            if (mask := Path(sample.get("seg_map_path") or sample.get("mask_path") or "")).is_file():
                yield content_of(mask)


def _costs(model: Any, loader: Any) -> dict[str, float]:
    batch = model.data_preprocessor(loader.collate_fn([loader.dataset[0]]), False)
    if not (isinstance(batch, dict) and isinstance(batch.get("inputs"), Tensor)):
        return {}  # This is not a model of images.
    return costs_of(revert_sync_batchnorm(model), batch["inputs"], batch.get("data_samples"))
