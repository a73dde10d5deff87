"""Pictures of predictions, and a run's report as one HTML page."""

from .overlay import draw_overlay

__all__ = ["draw_overlay"]
