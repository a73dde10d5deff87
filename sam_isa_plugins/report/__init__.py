"""Pictures of predictions, and a run's report as one HTML page."""

from .overlay import draw_overlay
from .page import Example, write_report

__all__ = ["Example", "draw_overlay", "write_report"]
