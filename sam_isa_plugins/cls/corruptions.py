"""The corruptions of ImageNet-C and ImageNet-C-bar, and the means that are reported over them."""

from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

SEVERITIES = 5


class Errors(NamedTuple):
    """A model's error rates in percent: for each corruption over its severities, and on clean images."""

    corrupted: Mapping[str, float]
    clean: float | None = None


# Hendrycks and Dietterich, ICLR 2019. Their four "extra" corruptions are for validation and don't count.
ALEXNET = Errors(
    clean=43.478,
    corrupted={
        "gaussian_noise": 88.6428,
        "shot_noise": 89.4468,
        "impulse_noise": 92.2640,
        "defocus_blur": 81.9880,
        "glass_blur": 82.6268,
        "motion_blur": 78.5948,
        "zoom_blur": 79.8360,
        "snow": 86.6816,
        "frost": 82.6572,
        "fog": 81.9324,
        "brightness": 56.4592,
        "contrast": 85.3204,
        "elastic_transform": 64.6056,
        "pixelate": 71.7840,
        "jpeg_compression": 60.6500,
    },
)

IMAGENET_C = tuple(ALEXNET.corrupted)
IMAGENET_C_BAR = (
    "blue_noise_sample",
    "brownish_noise",
    "caustic_refraction",
    "checkerboard_cutout",
    "cocentric_sine_waves",  # The data set spells it so.
    "inverse_sparkles",
    "perlin_noise",
    "plasma_noise",
    "single_frequency_greyscale",
    "sparkles",
)


def corruption_means(model: Errors, baseline: Errors | None) -> dict[str, float]:
    """Returns `mean_error` and, where the baseline and the clean errors are given, `mCE` and `relative_mCE`.

    A ratio is left out if the baseline makes no errors under some corruption, or no more than on clean images.
    """
    means = {"mean_error": fmean(model.corrupted.values())}
    if baseline is None:
        return means
    pairs = [(error, baseline.corrupted[name]) for name, error in model.corrupted.items()]
    if all(theirs > 0 for _, theirs in pairs):
        means["mCE"] = 100 * fmean(ours / theirs for ours, theirs in pairs)
    if model.clean is not None and baseline.clean is not None:
        rises = [(ours - model.clean, theirs - baseline.clean) for ours, theirs in pairs]
        if all(theirs > 0 for _, theirs in rises):
            means["relative_mCE"] = 100 * fmean(ours / theirs for ours, theirs in rises)
    return means
