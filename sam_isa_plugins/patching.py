"""For the places where mmengine offers no method to override."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Within this, a module's or class's own attribute `name` is `value`."""
    original = vars(owner)[name]  # Not getattr, which would bind a class method.
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)
