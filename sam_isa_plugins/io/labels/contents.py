"""The earlier names of `discover.values`, until their last callers have moved."""

from ..discover.values.paint import find_paint

find_contents = find_paint
