"""What a user can ask of `finetune`."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ...errors import InputError
from ...io.atomic import open_atomically

MAX_SIZE = 4096


@dataclass(frozen=True)
class Settings:
    """None leaves the choice to the recipe or the machine."""

    folder: str | None = None
    images: str | None = None
    masks: str | None = None
    val: str | None = None
    classes: list[str] | None = None
    task: str | None = None
    model: str | None = None
    base: str | None = None
    size: int | None = None
    epochs: int | None = None
    batch_size: int | None = None
    seed: int | None = None

    def check(self) -> None:
        if (self.folder is None) == (self.images is None) or (self.images is None) != (self.masks is None):
            raise InputError("give either a folder, or both --images and --masks")
        if self.size is not None and not 32 <= self.size <= MAX_SIZE:
            raise InputError(f"--size {self.size}: choose a side from 32 to {MAX_SIZE} pixels")
        for option, value in (("--epochs", self.epochs), ("--batch-size", self.batch_size)):
            if value is not None and value < 1:
                raise InputError(f"{option} {value}: at least 1 is needed")
        if self.seed is not None and not 0 <= self.seed < 2**31:
            raise InputError(f"--seed {self.seed}: choose one from 0 to {2**31 - 1}")

    def with_absolute_paths(self) -> "Settings":
        """So that the config and the adapter file work from any folder."""
        paths = {name: getattr(self, name) for name in ("folder", "images", "masks", "val", "base")}
        local = {name: Path(path).expanduser() for name, path in paths.items() if path and "://" not in path}
        return replace(self, **{name: str(path.absolute()) for name, path in local.items()})  # type: ignore[arg-type]

    def save(self, path: Path) -> None:
        with open_atomically(path, "w") as file:
            json.dump(asdict(self), file, indent=2)

    def continuing(self, path: Path) -> "Settings":
        """The settings stored at `path`, which those given must not contradict."""
        stored = Settings(**json.loads(path.read_bytes()))
        for name, value in asdict(self).items():
            if value is not None and value != getattr(stored, name):
                raise InputError(
                    f"{path.parent} was started with {name.replace('_', ' ')} {getattr(stored, name)}, not {value}: "
                    "resume it unchanged, or choose another --work-dir"
                )
        return stored
