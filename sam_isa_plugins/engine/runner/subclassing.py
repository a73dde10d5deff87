"""Puts our runner or hook where a config names mmengine's, or a subclass of it."""

from typing import Any

from mmengine.registry import Registry


def class_named(kind: Any, registry: Registry, scope: str | None = None) -> Any:
    """The class that a config's `type` names in `registry` or in the toolbox `scope`, or None."""
    if not isinstance(kind, str):
        return kind
    with registry.switch_scope_and_registry(scope) as scoped:
        return scoped.get(kind)


def mixed_with(theirs: Any, ours: type) -> Any:
    """Returns a class that derives from both, if they share `ours`'s base. Otherwise it returns `theirs`."""
    (stock,) = ours.__bases__
    if theirs is stock:
        return ours
    if isinstance(theirs, type) and issubclass(theirs, stock) and not issubclass(theirs, ours):
        return type(theirs.__name__, (theirs, ours), {})
    return theirs
