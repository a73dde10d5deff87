"""The folder of a config's run: where it is, whether it is free, and which checkpoint a run resumes from."""

from pathlib import Path

from mmengine.config import Config
from mmengine.runner import find_latest_checkpoint

from ...errors import InputError


def work_dir_of(cfg: Config) -> Path:
    return Path(cfg.get("work_dir") or Path("work_dirs") / Path(cfg.filename).stem)


def resume_from(cfg: Config, checkpoint: str | None = None) -> None:
    """Continues from `checkpoint` or the work directory's latest. Without either, the run starts as configured."""
    if checkpoint is None and (latest := find_latest_checkpoint(str(work_dir_of(cfg)))):
        # The pointer is an absolute path, which is stale once the folder has been moved or copied.
        beside_pointer = work_dir_of(cfg) / Path(latest).name
        checkpoint = str(beside_pointer) if beside_pointer.is_file() else latest
    cfg.resume = checkpoint is not None
    if cfg.resume:
        cfg.load_from = checkpoint


def require_no_other_run(cfg: Config) -> None:
    """Refuses a work directory whose checkpoints this run would replace, or mix with its own."""
    folder = work_dir_of(cfg)
    patterns = ("last_checkpoint", "epoch_*.pth", "iter_*.pth", "best_*.pth", "adapter.safetensors")
    if not (found := [path for pattern in patterns for path in sorted(folder.glob(pattern))]):
        return
    if not cfg.get("resume"):
        advice = (
            "Add --resume to continue it" if (folder / "last_checkpoint").exists() else "Continue it with --resume FILE"
        )
        raise InputError(f"{folder} holds another run ({found[-1].name}). {advice}, or choose another --work-dir")
    source = cfg.get("load_from")
    if source and not Path(source).resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{folder} holds another run than that of {source}: choose another --work-dir")
