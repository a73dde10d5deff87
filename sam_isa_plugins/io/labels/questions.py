"""The earlier names of `discover.values`, until their last callers have moved."""

from ..discover.values.questions import UnclearClassesError

__all__ = ["UnclearClassesError"]
