"""The first step: settles the data, the recipe and the machine. It writes nothing."""

from dataclasses import dataclass

from mmengine.config import Config

from ..engine import load_config
from ..engine.machine import Machine
from ..errors import InputError
from ..io import DataOptions, Inspection, MaskClasses, inspect_data
from .machine import fit_to_machine
from .recipe import headline_measure, make_config, with_defaults
from .settings import Settings
from .work_dir import WorkDir


@dataclass(frozen=True)
class Plan:
    settings: Settings
    data: Inspection
    cfg: Config
    headline: str
    machine: Machine

    def facts(self) -> dict[str, str]:
        settings = self.settings
        return {
            "Model": f"SAM {settings.model} at {settings.size}×{settings.size}, from {settings.base}",
            "Schedule": f"{settings.epochs} epochs, batch {settings.batch_size}, seed {settings.seed}",
            "Machine": f"{self.machine}{', activation checkpointing' if self.cfg.model.backbone.with_cp else ''}",
        }


def prepare(settings: Settings, work_dir: WorkDir, machine: Machine, continuing: bool = False) -> Plan:
    """A continued run takes its data from its manifest, so that images added since change nothing."""
    settings.check()
    settings = with_defaults(settings, machine)
    has_manifest = continuing and work_dir.manifest.is_file()
    data = inspect_data(DataOptions([str(work_dir.manifest)]) if has_manifest else settings.data, settings.seed or 0)
    if has_manifest:
        work_dir.require_same_data(data.manifest)
    elif continuing and work_dir.config.is_file():
        _require_classes_of_config(data.manifest.classes, work_dir)
    cfg = make_config(settings, data.manifest, work_dir.manifest)
    fit_to_machine(cfg, machine)
    return Plan(settings, data, cfg, headline_measure(settings, data.manifest.classes), machine)


def _require_classes_of_config(classes: MaskClasses, work_dir: WorkDir) -> None:
    """A run of format 1 has no manifest, and its classes are in its config."""
    stored = MaskClasses.from_dict(load_config(work_dir.config).train_dataloader.dataset.classes)
    if (stored.names, stored.values) != (classes.names, classes.values):
        raise InputError(
            f"the masks' classes differ from those that {work_dir.path} was started with; continue it with "
            f"sam-isa train {work_dir.config} --work-dir {work_dir.training} --resume"
        )
