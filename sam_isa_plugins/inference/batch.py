"""Takes many inputs through a model, plane by plane. Whatever is the matter with one of them, the others are done."""

import errno
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..allocator import return_freed_memory
from ..errors import InputError, MissingDependencyError
from ..io import IGNORE
from ..io.containers import Container, Plane
from ..io.containers.pictures.decode import LARGE_PIXELS
from ..io.text import cause_of
from .prediction import Prediction
from .predictor import BasePredictor, Classifier, ImagePredictor
from .prefetch import prefetched, streamed
from .scene_objects import SceneObjects
from .writers.draft import Draft, Result
from .writers.folder import OutputFolder
from .writers.probabilities import saving_probabilities
from .writers.tables import add_classification


@dataclass
class Finished:
    """`files` are below the output folder. `remarks` are lines for the user, as on values that had to be clipped."""

    container: Container
    files: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Batch:
    """Files are read and written in other threads while the network runs.

    Attributes:
        container_of: opens an input.
        folder: where the results are written, if anywhere.
        observe: is called with an input and each of its results, in their order.
    """

    predictor: ImagePredictor | Classifier
    container_of: Callable[[Path], Container]
    folder: OutputFolder | None = None
    observe: Callable[[Path, Result], None] = lambda path, result: None

    def run(self, inputs: Sequence[Path]) -> Iterator[tuple[Path, "Future[Finished]"]]:
        """Yields each input in order when it is done, with a future that has its outcome or its error."""
        depth = self.predictor.images_in_flight
        return prefetched(inputs, self._read, self._schedule, lambda path, _, rest: rest(), depth, self._goes_alone)

    def _goes_alone(self, path: Path) -> bool:
        try:
            container = self.container_of(path)
            return _is_streamed(container) or math.prod(container.shape) > LARGE_PIXELS
        except Exception:  # Reading it will say what is wrong.
            return False

    def _read(self, path: Path) -> tuple[Container, Iterator[Plane]]:
        container = self.container_of(path)
        planes = container.planes(self.predictor.intensity)
        return container, planes if _is_streamed(container) else iter(list(planes))

    def _schedule(self, path: Path, opened: tuple[Container, Iterator[Plane]]) -> Callable[[], Finished]:
        """A small network keeps the cores busier on two images at once than on one image with all its threads."""
        if self.predictor.is_thread_safe and not _is_streamed(opened[0]):
            return lambda: self._start(path, opened)()
        return self._start(path, opened)

    def _start(self, path: Path, opened: tuple[Container, Iterator[Plane]]) -> Callable[[], Finished]:
        """Runs the network on all of an input's planes, and returns the rest of the work."""
        container, planes = opened
        finished, draft = Finished(container), self.folder.draft(path, container) if self.folder else None
        scene = SceneObjects() if container.is_windowed else None
        start_plane, last_steps = partial(self._start_plane, path, draft, finished, scene), []
        try:
            if _is_streamed(container):
                streamed(planes, start_plane, 2 if self.predictor.is_thread_safe else 1)
            else:
                last_steps = list(map(start_plane, planes))
        except BaseException:
            if draft:
                draft.discard()
            raise

        def finish() -> Finished:
            try:
                for step in last_steps:
                    step()
                finished.files = self.folder.commit(draft) if self.folder and draft else []
            finally:
                if draft:
                    draft.discard()
            return finished

        return finish

    def _start_plane(
        self, path: Path, draft: Draft | None, finished: Finished, scene: SceneObjects | None, plane: Plane
    ) -> Callable[[], None]:
        predictor = self.predictor
        if plane.remark and plane.remark not in finished.remarks:
            finished.remarks.append(plane.remark)
        if isinstance(predictor, Classifier):
            assert draft is not None
            return partial(add_classification, predictor.names, predictor.classify_rgb(plane.pixels), plane, draft)
        if isinstance(predictor, BasePredictor) and draft and "probabilities" in draft.kinds:
            predicted = predictor.start(plane.pixels, partial(saving_probabilities, draft, plane, predictor.task))
        else:
            predicted = predictor.start(plane.pixels)

        def finish() -> None:
            prediction = _without_no_data(predicted(), plane.valid)
            result = Result(predictor.task, plane, scene.claim(prediction, plane) if scene else prediction)
            if self.folder and draft:
                self.folder.write(draft, result)
            self.observe(path, result)
            if scene:  # Each thread would otherwise keep the memory of its largest window.
                return_freed_memory()

        return finish


def reason_for(error: BaseException, path: Path) -> str:
    """Why an input failed, without its name. An error after which the next input would fare no better is raised."""
    if not isinstance(error, Exception) or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        raise error
    is_ours = isinstance(error, InputError | MissingDependencyError)
    return str(error).removeprefix(f"{path}: ") if is_ours else cause_of(error)


def _is_streamed(container: Container) -> bool:
    return container.is_sequence or container.is_windowed


def _without_no_data(prediction: Prediction, valid: np.ndarray | None) -> Prediction:
    """An object goes if its centre has no data."""
    if valid is None:
        return prediction
    kept = {}
    for name in ("objects", "candidates"):
        if (objects := getattr(prediction, name)) is not None:
            columns, rows = objects.centres.astype(int).clip(0, np.subtract(valid.shape[::-1], 1)).T
            kept[name] = objects.select(valid[rows, columns])
    labels = np.where(valid, prediction.labels, np.uint8(IGNORE))
    return replace(prediction, labels=labels, probability=prediction.probability * valid, **kept)
