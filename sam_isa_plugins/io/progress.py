"""The progress bar of every command."""

import sys

from tqdm import tqdm


def progress_bar(total: int, description: str, unit: str, done: int = 0, is_shown: bool = True) -> tqdm:
    interval = 0.2 if sys.stderr.isatty() else 60  # Into a log file, a line a minute is plenty.
    return tqdm(
        total=total,
        initial=done,
        desc=description,
        unit=unit,
        mininterval=interval,
        maxinterval=60,
        miniters=0,  # So `update(0)` too redraws it when that is due.
        smoothing=0,
        disable=not is_shown,
    )
