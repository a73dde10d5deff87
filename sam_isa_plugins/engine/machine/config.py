"""Makes a config run on the machine at hand."""

from mmengine.config import Config

from ...errors import InputError
from ..config.loading import nested_dicts
from .choice import Machine


def machine_for(cfg: Config, device: str | None = None, precision: str | None = None) -> Machine:
    """Without `precision` the config's own settings stand, unless they name one that the device can't run."""
    machine = Machine.choose(device, "float32")
    if machine.device.index is not None and cfg.get("launcher", "none") != "none":
        raise InputError(f"--device {device}: a launcher gives each process a card; limit CUDA_VISIBLE_DEVICES instead")
    if precision is None and all(map(machine.can_run, _precisions_in(cfg))):
        return machine
    machine = Machine.choose(device, precision or "auto")
    if precision in (None, "auto") and _rounds_boxes(cfg) and machine.precision == "bfloat16":
        machine = Machine.choose(device, "float16" if machine.device.type == "cuda" else "float32")
    set_precision(cfg, machine)
    return machine


def set_precision(cfg: Config, machine: Machine) -> None:
    """Replaces all that the config says of precision. `machine.place` does the rest, once the model is built."""
    for part in nested_dicts(cfg.model):
        part.pop("trunk_dtype", None)
    for loop in ("val_cfg", "test_cfg"):
        (cfg.get(loop) or {}).pop("fp16", None)
    if (wrapper := cfg.get("optim_wrapper")) is None:
        return
    if wrapper.get("type") == "AmpOptimWrapper":
        wrapper.type = "OptimWrapper"
        wrapper.pop("dtype", None)
        if machine.precision != "float16":
            wrapper.pop("loss_scale", None)
    if machine.precision != "float32":
        _mix_precision(cfg, machine.precision)


def enable_mixed_precision(cfg: Config, machine: Machine) -> None:
    """Mixes precision in training alone. It takes bfloat16, unless the config names a dtype or needs float16."""
    needs_float16 = not machine.can_run("bfloat16") or (_rounds_boxes(cfg) and machine.device.type == "cuda")
    precision = cfg.optim_wrapper.get("dtype") or ("float16" if needs_float16 else "bfloat16")
    if not machine.can_run(precision):
        raise InputError(f"{machine.device_name} can't train in {precision}: leave --amp out")
    _mix_precision(cfg, precision)


def _mix_precision(cfg: Config, precision: str) -> None:
    if (wrapper := cfg.optim_wrapper.get("type", "OptimWrapper")) not in ("OptimWrapper", "AmpOptimWrapper"):
        raise InputError(f"mixed precision can't replace the config's optimiser wrapper, {wrapper}")
    cfg.optim_wrapper.update(type="AmpOptimWrapper", dtype=precision)
    if precision == "bfloat16":  # It has float32's range, and scaling would only make each step wait for the GPU.
        cfg.optim_wrapper.setdefault("loss_scale", {"enabled": False})


def _precisions_in(cfg: Config) -> list[str]:
    named = [part.get("trunk_dtype") for part in nested_dicts(cfg.get("model"))]
    named.append((cfg.get("optim_wrapper") or {}).get("dtype"))
    return [str(precision).removeprefix("torch.") for precision in named if precision]


def _rounds_boxes(cfg: Config) -> bool:
    """mmdet's own detectors hold box coordinates in the features' dtype, and bfloat16 would round them by pixels."""
    return cfg.get("default_scope") == "mmdet" and cfg.model.type != "ISADINO"
