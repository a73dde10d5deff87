"""The runner that our configs and commands name."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.device import get_device
from mmengine.dist import master_only
from mmengine.evaluator import Evaluator
from mmengine.model import is_model_wrapper, revert_sync_batchnorm
from mmengine.optim.optimizer import amp_optimizer_wrapper
from mmengine.registry import RUNNERS
from mmengine.runner import BaseLoop, IterBasedTrainLoop, Runner, find_latest_checkpoint
from torch import nn

from ...checkpoints.fit import recording_differences
from ...checkpoints.strict_loading import strict_checkpoint_loading
from ...io.atomic import open_atomically
from ...io.ledger import some_of
from ...patching import replaced
from ..config.formatting import formatting_once
from ..config.loading import nested_dicts
from ..config.named_weights import unwrapped
from ..hooks.checkpoint import with_safe_checkpoints
from ..own_data import own_datasets, settle_own_data
from .processes import gather_through_process_group, join_process_group
from .schedule import following_the_config
from .step_loop import SeededIterBasedTrainLoop

_GUARDS = {
    "epoch_seed": {"type": "EpochSeedHook"},
    "divergence": {"type": "DivergenceHook"},
    "shared_statistics": {"type": "SharedStatisticsHook"},
}


@RUNNERS.register_module()
class GuardedRunner(Runner):
    """mmengine's runner, whose checkpoints run no code and appear whole, and whose runs resume exactly.

    It tests and resumes only a checkpoint that fits the model. It also does DDP and mixed precision without a GPU,
    and gathers results without a shared folder.
    """

    _needs_exact_weights = False
    _own_classes: tuple[str, ...] = ()

    @classmethod
    @formatting_once()
    def from_cfg(cls, cfg: Config) -> "GuardedRunner":
        """A config of own data gets its classes here, before the model is built."""
        cfg = copy.deepcopy(cfg)
        latest = find_latest_checkpoint(cfg["work_dir"]) if cfg.get("resume") and not cfg.get("load_from") else None
        contents = settle_own_data(cfg, cfg.get("load_from") or latest)
        runner = super().from_cfg(cfg)
        # The runner's own copies of the loaders get the contents, and not the config that it writes out.
        loaders = {loader: getattr(runner, f"_{loader}") for loader in contents}
        for loader, (_, dataset) in own_datasets({**loaders, "default_scope": cfg.get("default_scope")}):
            dataset["contents"], runner._own_classes = contents[loader], tuple(dataset["metainfo"]["classes"])
        for report in dict.fromkeys(one.report for one in contents.values()):
            runner.logger.info(f"The data:\n{report}")
        return runner

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        join_process_group(self.launcher, env_cfg)
        super().setup_env(env_cfg)

    @strict_checkpoint_loading()
    def build_model(self, model: Any) -> nn.Module:
        return super().build_model(model)

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if self.distributed and get_device() == "cpu" and not is_model_wrapper(model):
            model = revert_sync_batchnorm(model)
            self.cfg.pop("sync_bn", None)
            unused = self.cfg.get("find_unused_parameters", False)
            default = {"broadcast_buffers": False, "find_unused_parameters": unused}
            model_wrapper_cfg = {**(model_wrapper_cfg or default), "device_ids": None}
        return super().wrap_model(model_wrapper_cfg, model)

    def register_hooks(self, default_hooks: Any = None, custom_hooks: Any = None) -> None:
        super().register_hooks(*with_safe_checkpoints(with_guards(default_hooks), custom_hooks))

    def build_train_loop(self, loop: Any) -> Any:
        if isinstance(loop, dict):
            kind = loop.get("type") or ("IterBasedTrainLoop" if loop.get("by_epoch") is False else None)
            if kind in ("IterBasedTrainLoop", IterBasedTrainLoop):
                loop = {**loop, "type": SeededIterBasedTrainLoop}
                loop.pop("by_epoch", None)
        return super().build_train_loop(loop)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        # AmpOptimWrapper asserts that there is a GPU, though it works without: bfloat16, and a disabled loss scaler.
        with replaced(amp_optimizer_wrapper, "is_cuda_available", lambda: True):
            return super().build_optim_wrapper(optim_wrapper)

    def build_evaluator(self, evaluator: Any) -> Evaluator:
        built = super().build_evaluator(evaluator)
        if not any("collect_device" in part for part in nested_dicts(evaluator)):
            gather_through_process_group(built)
        return built

    @strict_checkpoint_loading()
    def train(self) -> nn.Module:
        return super().train()

    @strict_checkpoint_loading()
    def val(self) -> dict[str, Any]:
        with self._refusing_other_weights():
            return super().val()

    @strict_checkpoint_loading()
    def test(self) -> dict[str, Any]:
        with self._refusing_other_weights():
            return super().test()

    def resume(self, *args: Any, **kwargs: Any) -> None:
        with self._refusing_other_weights():
            super().resume(*args, **kwargs)

    @contextmanager
    def _refusing_other_weights(self) -> Iterator[None]:
        before, self._needs_exact_weights = self._needs_exact_weights, True
        try:
            yield
        finally:
            self._needs_exact_weights = before

    @strict_checkpoint_loading()
    def load_checkpoint(self, filename: str, map_location: Any = "cpu", strict: bool = False, **options: Any) -> Any:
        model = unwrapped(self.model)
        with recording_differences(model) as differences:
            checkpoint = super().load_checkpoint(filename, map_location, **options)
        differences.compare_settings(model, checkpoint, filename)
        known = tuple((checkpoint.get("meta", {}).get("dataset_meta") or {}).get("classes") or ())
        if self._own_classes and known and known != self._own_classes:
            new = [name for name in self._own_classes if name not in known]
            differences.settings.append(f"It knows the classes {some_of(known)}, and the data also has {some_of(new)}")
        if strict or self._needs_exact_weights:
            differences.refuse(filename)
        elif differences:
            self.logger.warning(
                f"Training starts from what fits of {filename}, which differs from the model. {differences}"
            )
        # A run in bfloat16 stores an empty state of the loss scaler, which one in float16 would refuse.
        if checkpoint.get("optimizer", {}).get("loss_scaler") == {}:
            del checkpoint["optimizer"]["loss_scaler"]
        return checkpoint

    def load_or_resume(self) -> None:
        is_training = isinstance(self._train_loop, BaseLoop) and not isinstance(self.optim_wrapper, dict)
        if not (is_training and self._resume and not self._has_loaded):
            super().load_or_resume()
            return
        with following_the_config(self, self._load_from or "the latest checkpoint"):
            super().load_or_resume()

    @master_only
    @formatting_once()
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        if "://" in str(out_dir):  # An object store's upload is whole or absent already.
            super().save_checkpoint(out_dir, filename, *args, **kwargs)
            return
        path = Path(out_dir, filename)
        path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomically(path, "wb") as partial:
            super().save_checkpoint(str(path.parent), Path(partial.name).name, *args, **kwargs)


def with_guards(default_hooks: dict[str, Any] | None) -> dict[str, Any]:
    """Adds our hooks to a config's, unless it has its own settings for them or sets them to None."""
    hooks = _GUARDS | dict(default_hooks or {})
    return {name: hook for name, hook in hooks.items() if hook is not None or name not in _GUARDS}
