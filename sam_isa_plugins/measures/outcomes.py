"""Whether each image's foreground was found at all. Where many images are empty, as in inspection, that comes first."""

from collections import Counter
from collections.abc import Iterable

FOUND, MISSED, FALSE_ALARM, RIGHTLY_EMPTY = "found", "missed", "falseAlarms", "rightlyEmpty"
OUTCOMES = {
    FOUND: "images whose foreground the prediction overlaps",
    MISSED: "images whose foreground it doesn't overlap",
    FALSE_ALARM: "empty images in which something was predicted",
    RIGHTLY_EMPTY: "empty images in which nothing was",
}


def outcome_of(true_area: int, predicted_area: int, intersection: int) -> str:
    if true_area:
        return FOUND if intersection else MISSED
    return FALSE_ALARM if predicted_area else RIGHTLY_EMPTY


def count_outcomes(outcomes: Iterable[str]) -> dict[str, float]:
    """Returns the number of images with each outcome, or nothing for a set without empty images."""
    counts = Counter(outcomes)
    return {name: counts[name] for name in OUTCOMES} if counts[FALSE_ALARM] or counts[RIGHTLY_EMPTY] else {}
