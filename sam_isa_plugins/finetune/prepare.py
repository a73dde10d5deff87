"""The first step: settles the data, the recipe and the machine. It writes nothing."""

from dataclasses import dataclass, replace

from mmengine.config import Config

from ..checkpoints.trained_model import TrainedModel
from ..engine import load_config
from ..engine.machine.choice import Machine
from ..errors import InputError
from ..io import DataOptions, Inspection, MaskClasses, inspect_data
from ..io.manifest import absolute
from .config import make_config
from .machine import fit_to_machine, require_devices
from .planning import Plan, plan_run
from .settings import Settings
from .start import read_start, seen_by, settings_after
from .work_dir import WorkDir


@dataclass(frozen=True)
class Prepared:
    data: Inspection
    plan: Plan
    cfg: Config
    machine: Machine
    start: TrainedModel | None

    def facts(self) -> dict[str, str]:
        workers = self.cfg.train_dataloader.num_workers
        machine = [str(self.machine), *([f"{workers} workers"] if workers else [])]
        machine += ["activation checkpointing"] if self.cfg.model.backbone.get("with_cp") else []
        return {**self.plan.facts(), "Machine": ", ".join(machine)}


def prepare(settings: Settings, work_dir: WorkDir, machine: Machine, continuing: bool = False) -> Prepared:
    """A continued run takes its data from its manifest, so that images added since change nothing."""
    settings.check()
    require_devices(machine, settings.gpus or 1)
    settings, start = replace(settings, seed=settings.seed or 0), None
    if settings.start:  # A run keeps a copy, since the file that was given may be gone when it is resumed.
        start = read_start(str(work_dir.start) if continuing and work_dir.start.is_file() else settings.start)
    has_manifest = continuing and work_dir.manifest.is_file()
    options = DataOptions([str(work_dir.manifest)]) if has_manifest else settings.data
    data = inspect_data(options, seen_by(start, settings.start), start.description.classes if start else None)
    if settings.folds:
        data = _without_validation(data, settings.folds)
    if has_manifest:
        work_dir.require_same_data(data.manifest)
    elif continuing and work_dir.config.is_file():
        _require_classes_of_config(data.manifest.classes, work_dir)
    if start:
        settings = settings_after(start.description, settings, data.manifest.classes)
    return prepare_on(data, settings, start, work_dir, machine)


def prepare_on(
    data: Inspection, settings: Settings, start: TrainedModel | None, work_dir: WorkDir, machine: Machine
) -> Prepared:
    plan, digests = plan_run(settings, data.manifest, machine, start.description if start else None), data.digests
    seen = frozenset(digests[sample] for sample in data.manifest.splits["train"])
    plan = replace(plan, description=replace(plan.description, seen=seen | start.description.seen if start else seen))
    cfg = make_config(plan, work_dir.manifest)
    if start:
        cfg.load_from = str(absolute(work_dir.start))
    fit_to_machine(cfg, plan, machine)
    if not data.manifest.splits["val"]:
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    return Prepared(data, plan, cfg, machine, start)


def _without_validation(data: Inspection, folds: int) -> Inspection:
    splits = data.manifest.splits
    train = sorted([*splits["train"], *splits["val"]], key=lambda one: (one.image, one.frame or 0, str(one.mask)))
    manifest = replace(
        data.manifest, splits={**splits, "train": train, "val": []}, intensity=data.survey.intensity_of(train)
    )
    return replace(data, manifest=manifest, validation=f"apart from the {folds} folds, which hold out each pair once")


def _require_classes_of_config(classes: MaskClasses, work_dir: WorkDir) -> None:
    """A run of format 1 has no manifest, and its classes are in its config."""
    stored = MaskClasses.from_dict(load_config(work_dir.config).train_dataloader.dataset.classes)
    if (stored.names, stored.values) != (classes.names, classes.values):
        raise InputError(
            f"the masks' classes differ from those that {work_dir.path} was started with; continue it with "
            f"sam-isa train {work_dir.config} --work-dir {work_dir.training} --resume"
        )
