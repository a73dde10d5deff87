"""What predictors share, whichever library runs their network."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import overload

import numpy as np

from ..checkpoints.description import Description
from ..errors import InputError
from ..io.containers.pictures.images import Picture, resize_image, to_rgb
from .blocks import Block, Segmenter
from .prediction import Prediction, softmax
from .tiling import Network


class BasePredictor:
    """Call it on a picture for a `Prediction` at that picture's size, or on a list of them for a list.

    A picture is a path, a file's bytes, an open binary file, an RGB array or a PIL image.
    """

    images_in_flight = 1

    def __init__(self, segmenter: Segmenter, description: Description, threshold: float | None, tta: bool) -> None:
        classes = description.classes
        if threshold is not None and not 0 < threshold < 1:
            raise InputError(f"threshold {threshold:g}: choose a probability between 0 and 1")
        if threshold is not None and not classes.has_background:
            raise InputError(f"a threshold needs a background, and this model's first class is {classes.names[0]}")
        self.description, self.threshold = description, threshold
        self.classes, self.intensity = classes, description.intensity
        self.segmenter = (
            replace(segmenter, network=partial(_with_mirror_image, segmenter.network)) if tta else segmenter
        )

    def prepare(self, rgb: np.ndarray) -> np.ndarray:
        """The image at the size, and in the order of channels, that the network takes."""
        return resize_image(rgb, self.description.input_shape(rgb.shape))

    @overload
    def __call__(self, pictures: list[Picture] | tuple[Picture, ...]) -> list[Prediction]: ...
    @overload
    def __call__(self, pictures: Picture) -> Prediction: ...
    def __call__(self, pictures: Picture | list[Picture] | tuple[Picture, ...]) -> Prediction | Sequence[Prediction]:
        if isinstance(pictures, list | tuple):
            return [self(picture) for picture in pictures]
        return self.predict_rgb(to_rgb(pictures, self.intensity))

    def probabilities(self, picture: Picture) -> np.ndarray:
        """Of each class, as float32 (classes, H, W)."""
        rgb = to_rgb(picture, self.intensity)
        probabilities = np.empty((len(self.classes), *rgb.shape[:2]), np.float32)
        for (rows, columns), logits in self.blocks(rgb):
            probabilities[:, rows, columns] = softmax(logits)
        return probabilities

    def predict_rgb(self, rgb: np.ndarray) -> Prediction:
        """On what `read_image` gives under `self.intensity`."""
        return Prediction.of(self.blocks(rgb), rgb.shape[:2], self.threshold)

    def blocks(self, rgb: np.ndarray) -> Iterator[Block]:
        return self.segmenter.blocks(self.prepare(rgb), rgb.shape[:2])


def _with_mirror_image(network: Network, images: np.ndarray) -> np.ndarray:
    """Logits whose softmax is the mean of both views' probabilities."""
    mirrored = network(np.ascontiguousarray(images[:, :, ::-1]))[..., ::-1]
    return np.log(softmax(network(images), axis=1) + softmax(mirrored, axis=1))
