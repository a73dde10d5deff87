"""What a user can ask of `finetune`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from ..errors import InputError
from ..io import DataOptions
from ..io.manifest import absolute
from ..models.encoders.frozen_base import RANDOM

MAX_SIZE = 4096
MAX_SCALE = 8
MAX_RATE_FACTOR = 100
MAX_GPUS = 64
MAX_WORKERS = 256
MAX_EPOCHS = 100_000
WHOLE = "whole"
ANY = "any"
ORIENTATIONS = ("upright", ANY)
ATTENTION_RULES = {"softmax": "softmax", "inhibited": "inhibited", "signed": {"rule": "inhibited", "rectify": False}}
_PLANNED = (
    *("task", "model", "attention", "size", "scale", "orientation"),
    *("epochs", "batch_size", "lr", "gpus", "folds", "seed"),
)


@dataclass(frozen=True)
class Settings:
    """None leaves the choice to the recipe or the machine."""

    data: DataOptions = field(default_factory=DataOptions)
    task: str | None = None
    model: str | None = None
    base: str | None = None
    start: str | None = None  # a trained model to go on from
    attention: str | None = None
    size: int | None = None
    scale: float | str | None = None
    orientation: str | None = None
    epochs: float | None = None
    batch_size: int | None = None  # of all GPUs together
    lr: float | None = None  # a factor
    gpus: int | None = None
    workers: int | None = None  # that load data, for each GPU
    folds: int | None = None
    seed: int | None = None
    rounds: int | None = None  # These two are no options. They record how a run's epochs were divided.
    repeats: int | None = None

    def check(self) -> None:
        if self.size is not None and not 32 <= self.size <= MAX_SIZE:
            raise InputError(f"--size {self.size}: choose a side from 32 to {MAX_SIZE} pixels")
        if isinstance(self.scale, float) and not 0 < self.scale <= MAX_SCALE:
            raise InputError(f"--scale {self.scale:g}: choose a factor above 0 and up to {MAX_SCALE}, or {WHOLE}")
        if self.epochs is not None and not 0 < self.epochs <= MAX_EPOCHS:
            raise InputError(f"--epochs {self.epochs:g}: choose a number above 0 and up to {MAX_EPOCHS:,}")
        for option, value in (("--batch-size", self.batch_size), ("--gpus", self.gpus)):
            if value is not None and value < 1:
                raise InputError(f"{option} {value}: at least 1 is needed")
        if (self.gpus or 1) > MAX_GPUS:
            raise InputError(f"--gpus {self.gpus}: one machine has at most {MAX_GPUS}")
        if self.batch_size and self.batch_size % (self.gpus or 1):
            raise InputError(
                f"--batch-size {self.batch_size} is for all GPUs together: choose a multiple of {self.gpus}"
            )
        if self.workers is not None and not 0 <= self.workers <= MAX_WORKERS:
            raise InputError(f"--workers {self.workers}: choose from 0 to {MAX_WORKERS}")
        if self.folds is not None and self.folds < 2:
            raise InputError(f"--folds {self.folds}: at least 2 are needed")
        if self.folds and (self.data.val or self.data.val_images):
            raise InputError("--folds holds out each image in turn: give the validation images as data, without --val")
        if self.attention not in (None, *ATTENTION_RULES):
            raise InputError(f"--attention {self.attention}: choose one of {', '.join(ATTENTION_RULES)}")
        if self.orientation not in (None, *ORIENTATIONS):
            raise InputError(f"--orientation {self.orientation}: choose {' or '.join(ORIENTATIONS)}")
        if self.lr is not None and not 0 < self.lr <= MAX_RATE_FACTOR:
            raise InputError(f"--lr {self.lr:g}: choose a factor for the rates, above 0 and up to {MAX_RATE_FACTOR}")
        if self.seed is not None and not 0 <= self.seed < 2**31:
            raise InputError(f"--seed {self.seed}: choose one from 0 to {2**31 - 1}")

    def with_absolute_paths(self) -> "Settings":
        """So that the config and the adapter file work from any folder."""

        def whole(name: str | None) -> str | None:
            return str(absolute(name)) if name and "://" not in name and name != RANDOM else name

        return replace(self, data=self.data.with_absolute_paths(), base=whole(self.base), start=whole(self.start))

    def as_options(self) -> str:
        """The options that, with the same data and weights, give the same run."""
        values = {name: getattr(self, name) for name in _PLANNED}
        spelled = {name: f"{value:.12g}" if isinstance(value, float) else value for name, value in values.items()}
        return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in spelled.items() if value is not None)

    def to_dict(self) -> dict[str, Any]:
        """Flat, as the command line is."""
        own = asdict(self)
        return {**own.pop("data"), **own}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Settings":
        if stored.get("folder"):  # A run of format 1 had one.
            stored = {**stored, "data": [stored["folder"]]}
        data, own = ({one.name: stored.get(one.name) for one in fields(kind)} for kind in (DataOptions, cls))
        return cls(**own | {"data": DataOptions(**data)})  # type: ignore[arg-type]
