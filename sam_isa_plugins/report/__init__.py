"""Pictures of predictions, and a run's report as one HTML page."""

from .earlier_page import Example, write_report
from .overlay import draw_overlay

__all__ = ["Example", "draw_overlay", "write_report"]
