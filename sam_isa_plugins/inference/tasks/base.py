"""What differs between finding classes, objects and boxes, once a network has run."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...checkpoints.description import Description
from ...io import Sample
from ...io.labels.codes import Colour
from ...measures.intervals import WeightedMeasure
from ..blocks import Maps
from ..prediction import Prediction
from ..tiling import Shape

# What a task keeps of one scored image. It is JSON, so that processes and folds can pool theirs.
Record = Mapping[str, Any]


class Task(ABC):
    """Tiles, output files, intervals and reports are shared, and know a task only through this."""

    # Whether the network's channels are the classes' logits, so that their softmax gives probabilities.
    channels_are_classes = False
    # Whether it has `score_volume`. Otherwise each slice is scored as an image.
    scores_volumes = False

    def __init__(self, description: Description) -> None:
        self.description, self.classes = description, description.classes

    @property
    @abstractmethod
    def channels(self) -> int:
        """How many maps the network gives."""

    @property
    @abstractmethod
    def headline(self) -> str:
        """The measure that a run is judged by, unless its user names another."""

    @property
    @abstractmethod
    def error_colours(self) -> Mapping[str, Colour]:
        """The kinds of error that `compare` draws."""

    @property
    def meanings(self) -> Mapping[str, str]:
        """A few words on each measure, for the report."""
        return {}

    @property
    def lower_is_better(self) -> frozenset[str]:
        return frozenset()

    @abstractmethod
    def decode(self, maps: Maps, shape: Shape, threshold: float | None = None, min_area: int = 0) -> Prediction:
        """The prediction for an image of that `shape`."""

    @abstractmethod
    def merge_mirrored(self, plain: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
        """Averages two views' maps, (batch, channels, h, w). `mirrored` has been flipped back, but not its channels."""

    @abstractmethod
    def score(self, prediction: Prediction, sample: Sample) -> Record: ...

    def score_volume(self, predicted: np.ndarray, truth: np.ndarray, spacing: Sequence[float] | None) -> Record:
        """Both are class indices, (slices, H, W)."""
        raise TypeError(f"{self.description.task} are scored slice by slice")

    @abstractmethod
    def summarise(self, records: Sequence[Record]) -> dict[str, float]:
        """A measure that these records don't define is left out."""

    @abstractmethod
    def shows_something(self, record: Record) -> bool:
        """Whether the image's true labels are more than background."""

    def measure_by_weights(self, records: Sequence[Record], name: str) -> WeightedMeasure:
        """One measure, with each record counted any number of times. An interval calls it a thousand times."""

        def measure(weights: np.ndarray) -> float:
            drawn = [record for record, times in zip(records, weights, strict=True) for _ in range(int(times))]
            return self.summarise(drawn).get(name, np.nan)

        return measure

    @abstractmethod
    def draw(self, rgb: np.ndarray, prediction: Prediction) -> np.ndarray:
        """The prediction over its image, as a new RGB array."""

    @abstractmethod
    def compare(self, rgb: np.ndarray, prediction: Prediction, sample: Sample) -> dict[str, np.ndarray]:
        """The report's pictures of one image, by their titles."""
