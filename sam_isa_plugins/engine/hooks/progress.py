"""Progress with the time left, for commands that a person watches."""

import math
import sys
import time
from collections.abc import Sequence
from itertools import pairwise
from statistics import mean, median
from typing import Any

from mmengine.dist import is_main_process, master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner
from tqdm import tqdm

from ...io.progress import progress_bar

_TIMED_STEPS = 6
_LEAST_POINTS = 20
_MOST_STEPS_A_POINT = 50


class ProgressHook(Hook):
    """One bar over an epoch-based run, and a line with `measures` before training and after each validation.

    `curves` has the mean "loss" by step, and each measure by epoch. Checkpoints carry it, so it spans the whole of
    a resumed run. `epochs` is the number of passes over the data in the whole run, where the dataset is repeated.
    """

    priority = "LOWEST"  # It validates in `before_train`, for which the other hooks must be ready.

    def __init__(self, measures: Sequence[str], epochs: float | None = None) -> None:
        self.measures, self.epochs = measures, epochs
        self.curves: dict[str, list[tuple[float, float]]] = {name: [] for name in ("loss", *measures)}
        self._stored_curves: dict[str, list[tuple[float, float]]] = {}
        self._recent_losses: list[float] = []

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self._stored_curves = checkpoint.get("meta", {}).get("curves") or _curves_in_log_buffers(checkpoint)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint["meta"]["curves"] = self.curves

    def before_train(self, runner: Runner) -> None:
        if runner.iter:  # Otherwise a checkpoint only gave the first weights, and its curves are another run's.
            self.curves = {name: list(self._stored_curves.get(name, ())) for name in self.curves}
        # An epoch's checkpoint is written before its validation, so a resumed run has that still to do.
        if runner.val_loop and any(self._epoch(runner) not in dict(self.curves[name]) for name in self.measures):
            runner.val_loop.run()
        self.bar = progress_bar(runner.max_iters, "training", "step", runner.iter, is_shown=is_main_process())

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self._recent_losses.append(outputs["loss"].item())
        loss = mean(self._recent_losses)
        epochs = self.epochs or runner.max_epochs
        epoch = min(math.floor(epochs * runner.iter / runner.max_iters) + 1, epochs)
        self.bar.set_postfix_str(f"epoch {epoch:g}/{epochs:g}, loss {loss:.3f}", refresh=False)
        self.bar.update()
        is_full = len(self._recent_losses) >= min(runner.max_iters // _LEAST_POINTS, _MOST_STEPS_A_POINT)
        if is_full or self.end_of_epoch(runner.train_dataloader, batch_idx):
            self.curves["loss"].append((runner.iter + 1, loss))
            self._recent_losses.clear()

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        for name in self.measures:
            self.curves[name] = list((dict(self.curves[name]) | {self._epoch(runner): float(metrics[name])}).items())
        scores = ", ".join(f"{name} {metrics[name]:.4f}" for name in self.measures)
        _say(f"epoch {self._epoch(runner):g}: {scores}" if runner.iter else f"before training: {scores}")

    def after_train(self, runner: Runner) -> None:
        self.bar.close()

    def _epoch(self, runner: Runner) -> float:
        return round(runner.epoch * (self.epochs or runner.max_epochs) / runner.max_epochs, 3)


class ExpectedTimeHook(Hook):
    """Says how long the run will take, from its first steps and the validation before them."""

    def __init__(self) -> None:
        self._validation = 0.0
        self._steps: list[float] = []

    def before_val_epoch(self, runner: Runner) -> None:
        self._validation = -time.perf_counter()

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        self._validation += time.perf_counter()

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if len(self._steps) < _TIMED_STEPS:
            self._steps.append(time.perf_counter())
            if len(self._steps) == _TIMED_STEPS:
                step = median(later - earlier for earlier, later in pairwise(self._steps))
                seconds = step * (runner.max_iters - runner.iter) + self._validation * (
                    runner.max_epochs - runner.epoch + 1
                )
                _say(f"Expected time: about {max(round(seconds / 60), 1)} min")


@master_only
def _say(line: str) -> None:
    tqdm.write(line)
    sys.stdout.flush()


def _curves_in_log_buffers(checkpoint: dict[str, Any]) -> dict[str, list[tuple[float, float]]]:
    """For a checkpoint that was written without this hook's curves. mmengine's buffers hold values, but not when."""
    curves: dict[str, list[tuple[float, float]]] = {}
    for key, buffer in checkpoint.get("message_hub", {}).get("log_scalars", {}).items():
        values = buffer.data[0].tolist()
        if key == "train/loss":
            curves["loss"] = list(enumerate(values, start=1))
        elif key.startswith("val/") and len(values) == checkpoint["meta"]["epoch"]:  # One before each epoch.
            curves[key.removeprefix("val/")] = list(enumerate(values))
    return curves
