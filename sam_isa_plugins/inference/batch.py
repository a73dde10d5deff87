"""Predicts many inputs into an output folder. Whatever is the matter with one of them, the others are done."""

import errno
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..io import read_image
from ..io.text import cause_of
from .predictor import BasePredictor, Classifier, ImagePredictor
from .prefetch import is_large, prefetched
from .writers.draft import Draft, Result
from .writers.folder import OutputFolder
from .writers.probabilities import saving_probabilities
from .writers.tables import add_classification


def predict_into(
    folder: OutputFolder, predictor: ImagePredictor | Classifier, inputs: Sequence[Path]
) -> Iterator[tuple[Path, str | None]]:
    """Yields each input when it is done, with None or with the reason why it failed."""

    def start(path: Path, pixels: np.ndarray) -> Callable[[], None]:
        draft = folder.draft(path)
        finish = _start_picture(folder, predictor, draft, pixels)

        def commit() -> None:
            with folder.committing(draft):
                finish()

        return commit

    read = partial(read_image, intensity=predictor.intensity)
    for path, done in prefetched(inputs, read, start, lambda *steps: steps[2](), predictor.images_in_flight, is_large):
        yield path, _reason_for(done.exception(), path)


def _start_picture(
    folder: OutputFolder, predictor: ImagePredictor | Classifier, draft: Draft, pixels: np.ndarray
) -> Callable[[], None]:
    """Runs the network, and returns the rest of the work."""
    if isinstance(predictor, Classifier):
        return partial(add_classification, predictor.names, predictor.classify_rgb(pixels), draft)
    if isinstance(predictor, BasePredictor) and "probabilities" in folder.kinds:
        predicted = predictor.start(pixels, partial(saving_probabilities, draft, len(predictor.classes)))
    else:
        predicted = predictor.start(pixels)
    task = predictor.task
    return lambda: folder.write(draft, Result(task, pixels, predicted()))


def _reason_for(error: BaseException | None, path: Path) -> str | None:
    if error is None:
        return None
    if not isinstance(error, Exception) or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        raise error  # The next input would fare no better.
    return str(error).removeprefix(f"{path}: ") if isinstance(error, InputError) else cause_of(error)
