"""How the model sees a set's images: whole at one size, or in tiles at the scale that the labels need."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ..io import IGNORE, Manifest, Sample
from ..io.parallel import map_on_all_cores
from ..measures import score_labels
from ..measures.foreground import resize_labels

SCALES = (0.125, 0.18, 0.25, 0.35, 0.5, 0.7, 1.0)
# Masks that are shrunk and enlarged again must keep this IoU with themselves, as a mean over classes.
LEAST_KEPT = 0.9
# Past this ratio of the wider images' shape to the taller ones', no one shape suits them.
_MOST_SQUASHING = 3
_SAMPLED_MASKS = 32
_MOST_DRAWS = 16


@dataclass(frozen=True)
class Shapes:
    """What a sample of the training pairs says."""

    sides: np.ndarray  # of a square with each image's area
    aspects: np.ndarray  # width over height
    masks: list[np.ndarray]
    classes: range  # those that are things
    are_of_maps: bool

    @classmethod
    def of(cls, manifest: Manifest) -> "Shapes":
        def measure(pair: Sample) -> tuple[float, float, np.ndarray]:
            height, width = pair.shape
            return math.sqrt(width * height), width / height, pair.labels(manifest.classes)

        pairs = manifest.splits["train"]
        count = min(len(pairs), max(round(_SAMPLED_MASKS * min(1, 4e6 / math.prod(pairs[0].shape))), 4))
        first = int(manifest.classes.has_background)
        measured: list[tuple[float, float, np.ndarray]] = []
        # Where most images are empty, further samples are drawn, since only the others say anything of the labels.
        for offset in range(min(len(pairs) // count, _MOST_DRAWS)):
            drawn = map_on_all_cores(measure, (pairs[i * len(pairs) // count + offset] for i in range(count)))
            measured += [one for one in drawn if not offset or _shows_something(one[2], first)]
            if 2 * sum(_shows_something(mask, first) for *_, mask in measured) >= count:
                break
        sides, aspects, masks = zip(*measured, strict=True)
        things = range(first, len(manifest.classes))
        return cls(np.array(sides), np.array(aspects), list(masks), things, pairs[0].container.kind == "map")

    @property
    def typical_side(self) -> float:
        return float(np.median(self.sides))

    def kept(self, scales: np.ndarray) -> float:
        """The masks' IoU with themselves after each is shrunk by its scale and enlarged again."""

        def compare(mask: np.ndarray, side: float, scale: float) -> list[list[int]]:
            factor = min(scale * side / math.sqrt(mask.size), 1)  # A mask may be of another size than its image.
            shrunk = resize_labels(mask, tuple(max(round(length * factor), 1) for length in mask.shape))
            record = score_labels(shrunk, mask, self.classes.stop)
            return [record["intersection"], record["union"]]

        jobs = zip(self.masks, self.sides, np.broadcast_to(scales, len(self.masks)), strict=True)
        both, either = np.sum(list(map_on_all_cores(lambda job: compare(*job), jobs)), axis=0)[:, self.classes]
        return float(np.mean(both[either > 0] / either[either > 0])) if either.any() else 1.0

    def input_size(self, side: int, multiple: int, is_square: bool) -> tuple[int, int]:
        """About `side`² pixels, as a square or in the images' typical shape."""
        stretch = 1 if is_square else math.sqrt(np.median(self.aspects))
        height, width = (max(round(length / multiple), 1) * multiple for length in (side / stretch, side * stretch))
        return height, width

    def tiles_an_image(self, size: tuple[int, int], scale: float | None) -> int:
        return 1 if scale is None else math.ceil(np.mean((scale * self.sides) ** 2) / math.prod(size))

    @property
    def may_be_mirrored(self) -> bool:
        """Not where a class keeps to one side: mirrored, a left lung would be taught as the right one."""
        return not any(map(self._keeps_to_one_side, self.classes))

    def _keeps_to_one_side(self, label: int) -> bool:
        columns = (
            cv2.reduce((mask == label).view(np.uint8), 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[0] for mask in self.masks
        )
        on_left = [counts[: len(counts) // 2].sum() / counts.sum() for counts in columns if counts.any()]
        return len(on_left) > 1 and abs(np.mean(on_left) - 0.5) > 0.4


def _shows_something(labels: np.ndarray, first_thing: int) -> bool:
    return bool(((labels >= first_thing) & (labels != IGNORE)).any())


def choose_scale(shapes: Shapes, side: int) -> tuple[float | None, str]:
    """None for whole images of about `side`² pixels; and the reason."""
    kept = shapes.kept(side / shapes.sides)
    whole = side / shapes.typical_side
    reason = f"shrinking them whole keeps {kept:.0%} of the labels"
    if kept < LEAST_KEPT:
        return next((s for s in SCALES if s > whole and shapes.kept(np.array(s)) >= LEAST_KEPT), 1.0), reason
    return whole_unless_squashed(shapes, side, reason)


def whole_unless_squashed(shapes: Shapes, side: int, reason: str) -> tuple[float | None, str]:
    """For labels that survive shrinking: whole images, or tiles at that scale where no one shape suits the images."""
    narrow, wide = np.percentile(shapes.aspects, (10, 90))
    if wide / narrow > _MOST_SQUASHING:
        return float(f"{side / shapes.typical_side:.2g}"), "their shapes differ too much to be stretched to one"
    return None, reason
