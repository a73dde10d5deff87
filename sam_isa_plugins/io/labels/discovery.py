"""The earlier names of `discover.values`, until their last callers have moved."""

from collections.abc import Sequence
from pathlib import Path

from ..discover.values import settle_classes
from .census import take_note
from .classes import MaskClasses


def discover_classes(masks: Sequence[Path], names: Sequence[str] | None = None) -> MaskClasses:
    return settle_classes(list(map(take_note, masks)), names, None)
