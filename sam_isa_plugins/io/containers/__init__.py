"""Files that hold planes of pixels: pictures, stacks, volumes, maps and video."""

from .base import Container, Plane
from .gathering import Input, gather_inputs
from .opening import open_container

__all__ = ["Container", "Input", "Plane", "gather_inputs", "open_container"]
