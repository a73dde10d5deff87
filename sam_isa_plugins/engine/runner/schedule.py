"""Makes a resumed run follow its config's schedule. mmengine restores the checkpoint's, with its end and its rates."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from mmengine.optim import OptimWrapperDict
from mmengine.runner import EpochBasedTrainLoop, Runner

from ...errors import InputError

# These entries of a scheduler's state change as the run goes on. The last three are ReduceOnPlateau's.
_PROGRESS = {"last_step", "_global_step", "_last_value", "best", "num_bad_epochs", "cooldown_counter"}


@contextmanager
def following_the_config(runner: Runner, source: str) -> Iterator[None]:
    """Wraps resuming from `source`. The learning rates then follow the config's schedule from the current step."""
    configured = _Schedule.of(runner)
    yield
    _fit_to_the_runs_length(runner, configured, source)
    pairs = list(zip(_schedulers(runner), configured.schedulers, strict=True))
    for scheduler, state in pairs:
        if _follows_scores(scheduler):
            scheduler.end = state["end"]
    are_up_to_date = all(_follows_scores(each) or each._global_step == _steps_due(each, runner) for each, _ in pairs)
    if are_up_to_date and configured.equals(_Schedule.of(runner)):
        return
    if any(_follows_scores(scheduler) for scheduler, _ in pairs):
        raise InputError(
            f"the schedule differs from that of {source}, and one that follows validation scores can't be worked "
            "out again. Resume with the same settings, or start a new run with load_from"
        )
    runner.logger.info(f"The schedule differs from that of {source}. The run follows its config from here on")
    _replay(runner, configured)


def _fit_to_the_runs_length(runner: Runner, configured: "_Schedule", source: str) -> None:
    loop, stored_run = runner.train_loop, runner.message_hub.runtime_info
    epoch_length, stored_steps = len(loop.dataloader), stored_run.get("max_iters", loop.max_iters)
    if isinstance(loop, EpochBasedTrainLoop):
        if loop.epoch > loop.max_epochs:
            raise InputError(f"{source} is from epoch {loop.epoch}, past train_cfg.max_epochs={loop.max_epochs}")
        # With other data, batches or processes an epoch has another length, and schedules count in steps.
        if (steps_now := stored_run.get("max_epochs", loop.max_epochs) * epoch_length) != stored_steps:
            loop._iter, stored_steps = loop.epoch * epoch_length, min(stored_steps, steps_now)
    elif loop.iter > loop.max_iters:
        raise InputError(f"{source} is from step {loop.iter}, past train_cfg.max_iters={loop.max_iters}")

    # A schedule that had ended before the stored run did, such as a warm-up alone, is meant to leave the rate so.
    end = max((state["end"] * (epoch_length if state["by_epoch"] else 1) for state in configured.schedulers), default=0)
    if stored_steps <= end < loop.max_iters:
        raise InputError(
            f"the run is now longer than that of {source}, but its param_scheduler still ends at step {end} of "
            f"{loop.max_iters}, so the rest would go at the last rate. Raise the scheduler's `end` too"
        )


@dataclass(frozen=True)
class _Schedule:
    """The settings of each parameter group, and the state of each scheduler."""

    groups: list[dict[str, Any]]
    schedulers: list[dict[str, Any]]

    @classmethod
    def of(cls, runner: Runner) -> "_Schedule":
        groups = [{key: value for key, value in group.items() if key != "params"} for group in _groups(runner)]
        return cls(*copy.deepcopy((groups, [scheduler.state_dict() for scheduler in _schedulers(runner)])))

    def equals(self, other: "_Schedule") -> bool:
        """Compares two schedules apart from their progress. A scheduled setting is compared by its `initial_NAME`."""
        return all(
            value == theirs.get(key, value)
            for ours, theirs in zip(self.groups + self.schedulers, other.groups + other.schedulers, strict=True)
            for key, value in ours.items()
            if key not in _PROGRESS and f"initial_{key}" not in ours
        )


def _replay(runner: Runner, configured: _Schedule) -> None:
    """Steps the schedulers up to the current step, as training would. Each computes a rate from the one before."""
    for group, settings in zip(_groups(runner), configured.groups, strict=True):
        group.update(settings)
    schedulers = _schedulers(runner)
    for scheduler, state in zip(schedulers, configured.schedulers, strict=True):
        scheduler.load_state_dict(state)
    epoch_length = len(runner.train_dataloader)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".*`optimizer\.step\(\)`")  # No optimiser steps in between.
        for step in range(1, runner.iter + 1):
            for by_epoch in (False, True) if step % epoch_length == 0 else (False,):
                for scheduler in schedulers:
                    if scheduler.by_epoch == by_epoch and scheduler._global_step < _steps_due(scheduler, runner):
                        scheduler.step()


def _follows_scores(scheduler: Any) -> bool:
    return getattr(scheduler, "need_val_args", False)


def _steps_due(scheduler: Any, runner: Runner) -> int:
    return runner.epoch if scheduler.by_epoch else runner.iter


def _groups(runner: Runner) -> list[dict[str, Any]]:
    built = runner.optim_wrapper
    wrappers = built.values() if isinstance(built, OptimWrapperDict) else [built]
    return [group for wrapper in wrappers for group in wrapper.param_groups]


def _schedulers(runner: Runner) -> list[Any]:
    built = runner.param_schedulers or []
    return [scheduler for some in (built.values() if isinstance(built, dict) else [built]) for scheduler in some]
