"""Finds near copies among images: another exposure or size, a shift of a few percent, or a video's next frame.

Images of one kind, such as retinas or MR slices, look alike from afar. So coarse views only find candidates, and the
fine detail decides, with its contrast evened out so that every part of the picture has the same say.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import cv2
import numpy as np

_SIDE, _COARSE_SIDE = 48, 12
_SHIFT = 4  # in pixels of the thumbnail, so 8 %
_CANDIDATES, _ROUNDS, _PATIENCE = 3, 3, 1000
# The details of shifted and re-exposed copies correlate by 0.7 or more. Those of other patients' retinas and MR slices
# reach 0.6, and those of unrelated photographs 0.3.
_SAME_DETAIL = 0.65
# A smooth picture has no detail but its noise, and is a copy where the whole of it agrees this well.
_SAME_PICTURE = 0.99
_WINDOW = cv2.createHanningWindow((_SIDE, _SIDE), cv2.CV_32F)

Link = tuple[float, int, int]  # how alike two images are, from 0 to 1, and their indices


@dataclass(frozen=True)
class Thumbnail:
    shape: tuple[int, int]  # of the image
    grey: np.ndarray  # uint8, from its darkest to its lightest value
    detail: np.ndarray  # int8, about 0 on average
    smoothness: float  # from 0, for detail as fine as the thumbnail can show, to 1

    @classmethod
    def of(cls, pixels: np.ndarray, no_data: float | None = None) -> "Thumbnail":
        """From an image (H, W, channels) of any depth."""
        if pixels.dtype != np.uint8:
            pixels = pixels.astype(np.float32)
            is_valid = np.isfinite(pixels) & (pixels != no_data)
            low, high = (
                np.percentile(pixels[is_valid][:: pixels.size // 4096 + 1], (0.5, 99.5)) if is_valid.any() else (0, 0)
            )
            pixels = np.where(is_valid, pixels, np.float32(low)).clip(low, high).astype(np.float32)
        small = np.atleast_3d(cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)).mean(2, np.float32)
        grey = (small - small.min()) * np.float32(255 / (np.ptp(small) or 1))
        detail = _blur(grey, 0.8) - _blur(grey, 1.6)
        # Frames and grinding marks run along whole rows and columns, and unrelated images share them.
        detail -= np.sort(detail, axis=0)[_SIDE // 2]
        detail -= np.sort(detail, axis=1)[:, _SIDE // 2, None]
        detail /= np.sqrt(_blur(detail * detail, 2)) + 0.3
        smoothness = max(min(_correlation(plane[2:], plane[:-2]) for plane in (detail, detail.T)), 0)
        levels = (32 * detail).round().clip(-127, 127).astype(np.int8)
        return cls(pixels.shape[:2], grey.round().astype(np.uint8), levels, smoothness)

    @property
    def is_blank(self) -> bool:
        return not self.grey.any()


def find_copies(thumbnails: Sequence[Thumbnail]) -> list[Link]:
    """Enough links to join each image with its near copies, directly or through others."""
    if len(thumbnails) < 2:
        return []
    layouts, spectra = (np.array([view(thumbnail) for thumbnail in thumbnails]) for view in (_layout, _spectrum))
    spectra -= spectra.mean(axis=0)
    spectra /= np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-6
    family = np.arange(len(thumbnails))
    links: list[Link] = []
    tried: set[tuple[int, int]] = set()
    searching = [index for index, thumbnail in enumerate(thumbnails) if not thumbnail.is_blank]
    # An image's nearest may all be its own copies. So those that found some look again, outside their family.
    for _ in range(_ROUNDS):
        pairs = {
            (min(pair), max(pair)) for views in (layouts, spectra) for pair in _candidates(views, family, searching)
        }
        pairs, joined, misses = pairs - tried, set(), 0
        tried |= pairs
        nearness = {(a, b): (float(layouts[a] @ layouts[b]), float(spectra[a] @ spectra[b])) for a, b in sorted(pairs)}
        for first, second in sorted(nearness, key=lambda pair: -sum(nearness[pair])):
            if likeness := _likeness(thumbnails[first], thumbnails[second], nearness[first, second][0]):
                links.append((likeness, first, second))
                if family[first] != family[second]:
                    family[family == family[second]] = family[first]
                    joined |= {first, second}
            # The likeliest pairs come first, so a long run without a copy ends the search.
            if (misses := 0 if likeness else misses + 1) > max(_PATIENCE, len(thumbnails) / 4):
                break
        searching = sorted(joined)
    return links


def _blur(plane: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), sigma)


def _layout(thumbnail: Thumbnail) -> np.ndarray:
    """Of unit length. Slow changes of brightness are weakened, since the lighting makes them alike in a whole set."""
    view: np.ndarray = cv2.resize(thumbnail.grey.astype(np.float32), (_COARSE_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    view -= 0.7 * _blur(view, 2)
    view -= view.mean()
    return view.ravel() / (np.linalg.norm(view) + 1e-6)


def _spectrum(thumbnail: Thumbnail) -> np.ndarray:
    """The strength of each slow wave in the detail, which no shift changes."""
    waves = cv2.dft(thumbnail.detail * _WINDOW, flags=cv2.DFT_COMPLEX_OUTPUT)
    strengths = np.hypot(*waves[np.r_[-10:10], :10].T).ravel()
    return strengths / (np.linalg.norm(strengths) + 1e-6)


def _candidates(views: np.ndarray, family: np.ndarray, searching: list[int]) -> Iterator[tuple[int, int]]:
    """For each image that is searching, those of other families whose views correlate best with its own."""
    for start in range(0, len(searching), 256):
        rows = searching[start : start + 256]
        nearness = views[rows] @ views.T
        nearness[family[rows, None] == family] = 0
        for _ in range(_CANDIDATES):
            best = np.arange(len(rows)), nearness.argmax(axis=1)
            yield from compress(zip(rows, best[1].tolist(), strict=True), nearness[best] > 0)
            nearness[best] = 0


def _likeness(first: Thumbnail, second: Thumbnail, nearness: float) -> float:
    """0 for images that are no copies."""
    agreement = _agreement(first.detail, second.detail)
    # Where only one side is shorter, the image may be a crop of the other, and not the whole of it squeezed.
    for whole, part in ((first, second), (second, first)):
        least, most = sorted(scales := [part.shape[axis] / whole.shape[axis] for axis in (1, 0)])
        if agreement < _SAME_DETAIL and 0.6 < least < 0.94 and 0.95 < most < 1.05:
            size = [round(_SIDE * min(scale, 1)) for scale in scales]
            agreement = _agreement(whole.detail, cv2.resize(part.detail.astype(np.float32), size))
    # Smooth detail has few features, which may agree by chance.
    if agreement >= _SAME_DETAIL + (1 - _SAME_DETAIL) * min(first.smoothness, second.smoothness):
        return agreement
    if nearness > 0.8:  # Once equalised, one bright object can't outweigh the rest.
        one, other = [_blur(cv2.equalizeHist(thumbnail.grey).astype(np.float32), 1) for thumbnail in (first, second)]
        return _SAME_DETAIL * (_agreement(one, other, cv2.TM_CCOEFF_NORMED, _SAME_PICTURE) >= _SAME_PICTURE)
    return 0


def _agreement(whole: np.ndarray, part: np.ndarray, method: int = cv2.TM_CCORR, enough: float = _SAME_DETAIL) -> float:
    """The correlation where `part` fits best. The middle must agree too, since a lens or a scanner repeats the rim."""
    whole, inner = whole.astype(np.float32), part[_SHIFT:-_SHIFT, _SHIFT:-_SHIFT].astype(np.float32)
    left, top = cv2.minMaxLoc(cv2.matchTemplate(whole, inner, method))[3]
    height, width = inner.shape
    under = whole[top : top + height, left : left + width]
    if (overall := _correlation(under, inner)) < enough:
        return overall
    middle = slice(height // 5, -(height // 5)), slice(width // 5, -(width // 5))
    # A middle without detail in both has nothing to disagree on.
    is_empty = (
        method == cv2.TM_CCORR and max(under[middle].std() / under.std(), inner[middle].std() / inner.std()) < 0.2
    )
    return overall if is_empty else min(overall, _correlation(under[middle], inner[middle]))


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = (plane.ravel() - np.float32(cv2.mean(plane)[0]) for plane in (first, second))
    return float(first @ second) / (float(first @ first) * float(second @ second) + 1e-6) ** 0.5
