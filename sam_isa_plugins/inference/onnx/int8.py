"""Makes an int8 file of an exported model, and checks on real images that it is as good."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import onnx

from ...errors import ExportError, InputError
from ...io import Manifest, MaskClasses, Sample
from ...io.progress import progress_bar
from ..prediction import Prediction
from ..scoring import score_samples
from .file import write_model
from .metadata import to_metadata
from .predictor import OnnxPredictor
from .quantise import quantise

MOST_LOSS = 0.005  # of the headline measure
# Without labels, the float32 model's labels are the truth. Of the pixels that it finds, this share may change.
MOST_CHANGE = 0.03
_CALIBRATION_IMAGES, _LEAST_CHECKED, _MOST_CHECKED = 16, 24, 100

Item = TypeVar("Item")


@dataclass(frozen=True)
class RealImages:
    calibration: list[Sample]
    checked: list[Sample]
    classes: MaskClasses | None  # None for images without labels

    @classmethod
    def of_run(cls, manifest_file: Path) -> "RealImages":
        """A small validation split is filled up with training images, since one image could swing its score."""
        if not manifest_file.is_file():
            raise InputError(f"--int8 is checked on real images, and there is no {manifest_file}: add --picture FOLDER")
        manifest = Manifest.read(manifest_file)
        train, validation = manifest.splits["train"], _spread(manifest.splits["val"], _MOST_CHECKED)
        checked = validation + _spread(train[::-1], _LEAST_CHECKED - len(validation))
        return cls(_spread(train, _CALIBRATION_IMAGES), checked, manifest.classes)

    @classmethod
    def among(cls, paths: Sequence[Path]) -> "RealImages":
        samples = _spread([Sample(path, None) for path in paths], _MOST_CHECKED)
        return cls(_spread(samples, _CALIBRATION_IMAGES), samples, None)


def write_int8(source: Path, out: Path, images: RealImages) -> str:
    """Returns what the check found, as a sentence. It raises `ExportError` if `out` is worse than `source`."""
    original = OnnxPredictor(source, device="cpu")
    if images.classes and images.classes.names != original.classes.names:
        raise InputError("the manifest.json beside the model has other classes than the model: add --picture FOLDER")
    quantise(model := onnx.load(source), _network_inputs(original, images.calibration))
    write_model(model, to_metadata(original.description), out)
    del model
    compare = _compare_scores if images.classes else _compare_predictions
    finding, is_as_good = compare(original, OnnxPredictor(out, device="cpu"), images.checked)
    finding = f"{len(images.checked)} image{'s' * (len(images.checked) > 1)}, {finding}"
    if not is_as_good:
        raise ExportError(f"on {finding}, so the int8 model was not kept. Export it without --int8")
    return f"On {finding}."


def _network_inputs(predictor: OnnxPredictor, samples: Sequence[Sample]) -> Iterator[np.ndarray]:
    """Each image as the network sees it. For a tiled model, that is the tile in its middle."""
    for sample in samples:
        image = predictor.prepare(sample.pixels(predictor.intensity))
        height, width = predictor.description.tile or image.shape[:2]
        top, left = max(image.shape[0] - height, 0) // 2, max(image.shape[1] - width, 0) // 2
        yield np.ascontiguousarray(image[top : top + height, left : left + width])


def _compare_scores(original: OnnxPredictor, quantised: OnnxPredictor, samples: list[Sample]) -> tuple[str, bool]:
    task = original.task
    before, after = (
        task.summarise([entry["record"] for entry in score_samples(predictor, samples, name)]).get(
            task.headline, np.nan
        )
        for name, predictor in (("float32", original), ("int8", quantised))
    )
    finding = f"{task.headline} is {before:.4f} in float32 and {after:.4f} in int8, where {MOST_LOSS} may be lost"
    return finding, after >= before - MOST_LOSS


def _compare_predictions(original: OnnxPredictor, quantised: OnnxPredictor, samples: list[Sample]) -> tuple[str, bool]:
    """The change is a share of what either model found, so that background can't make it look small."""
    changed = found = 0
    with progress_bar(len(samples), "comparing with float32", "image") as bar:
        for sample in samples:
            rgb = sample.pixels(original.intensity)
            before, after = (_classes_found(predictor.predict_rgb(rgb)) for predictor in (original, quantised))
            changed += int(np.count_nonzero(before != after))
            found += int(np.count_nonzero(before | after))
            bar.update()
    if not found:
        raise InputError("the model finds nothing in these pictures, so they can't show whether int8 is as good")
    finding = f"int8 changes {changed / found:.1%} of the pixels that are found, where {MOST_CHANGE:.0%} may change"
    return finding, changed <= MOST_CHANGE * found


def _classes_found(prediction: Prediction) -> np.ndarray:
    """The labels. Boxes claim no pixel in those, so they are painted in."""
    if prediction.objects is None or prediction.labels.any():
        return prediction.labels
    painted = np.zeros(prediction.labels.shape, np.uint8)
    for (left, top, right, bottom), label in zip(
        prediction.objects.boxes.round().astype(int).clip(0), prediction.objects.classes, strict=True
    ):
        painted[top:bottom, left:right] = np.maximum(painted[top:bottom, left:right], label)
    return painted


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` of them, evenly spaced."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]
