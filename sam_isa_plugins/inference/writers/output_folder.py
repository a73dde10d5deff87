"""An output folder that is written an image at a time, for callers that don't use `score_samples` yet."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ...checkpoints.description import Description
from ...io import MaskClasses
from ..prediction import Prediction
from ..tasks import task_of
from . import folder as shared
from . import kinds_for
from .draft import Result
from .sources import Source


class OutputFolder:
    def __init__(self, folder: Path, images: Iterable[tuple[Path, str]], classes: MaskClasses) -> None:
        self.folder, self.inputs, self.task = folder, dict(images), task_of(Description(classes))
        with self._open() as opened:
            self.names = opened.names

    def _open(self) -> shared.OutputFolder:
        kinds = kinds_for(self.task.description)
        return shared.OutputFolder(self.folder, self.inputs, Source("finetune"), self.task.classes, kinds, ())

    def path(self, kind: str, image: Path) -> Path:
        return self.folder / kind / f"{self.names[image]}.png"

    def write(self, image: Path, pixels: np.ndarray, prediction: Prediction) -> None:
        with self._open() as folder, folder.committing(folder.draft(image)) as draft:
            folder.write(draft, Result(self.task, pixels, prediction))
