"""What predictors share, whichever library runs their network."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import overload

import numpy as np

from ..checkpoints.description import Description
from ..errors import InputError
from ..io import Intensity
from ..io.containers.pictures.images import Picture, resize_image, to_rgb
from .blocks import Maps, Segmenter
from .prediction import Prediction, softmax
from .tasks import task_of
from .tiling import Network

UNMIRRORED = "tta is not used, because this model has a class that keeps to one side"


class ImagePredictor(ABC):
    """Call it on a picture for a `Prediction` at that picture's size, or on a list of them for a list.

    A picture is a path, a file's bytes, an open binary file, an RGB array or a PIL image. `threshold` and `min_area`
    may be set at any time.
    """

    images_in_flight = 1
    is_thread_safe = False  # Whether several threads may run its network at once.

    def __init__(self, description: Description, threshold: float | None = None, min_area: int = 0) -> None:
        classes = description.classes
        if threshold is not None and not 0 < threshold < 1:
            raise InputError(f"threshold {threshold:g}: choose a probability between 0 and 1")
        if threshold is not None and not classes.has_background:
            raise InputError(f"a threshold needs a background, and this model's first class is {classes.names[0]}")
        self.description, self.threshold, self.min_area = description, threshold, min_area
        self.classes, self.intensity = classes, description.intensity
        self.task = task_of(description)

    @overload
    def __call__(self, pictures: list[Picture] | tuple[Picture, ...]) -> list[Prediction]: ...
    @overload
    def __call__(self, pictures: Picture) -> Prediction: ...
    def __call__(self, pictures: Picture | list[Picture] | tuple[Picture, ...]) -> Prediction | Sequence[Prediction]:
        if isinstance(pictures, list | tuple):
            return [self.predict_rgb(to_rgb(picture, self.intensity)) for picture in pictures]
        return self.predict_rgb(to_rgb(pictures, self.intensity))

    @abstractmethod
    def predict_rgb(self, rgb: np.ndarray) -> Prediction:
        """On what `read_image` gives under `self.intensity`."""

    def start(self, rgb: np.ndarray) -> Callable[[], Prediction]:
        """Runs the network, and returns the rest of the work, which another thread can do while the next image runs."""
        prediction = self.predict_rgb(rgb)
        return lambda: prediction


class BasePredictor(ImagePredictor):
    """A predictor whose network gives maps, whole or in tiles, which its task decodes."""

    def __init__(
        self, segmenter: Segmenter, description: Description, threshold: float | None, tta: bool, min_area: int = 0
    ) -> None:
        super().__init__(description, threshold, min_area)
        network = segmenter.network
        if tta and description.may_be_mirrored:
            network = partial(self._with_mirror_image, network)
        elif tta:
            warnings.warn(UNMIRRORED, stacklevel=3)
        self.segmenter = replace(segmenter, network=network, classes=self.task.channels)

    def prepare(self, rgb: np.ndarray) -> np.ndarray:
        """The image at the size, and in the order of channels, that the network takes."""
        return resize_image(rgb, self.description.input_shape(rgb.shape))

    def probabilities(self, picture: Picture) -> np.ndarray:
        """Of each class, as float32 (classes, H, W)."""
        if not self.task.channels_are_classes:
            raise InputError(f"a model of {self.description.task} has a score for each object, not class probabilities")
        rgb = to_rgb(picture, self.intensity)
        probabilities = np.empty((len(self.classes), *rgb.shape[:2]), np.float32)
        for (rows, columns), logits in self.segmenter.blocks(self.prepare(rgb), rgb.shape[:2]):
            probabilities[:, rows, columns] = softmax(logits)
        return probabilities

    def predict_rgb(self, rgb: np.ndarray) -> Prediction:
        return self.start(rgb)()

    def start(self, rgb: np.ndarray, watch: Callable[[Maps], Maps] = lambda maps: maps) -> Callable[[], Prediction]:
        """`watch` may wrap the maps, to see their blocks go by."""
        maps, shape = watch(self.segmenter.run(self.prepare(rgb))), (rgb.shape[0], rgb.shape[1])
        decode = partial(self.task.decode, maps, shape, self.threshold, self.min_area)
        if self.segmenter.tile is None:
            return decode
        prediction = decode()  # Tiles run as they are decoded, and the network stays in this thread.
        return lambda: prediction

    def _with_mirror_image(self, network: Network, images: np.ndarray) -> np.ndarray:
        mirrored = network(np.ascontiguousarray(images[:, :, ::-1]))[..., ::-1]
        return self.task.merge_mirrored(network(images), mirrored)


class Classifier(ABC):
    """Call it on a picture for the probability of each of `names`, as float32."""

    images_in_flight = 1
    is_thread_safe = False

    def __init__(self, names: Sequence[str], intensity: Intensity | None = None) -> None:
        self.names, self.intensity = tuple(names), intensity or Intensity()

    def __call__(self, picture: Picture) -> np.ndarray:
        return self.classify_rgb(to_rgb(picture, self.intensity))

    @abstractmethod
    def classify_rgb(self, rgb: np.ndarray) -> np.ndarray:
        """On what `read_image` gives under `self.intensity`."""
