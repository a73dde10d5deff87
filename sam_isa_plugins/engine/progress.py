"""Progress with the time left, for commands that a person watches."""

import sys
from collections import deque
from collections.abc import Sequence
from statistics import mean
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner
from tqdm import tqdm


def progress_bar(total: int, description: str, unit: str, done: int = 0) -> tqdm:
    interval = 0.2 if sys.stderr.isatty() else 60  # Into a log file, a line a minute is plenty.
    return tqdm(
        total=total, initial=done, desc=description, unit=unit, mininterval=interval, maxinterval=60, smoothing=0
    )


class ProgressHook(Hook):
    """One bar over the whole run, and a line with `measures` before training and after each validation."""

    priority = "LOWEST"  # It validates in `before_train`, for which the other hooks must be ready.

    def __init__(self, measures: Sequence[str]) -> None:
        self.measures = measures
        self.losses: deque[float] = deque(maxlen=50)

    def before_train(self, runner: Runner) -> None:
        if runner.iter == 0:
            runner.val_loop.run()
        self.bar = progress_bar(runner.max_iters, "training", "step", done=runner.iter)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self.losses.append(outputs["loss"].item())
        self.bar.set_postfix_str(f"epoch {runner.epoch + 1}/{runner.max_epochs}, loss {mean(self.losses):.3f}", False)
        self.bar.update()

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        scores = ", ".join(f"{name} {metrics[name]:.4f}" for name in self.measures)
        tqdm.write(f"epoch {runner.epoch}: {scores}" if runner.iter else f"before training: {scores}")

    def after_train(self, runner: Runner) -> None:
        self.bar.close()
